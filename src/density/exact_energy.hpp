#pragma once

#include "density/fused_form.hpp"

namespace ergon {

/// Whether a float64 kernel may stand in for LibTorch on these values: nothing records the work.
bool suits_exact_kernel(const Tensor& values);

// As the tensor's own methods, but on a kernel where that suits. LibTorch leaves them to MKL, which
// is several times slower on AMD's processors.
Tensor exp_of(const Tensor& values);
Tensor log_of(const Tensor& values);

/// A fused form's energies in float64, on a copy of its weights and with no autograd history.
class ExactEnergy {
 public:
  /// Without a mixture, it is the network's term alone.
  explicit ExactEnergy(const FusedForm& form);

  /// Whether these `[N, D]` rows suit the kernel, and are near enough for its sines to hold.
  [[nodiscard]] static bool covers(const Tensor& z);

  [[nodiscard]] Tensor operator()(const Tensor& z) const;

 private:
  MixtureForm mixture_;
  std::optional<kernel::PackedComponentsOf<double>> components_;
  std::int64_t width_;
  kernel::PackedNetworkOf<double> network_;
};

}  // namespace ergon
