#pragma once

#include <memory>
#include <optional>

#include "density/layout.hpp"
#include "kernels/packed_energy.hpp"

namespace ergon {

/// E = −log Σk exp(log_scales[k] − ½‖factors[k] z + offsets[k]‖² + level_weights[k] · d), for
/// coordinates z and indicators d.
struct MixtureForm {
  Tensor log_scales;  ///< `[K]`
  Tensor factors;     ///< `[K, D, D]`, lower triangular.
  Tensor offsets;     ///< `[K, D]`
  Tensor level_weights =
      {};  ///< `[K, L]` log-odds against each variable's first level, if there are any.
  std::vector<std::int64_t> groups = {};

  [[nodiscard]] Layout layout() const { return {.continuous = offsets.size(1), .groups = groups}; }
};

/// The family of energies that the fused kernel and the exported header compute: a Gaussian mixture
/// plus bound · tanh(f(x) / bound), for a network f.
struct FusedForm {
  struct Layer {
    Tensor weight;  ///< `[outputs, inputs]`
    Tensor bias;    ///< `[outputs]`
  };

  MixtureForm mixture;  ///< Under a network, it must not depend on the parameters.
  std::shared_ptr<const kernel::PackedMixture> packed = nullptr;  ///< The same, if it is at hand.

  std::vector<Layer> layers = {};  ///< f's hidden layers; none for a mixture alone.
  std::int64_t fourier_features =
      0;  ///< How many of the first units are sines. All others are SiLU.
  Tensor readout = {};
  double bound = 0;  ///< 0 leaves f unbounded.
};

/// A potential that also derives from this runs on the kernel.
class Fusable {
 public:
  virtual ~Fusable() = default;

  /// The same energy as `forward`, at the present weights; or nothing, to use autograd.
  [[nodiscard]] virtual std::optional<FusedForm> fused_form() const = 0;
};

}  // namespace ergon
