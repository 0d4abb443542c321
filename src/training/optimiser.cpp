#include "training/optimiser.hpp"

#include <algorithm>

namespace ergon {
namespace {

constexpr double kSlowestAveraging = 0.001;
constexpr double kMomentum = 0.9;
constexpr double kKernelDecay = 0.02;

/// By Newton and Schulz's iteration, on the square of the shorter side.
Tensor orthogonalised(const Tensor& matrix) {
  if (matrix.size(0) > matrix.size(1)) return orthogonalised(matrix.t()).t();
  constexpr int kRounds = 4;
  const auto scaled = matrix / (matrix.abs().max() + 1e-30);
  auto square = scaled.mm(scaled.t());
  const auto size = square.norm() + 1e-30;
  square /= size;
  Tensor product;
  for (int round = 1; round <= kRounds; ++round) {
    const auto factor = at::addmm(square, square, square, /*beta=*/-4.775, /*alpha=*/2.0315);
    factor.diagonal().add_(3.4445);
    product = product.defined() ? factor.mm(product) : factor;
    if (round < kRounds) square = factor.mm(square).mm(factor);
  }
  return product.mm(scaled) / size.sqrt();
}

}  // namespace

Optimiser::Optimiser(std::vector<Tensor> parameters, double weight_decay, double kernel_pace)
    : parameters_(std::move(parameters)),
      steps_(at::zeros({}, at::device(parameters_.at(0).device()))),
      weight_decay_(weight_decay),
      kernel_pace_(kernel_pace) {
  for (const auto& parameter : parameters_) {
    // The fused update walks all of a parameter's tensors in memory order.
    parameter.set_data(parameter.detach().contiguous());
    first_moments_.push_back(at::zeros_like(parameter));
    second_moments_.push_back(at::zeros_like(parameter));
  }
  averages_ = snapshot();
}

void Optimiser::step(std::vector<Tensor> gradient, double learning_rate) {
  const at::NoGradGuard no_grad;
  steps_ += 1;
  std::array<std::vector<Tensor>, 4> others;
  auto& [weights, slopes, firsts, seconds] = others;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const auto& parameter = parameters_[i];
    if (kernel_pace_ > 0 && parameter.dim() == 4) {
      const auto ahead =
          gradient[i].lerp(first_moments_[i].lerp_(gradient[i], 1 - kMomentum), kMomentum);
      const double rate = kernel_pace_ * learning_rate;
      parameter.mul_(1 - rate * kKernelDecay)
          .sub_(orthogonalised(ahead.flatten(1)).reshape_as(parameter), rate);
      continue;
    }
    weights.push_back(parameter);
    slopes.push_back(gradient[i].contiguous());
    firsts.push_back(first_moments_[i]);
    seconds.push_back(second_moments_[i]);
  }
  if (!weights.empty())
    at::_fused_adamw_(weights, slopes, firsts, seconds, {},
                      std::vector<Tensor>(weights.size(), steps_), learning_rate,
                      /*beta1=*/kMomentum,
                      /*beta2=*/0.99, weight_decay_, /*eps=*/1e-8, /*amsgrad=*/false,
                      /*maximize=*/false);
  // The window is a fixed share of the steps so far, so the average never lags far behind.
  const double rate = std::clamp(5 / scalar(steps_), kSlowestAveraging, 1.0);
  at::_foreach_lerp_(averages_, parameters_, rate);
}

void Optimiser::swap_averages() {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    auto values = parameters_[i].detach();
    parameters_[i].set_data(averages_[i]);
    averages_[i] = std::move(values);
  }
}

std::vector<Tensor> Optimiser::snapshot() const {
  std::vector<Tensor> copies;
  copies.reserve(parameters_.size());
  for (const auto& parameter : parameters_) copies.push_back(parameter.detach().clone());
  return copies;
}

void Optimiser::restart(const std::vector<Tensor>& weights) {
  const at::NoGradGuard no_grad;
  // The parameters may have left the device by now.
  for (std::size_t i = 0; i < weights.size(); ++i) parameters_[i].copy_(weights[i]);
  at::_foreach_copy_(averages_, weights);
  at::_foreach_zero_(first_moments_);
  at::_foreach_zero_(second_moments_);
  steps_.zero_();
}

void Optimiser::serialise(Serialiser& state) const {
  state.serialise("weights", parameters_);
  state.serialise("averages", averages_);
  state.serialise("first_moments", first_moments_);
  state.serialise("second_moments", second_moments_);
  state.serialise("optimiser_steps", steps_);
}

}  // namespace ergon
