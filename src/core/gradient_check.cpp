#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <limits>
#include <ranges>

#include "core/user_code.hpp"
#include "ergon/potential.hpp"

namespace ergon {
namespace {

// Truncation error grows as the step squared, and rounding error as 1e-16 over the step.
constexpr double kStep = 1e-5;
constexpr int kDirections = 4;

/// Gives a module float64 copies of its tensors for a scope.
class InFloat64 {
 public:
  explicit InFloat64(const torch::nn::Module& module) {
    for (const auto& [name, tensor] : tensors_of(module)) {
      if (!tensor.is_floating_point()) continue;
      originals_.emplace_back(tensor, tensor.detach());
      tensor.set_data(tensor.detach().to(at::kDouble, /*non_blocking=*/false, /*copy=*/true));
    }
  }
  InFloat64(const InFloat64&) = delete;
  InFloat64& operator=(const InFloat64&) = delete;
  ~InFloat64() {
    for (const auto& [tensor, original] : originals_ | std::views::reverse)
      tensor.set_data(original);
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> originals_;
};

Tensor gradient_or_zero(const Tensor& energy, const Tensor& variable) {
  if (!energy.requires_grad()) return at::zeros_like(variable);
  const auto gradient = torch::autograd::grad({energy.sum()}, {variable}, {}, std::nullopt,
                                              /*create_graph=*/false, /*allow_unused=*/true)[0];
  return gradient.defined() ? gradient : at::zeros_like(variable);
}

/// Each row's change of energy as `variable` moves along `direction`.
Tensor central_difference(Potential& potential, const Tensor& x, const Tensor& variable,
                          const Tensor& direction) {
  const at::NoGradGuard no_grad;
  const auto centre = variable.clone();
  variable.copy_(centre + kStep * direction);
  const auto above = potential.forward(x).clone();
  variable.copy_(centre - kStep * direction);
  const auto below = potential.forward(x).clone();
  variable.copy_(centre);
  return (above - below) / (2 * kStep);
}

}  // namespace

GradientCheck check_gradients(Potential& potential, const Tensor& x, double tolerance) {
  if (x.dim() < 2 || x.numel() == 0) {
    throw bad_input("check_gradients: x must be [N, D] or [N, C, H, W], but it is {}.",
                    c10::str(x.sizes()));
  }
  const AutogradScope autograd;
  const InFloat64 in_float64(potential);
  const auto rows = x.detach().to(at::kDouble).clone().requires_grad_();
  const auto energy =
      call_users("the potential", std::bind_front(&Potential::forward, &potential), rows);
  if (energy.sizes() != at::IntArrayRef{x.size(0)}) {
    throw bad_input("check_gradients: the energy of {} rows must be [{}], but it is {}.", x.size(0),
                    x.size(0), c10::str(energy.sizes()));
  }

  GradientCheck result;
  auto generator = seeded_generator(0);
  const auto random_direction = [&](const Tensor& like) {
    return at::randn(like.sizes(), generator, at::kDouble) / std::sqrt(like.numel());
  };
  const auto record = [&](const std::string& name, const Tensor& exact, const Tensor& numeric) {
    double error = scalar(((exact - numeric).abs() / (1 + numeric.abs())).max());
    if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
    if (error > result.largest_error) result = {.largest_error = error, .worst = name};
  };

  const auto by_row = gradient_or_zero(energy, rows);
  for (int trial = 0; trial < kDirections; ++trial) {
    const auto direction = random_direction(rows) * std::sqrt(x.size(0));
    record("x", (by_row * direction).flatten(1).sum(1),
           central_difference(potential, rows, rows, direction));
  }
  for (const auto& item : potential.named_parameters()) {
    const auto& parameter = item.value();
    if (!parameter.requires_grad() || parameter.numel() == 0) continue;
    const auto gradient = gradient_or_zero(potential.trainable_energy(rows), parameter);
    for (int trial = 0; trial < kDirections; ++trial) {
      const auto direction = random_direction(parameter);
      record(item.key(), (gradient * direction).sum() / x.size(0),
             central_difference(potential, rows, parameter, direction).mean());
    }
  }
  result.passed = result.largest_error <= tolerance;
  return result;
}

}  // namespace ergon
