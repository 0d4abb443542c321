#include "export/rules.hpp"

#include <torch/csrc/autograd/autograd.h>

namespace ergon::traced {
namespace {

/// Their backward operators take the upstream gradient, and then the same arguments.
constexpr std::array kPlainBackwards{"avg_pool2d",
                                     "gelu",
                                     "glu",
                                     "hardsigmoid",
                                     "hardswish",
                                     "hardtanh",
                                     "leaky_relu",
                                     "mish",
                                     "max_pool2d_with_indices",
                                     "reflection_pad1d",
                                     "reflection_pad2d",
                                     "replication_pad1d",
                                     "replication_pad2d",
                                     "silu",
                                     "mse_loss",
                                     "smooth_l1_loss",
                                     "huber_loss",
                                     "softplus"};

Rules all_rules() {
  auto rules = primitive_rules();
  for (auto more : {arithmetic_rules(), indexing_rules(), layer_rules()}) rules.merge(more);
  for (const std::string name : kPlainBackwards) {
    rules[name + "_backward"] = [forward = rules.at(name)](const Call& a) {
      return pulled_back([&](const Tensor& x) { return forward(a.forward_at(x)).tensors[0]; }, a[1],
                         a[0]);
    };
  }
  return rules;
}

}  // namespace

std::vector<std::int64_t> Call::axes() const {
  const auto given = named("dim");
  auto axes = given.isIntList() ? given.toIntVector() : std::vector<std::int64_t>();
  if (given.isInt()) axes.push_back(given.toInt());
  const auto count = raw(0).dim();
  if (axes.empty() || count == 0) {
    axes.resize(count);
    std::iota(axes.begin(), axes.end(), 0);
  }
  for (auto& axis : axes) axis = c10::maybe_wrap_dim(axis, count);
  std::ranges::sort(axes);
  return axes;
}

const Rule* find_rule(std::string_view name) {
  static const auto rules = all_rules();
  const auto found = rules.find(name);
  return found == rules.end() ? nullptr : &found->second;
}

Tensor pulled_back(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                   const Tensor& upstream) {
  const c10::AutoGradMode gradients(true);
  const auto point = x.detach().requires_grad_();
  const auto result = function(point);
  return torch::autograd::grad({result}, {point}, {upstream.detach().reshape_as(result)})[0];
}

}  // namespace ergon::traced
