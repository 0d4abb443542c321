#pragma once

#include <torch/nn/module.h>

#include <filesystem>
#include <string>

namespace ergon {

/// An energy E(x; θ), with p(x) = exp(−E) / Z. Register θ as the module's parameters. Autograd
/// supplies the score and the θ-gradient, and tracing supplies the export, so `forward` must not
/// branch on values, call `.item()` or fix a dtype or a batch size.
class Potential : public torch::nn::Module {
 public:
  /// The `[N]` energies of `[N, D]` rows, or of `[N, C, H, W]` images. Each depends on its own
  /// alone.
  virtual torch::Tensor forward(const torch::Tensor& x);

  /// E(x | context), to override in place of `forward` for `targets` or a `time`. `x` has each
  /// row's targets and `context` its inputs; or a log's numbers, and those of the row before.
  virtual torch::Tensor energy(const torch::Tensor& x, const torch::Tensor& context);

  /// `forward` less any terms that θ does not touch. Overriding it only saves time.
  virtual torch::Tensor trainable_energy(const torch::Tensor& x) { return forward(x); }
};

/// A TorchScript module whose `forward(x)` or `forward(x, context)` gives the energies, as a
/// potential to train. Throws, before any of its code runs, unless that uses pure tensor operators
/// alone.
[[nodiscard]] std::shared_ptr<Potential> load_potential(const std::filesystem::path& path);

struct GradientCheck {
  bool passed = false;
  double largest_error = 0;  ///< |autograd − finite difference| / (1 + |finite difference|).
  std::string worst;         ///< Where that error was: "x", or a parameter's name.
};

/// Compares autograd's ∇x E and ∇θ E at the rows `x` with central differences in float64, along
/// seeded random directions. It finds a detached term, a wrong custom backward, a
/// `trainable_energy` that omits too much, and rows that affect each other.
/// The potential is left as it was.
[[nodiscard]] GradientCheck check_gradients(Potential& potential, const torch::Tensor& x,
                                            double tolerance = 1e-6);

}  // namespace ergon
