#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/catalogue.hpp"
#include "density/gaussian_mixture.hpp"

namespace ergon {

/// With its tensors, all that it takes to rebuild a potential.
struct Architecture {
  std::string potential;
  std::int64_t inputs = 0;
  std::vector<std::int64_t> hidden = {};
};

/// What a potential is built from.
struct PotentialInputs {
  const Architecture& architecture;
  /// Fitted to the training rows; one Gaussian if the run has no base. On loading, a placeholder.
  std::shared_ptr<Density> base;
  Generator& generator;
};

template <class Built>
std::shared_ptr<Potential> make_potential(const PotentialInputs& inputs) {
  return std::make_shared<Built>(inputs);
}

/// A built-in potential, and how it trains best.
struct PotentialKind {
  std::string_view name;
  std::shared_ptr<Potential> (*make)(const PotentialInputs&) =
      nullptr;                  ///< At its starting weights.
  bool takes_hidden = false;    ///< If not, `Architecture::hidden` is empty.
  bool starts_at_base = false;  ///< If so, its chains start there too, and jump from there.
  bool takes_levels = false;    ///< Whether it is a density over its base's indicators too.
  bool has_one_mode = false;    ///< If so, its chains need no jumps.
  std::string_view preprocess = "auto";  ///< The default of the option of this name.
  double learning_rate = 3e-3;           ///< Likewise.
};

std::vector<PotentialKind> potential_kinds();

inline PotentialKind find_potential(std::string_view name) {
  return find_in(potential_kinds(), name, "potential");
}

/// A potential that also derives from this is one Gaussian, whose parameters a person can read.
class SingleGaussian {
 public:
  virtual ~SingleGaussian() = default;

  [[nodiscard]] virtual MixtureParameters moments() const = 0;
};

}  // namespace ergon
