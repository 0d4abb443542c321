#include "models/filter_bank.hpp"
#include "models/image_registry.hpp"

namespace ergon {
namespace {

constexpr auto kSide = FilterBank::kSide;
constexpr std::int64_t kColourFilters = 16;  // For each of the two colour differences.

/// The cosine basis less its constant, lowest frequencies first: on brightness, and then the lowest
/// again on each difference between channels.
Tensor starting_filters(std::int64_t channels) {
  const auto order = (at::arange(kSide).unsqueeze(1) + at::arange(kSide))
                         .flatten()
                         .argsort(/*stable=*/true)
                         .slice(0, 1);
  const auto basis =
      at::kron(cosines(kSide), cosines(kSide)).index_select(0, order).view({-1, 1, kSide, kSide});
  std::vector<Tensor> filters;
  for (const auto& mix : cosines(channels).unbind())
    filters.push_back((filters.empty() ? basis : basis.slice(0, 0, kColourFilters)) *
                      mix.view({-1, 1, 1}));
  const auto all = at::cat(filters);
  return all / all.norm(2, {1, 2, 3}, /*keepdim=*/true);
}

/// E = Σ α log(1 + r²), over each filter's responses r. The filters sum to zero, so brightness is
/// free.
class Experts final : public FieldOfExperts {
 public:
  Experts(std::int64_t channels, Generator& /*generator*/)
      : shapes_(register_parameter("shapes", starting_filters(channels))),
        log_norms_(
            register_parameter("log_norms", at::full({shapes_.size(0)}, std::log(30) / kLogRate))),
        log_weights_(register_parameter("log_weights",
                                        at::full({shapes_.size(0)}, std::log(0.02) / kLogRate))) {}

  [[nodiscard]] FilterBank filter_bank() const override {
    const auto centred = shapes_ - shapes_.mean({2, 3}, /*keepdim=*/true);
    const auto gains = (kLogRate * log_norms_).exp() / centred.flatten(1).norm(2, 1);
    return {.filters = centred * gains.view({-1, 1, 1, 1}),
            .weights = (kLogRate * log_weights_).exp()};
  }

 private:
  Tensor shapes_;
  Tensor log_norms_;
  Tensor log_weights_;
};

}  // namespace

ImagePotentialKind experts_potential() {
  return {.name = "experts",
          .make = make_image_potential<Experts>,
          .is_local = true,
          .objective = "map",
          .crop = 58,
          .batch = 4,
          .steps = 2000,
          .learning_rate = 4e-3,
          .dither = 0.035};
}

}  // namespace ergon
