#pragma once

#include <cstdlib>

#include "core/tensor.hpp"
#include "ergon/ergon.hpp"

// ERGON_TEST_SEED shifts every seed that a test gives. These names hide the library's own, so that
// no test can forget it. They are objects, since a function's arguments would find the library's.
namespace ergon::test {

inline std::uint64_t shifted_seed(std::uint64_t seed) {
  const auto* shift = std::getenv("ERGON_TEST_SEED");
  return seed + 1000 * (shift != nullptr ? std::strtoull(shift, nullptr, 10) : 0);
}

template <class Options>
Options with_shifted_seed(Options options) {
  options.seed = shifted_seed(options.seed);
  return options;
}

inline constexpr auto seeded_generator = [](std::uint64_t seed) {
  return ergon::seeded_generator(shifted_seed(seed));
};

inline constexpr auto draw_samples = [](const Energy& energy, const Tensor& starts,
                                        const SampleOptions& options = {}) {
  return ergon::draw_samples(energy, starts, with_shifted_seed(options));
};

/// Calls a function of data, perhaps one more argument, and options.
template <class Options, class Data, class Other, class Result,
          Result (*plain)(Data, const Options&), Result (*with_other)(Data, Other, const Options&)>
struct Seeded {
  Result operator()(Data data, const Options& options = {}) const {
    return plain(data, with_shifted_seed(options));
  }
  Result operator()(Data data, Other other, const Options& options) const {
    return with_other(data, std::forward<Other>(other), with_shifted_seed(options));
  }
  template <class Own>
  Result operator()(Data data, std::shared_ptr<Own> own) const {
    return (*this)(data, std::move(own), {});
  }
};

inline constexpr Seeded<TrainOptions, const Tensor&, std::shared_ptr<Potential>, TrainResult,
                        ergon::train, ergon::train>
    train;
inline constexpr Seeded<TrainOptions, std::span<const Tensor>, std::shared_ptr<Potential>,
                        ImagePrior, ergon::train_on_images, ergon::train_on_images>
    train_on_images;
inline constexpr Seeded<FitOptions, const Tensor&, const Tensor&, TrainResult, ergon::fit,
                        ergon::fit>
    fit;

}  // namespace ergon::test
