#include "training/optimiser.hpp"

#include <algorithm>

namespace ergon {
namespace {

constexpr double kSlowestAveraging = 0.001;

}  // namespace

Optimiser::Optimiser(std::vector<Tensor> parameters, double weight_decay)
    : parameters_(std::move(parameters)),
      steps_(at::zeros({}, at::device(parameters_.at(0).device()))),
      weight_decay_(weight_decay) {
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
  for (auto& part : gradient) part = part.contiguous();
  steps_ += 1;
  at::_fused_adamw_(parameters_, gradient, first_moments_, second_moments_, {},
                    std::vector<Tensor>(parameters_.size(), steps_), learning_rate, /*beta1=*/0.9,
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
