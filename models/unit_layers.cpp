#include "models/unit_layers.hpp"

#include <ATen/Parallel.h>
#include <torch/csrc/autograd/custom_function.h>

#include <ranges>

#include "kernels/units.hpp"

namespace ergon {
namespace {

Tensor channels_first(const Tensor& x) { return x.permute({0, 3, 1, 2}); }
Tensor channels_last(const Tensor& x) { return x.permute({0, 2, 3, 1}).contiguous(); }

Tensor convolve(const UnitLayer& layer, const Tensor& x) {
  if (layer.padding == 0)
    return at::linear(x.flatten(1), layer.kernel.flatten(1)).unsqueeze(1).unsqueeze(1);
  return channels_last(
      at::conv2d(channels_first(x), channels_first(layer.kernel), {}, layer.stride, layer.padding));
}

/// The gradient of `slopes` · `convolve(layer, x)`, in the kernel or else in x.
Tensor transposed(const UnitLayer& layer, const Tensor& x, const Tensor& slopes, bool in_kernel) {
  if (layer.padding == 0)
    return in_kernel ? slopes.flatten(1).t().mm(x.flatten(1)).view_as(layer.kernel)
                     : slopes.flatten(1).mm(layer.kernel.flatten(1)).view_as(x);
  const auto both = at::convolution_backward(
      channels_first(slopes), channels_first(x), channels_first(layer.kernel), std::nullopt,
      {layer.stride, layer.stride}, {layer.padding, layer.padding}, {1, 1}, /*transposed=*/false,
      {0, 0},
      /*groups=*/1, {!in_kernel, in_kernel, false});
  return channels_last(in_kernel ? std::get<1>(both) : std::get<0>(both));
}

/// What the passes keep of one layer.
struct Pass {
  UnitLayer layer;
  Tensor input;
  Tensor sums;
  Tensor slopes = {};      // Of the energy, in the units,
  Tensor sum_slopes = {};  // and in the sums.

  /// Calls `work(units, from)` for each thread's images, where `from` finds those in a tensor.
  template <class Work>
  void run(const Work& work) const {
    at::parallel_for(0, sums.size(0), 1, [&](std::int64_t first, std::int64_t end) {
      const auto from = [first]<class Value = float>(const Tensor& values) {
        return values.defined()
                   ? &values_of<Value>(values)[first * (values.numel() / values.size(0))]
                   : nullptr;
      };
      work(kernel::Units{.sums = from(sums),
                         .settings = from(layer.settings),
                         .images = static_cast<std::size_t>(end - first),
                         .places = static_cast<std::size_t>(sums.size(1) * sums.size(2)),
                         .channels = static_cast<std::size_t>(sums.size(3))},
           from);
    });
  }
};

struct Passes final : torch::CustomClassHolder {
  Evaluation evaluate(const std::vector<UnitLayer>& layers, Tensor x) {
    const auto energies = at::zeros({x.size(0)}, at::kDouble);
    for (const auto& layer : layers) {
      const auto& pass =
          all.emplace_back(Pass{.layer = layer, .input = x, .sums = convolve(layer, x)});
      x = at::empty_like(pass.sums);
      pass.run([&](const auto& units, const auto& from) {
        kernel::activate(units, from(x), from.template operator()<double>(energies));
      });
    }
    auto slopes = at::zeros_like(x);
    for (auto& pass : std::views::reverse(all)) {
      pass.slopes = slopes;
      pass.sum_slopes = at::empty_like(slopes);
      pass.run([&](const auto& units, const auto& from) {
        kernel::pull_back(units, from(slopes), from(pass.sum_slopes));
      });
      slopes = transposed(pass.layer, pass.input, pass.sum_slopes, /*in_kernel=*/false);
    }
    return {.energy = energies.to(at::kFloat), .gradient = slopes};
  }

  /// The gradient of `shares` · E + `direction` · ∇E, in each layer's kernel and settings in turn.
  /// The second term is how E moves along `direction`, which may be undefined.
  [[nodiscard]] std::vector<Tensor> differentiate(const Tensor& shares,
                                                  const Tensor& direction) const {
    std::vector<Tensor> moves(all.size() + 1, direction);
    std::vector<Tensor> sum_moves(all.size());
    for (std::size_t i = 0; i < all.size() && direction.defined(); ++i) {
      sum_moves[i] = convolve(all[i].layer, moves[i]);
      moves[i + 1] = at::empty_like(sum_moves[i]);
      all[i].run([&](const auto& units, const auto& from) {
        kernel::push_forward(units, from(sum_moves[i]), from(moves[i + 1]));
      });
    }
    std::vector<Tensor> gradient(2 * all.size());
    auto bends = direction.defined() ? at::zeros_like(all.back().sums) : Tensor();
    for (auto i = all.size(); i-- > 0;) {
      const auto& pass = all[i];
      gradient[2 * i + 1] = at::empty_like(pass.layer.settings);
      pass.run([&](const auto& units, const auto& from) {
        kernel::differentiate(units, {.shares = from(shares),
                                      .slopes = from(pass.slopes),
                                      .sum_moves = from(sum_moves[i]),
                                      .bends = from(bends),
                                      .settings = from(gradient[2 * i + 1])});
      });
      const auto each = shares.view({-1, 1, 1, 1});
      const auto inputs =
          direction.defined() ? moves[i].addcmul(pass.input, each) : pass.input * each;
      gradient[2 * i] = transposed(pass.layer, inputs, pass.sum_slopes, /*in_kernel=*/true);
      if (!direction.defined()) continue;
      gradient[2 * i] += transposed(pass.layer, pass.input, bends, /*in_kernel=*/true);
      if (i > 0) bends = transposed(pass.layer, pass.input, bends, /*in_kernel=*/false);
    }
    return gradient;
  }

  std::vector<Pass> all;
};

struct Fused : torch::autograd::Function<Fused> {
  /// `tensors` are those of the layers, for autograd to see.
  static std::vector<Tensor> forward(torch::autograd::AutogradContext* context,
                                     at::TensorList /*tensors*/,
                                     const std::vector<UnitLayer>& layers, const Tensor& x) {
    const auto passes = c10::make_intrusive<Passes>();
    const auto [energy, gradient] = passes->evaluate(layers, x);
    context->saved_data["passes"] = c10::IValue::make_capsule(passes);
    context->set_materialize_grads(false);
    return {energy, gradient};
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& slopes) {
    const auto held = context->saved_data["passes"].toCapsule();
    const auto& passes = dynamic_cast<const Passes&>(*held);
    auto gradient = passes.differentiate(
        slopes[0].defined() ? slopes[0].contiguous() : at::zeros({slopes[1].size(0)}),
        slopes[1].defined() ? slopes[1].contiguous() : Tensor());
    gradient.resize(gradient.size() + 2);
    return gradient;
  }
};

}  // namespace

Tensor unit_energy(const std::vector<UnitLayer>& layers, const Tensor& x) {
  Tensor energy;
  for (auto units = x; const auto& layer : layers) {
    const auto setting = [&](std::int64_t i) {
      return layer.settings.select(1, i).unsqueeze(1).unsqueeze(1);
    };
    units = at::silu(setting(0) * convolve(layer, units) + setting(1));
    const auto own = (setting(2) * units.square()).sum({1, 2, 3});
    energy = energy.defined() ? energy + own : own;
  }
  return energy;
}

Evaluation fused_unit_energy(const std::vector<UnitLayer>& layers, const Tensor& x) {
  std::vector<Tensor> tensors;
  for (const auto& layer : layers) tensors.insert(tensors.end(), {layer.kernel, layer.settings});
  const auto both = Fused::apply(at::TensorList(tensors), layers, x.detach().contiguous());
  return {.energy = both[0], .gradient = both[1]};
}

}  // namespace ergon
