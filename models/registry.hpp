#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "density/gaussian_mixture.hpp"

namespace ergon {

/// With its tensors, all that it takes to rebuild a potential.
struct Architecture {
  std::string potential;
  std::int64_t inputs = 0;
  std::vector<std::int64_t> hidden = {};
};

/// Builds a potential at its starting weights. `base` is fitted to the training rows: a mixture if
/// the potential starts at it, and else one Gaussian. On loading, it is a placeholder.
using MakePotential = std::shared_ptr<Potential>(const Architecture& architecture,
                                                 const MixtureParameters& base,
                                                 Generator& generator);

/// A built-in potential, and how it trains best.
struct PotentialKind {
  std::string_view name;
  MakePotential* make = nullptr;
  bool takes_hidden = false;    ///< If not, `Architecture::hidden` is empty.
  bool starts_at_base = false;  ///< If so, its chains start there too, and jump from there.
  std::string_view preprocess = "auto";  ///< The default of the option of this name.
  double learning_rate = 3e-3;           ///< Likewise.
};

PotentialKind find_potential(std::string_view name);
std::vector<std::string> potential_names();

/// A potential that also derives from this is one Gaussian, whose parameters a person can read.
class SingleGaussian {
 public:
  virtual ~SingleGaussian() = default;

  [[nodiscard]] virtual MixtureParameters moments() const = 0;
};

}  // namespace ergon
