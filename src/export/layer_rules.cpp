// A network's activations, normalisations, convolutions, pools, attention and distances.

#include <numbers>

#include "export/rules.hpp"

namespace ergon::traced {
namespace {

using Axes = std::vector<std::int64_t>;

Tensor gelu(const Call& a) {
  const auto x = a[0];
  if (a.value(1).toStringRef() == "none") return x * (1 + (x / std::numbers::sqrt2).erf()) / 2;
  return x * (1 + (std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x.pow(3))).tanh()) / 2;
}

Tensor softplus(const Tensor& x, double threshold) {
  return at::where(x > threshold, x, x.clamp_max(threshold).exp().log1p());
}

/// At a bound itself, the slope is 0.
Tensor within(const Tensor& x, double low, double high) {
  return at::where(x <= low, low, at::where(x >= high, high, x));
}

Tensor elu(const Tensor& x, double alpha, double scale, double input_scale) {
  return scale * at::where(x > 0, x, alpha * (input_scale * x.clamp_max(0)).expm1());
}

Tensor elu_backward(const Call& a) {
  const double floor = a.number(1) * a.number(2);
  const auto gap = a.flag(4) ? a[5] + floor : floor * (a[3] * a[5].clamp_max(0)).exp();
  return a[0] * at::where(a[5] > 0, a[2], a[3] * gap);
}

/// Each of `[groups, values]` on its own: the result, the mean and the inverse deviation.
std::array<Tensor, 3> standardised(const Tensor& groups, double epsilon) {
  const auto mean = groups.mean(1, /*keepdim=*/true);
  const auto scale = ((groups - mean).square().mean(1, /*keepdim=*/true) + epsilon).rsqrt();
  return {(groups - mean) * scale, mean, scale};
}

/// Its backward operator is given the inverse deviation, and not the epsilon that made that.
Tensor standardised_backward(const Tensor& upstream, const Tensor& x, const Tensor& mean,
                             const Tensor& scale) {
  const auto slopes = upstream.reshape({mean.numel(), -1});
  const auto z = (x.reshape_as(slopes) - mean.reshape({-1, 1})) * scale.reshape({-1, 1});
  return scale.reshape({-1, 1}) *
         (slopes - slopes.mean(1, /*keepdim=*/true) - z * (slopes * z).mean(1, /*keepdim=*/true));
}

/// `[N, C, the rest]`, and what goes with each channel of that.
Tensor by_channel(const Tensor& x) { return x.reshape({x.size(0), x.size(1), -1}); }
Tensor for_channels(const Call& a, std::size_t i, double fallback) {
  return a.or_else(i, fallback).reshape({-1, 1});
}

Results layer_norm(const Call& a) {
  const auto [z, mean, scale] =
      standardised(a[0].reshape({-1, c10::multiply_integers(a.list(1))}), a.number(4));
  return {z.reshape_as(a[0]) * a.or_else(2, 1) + a.or_else(3, 0), mean, scale};
}

Results group_norm(const Call& a) {
  const auto x = by_channel(a[0]);
  const auto [z, mean, scale] =
      standardised(x.reshape({x.size(0) * a.integer(6), -1}), a.number(7));
  return {z.reshape_as(x) * for_channels(a, 1, 1) + for_channels(a, 2, 0), mean, scale};
}

/// Instance normalisation comes as a batch of one, in training.
Results batch_norm(const Call& a) {
  const auto x = by_channel(a[0]);
  const auto weighed = [&](const Tensor& z) {
    return z * for_channels(a, 1, 1) + for_channels(a, 2, 0);
  };
  if (!a.flag(5))
    return weighed((x - for_channels(a, 3, 0)) * (for_channels(a, 4, 1) + a.number(7)).rsqrt());
  TORCH_CHECK(x.size(0) == 1);
  const auto [z, mean, scale] = standardised(x[0], a.number(7));
  return {weighed(z), mean, scale};
}

Tensor batch_norm_backward(const Call& a) {
  const auto upstream = by_channel(a[0]) * for_channels(a, 2, 1);
  return a.flag(7) ? standardised_backward(upstream, a[1], a[5], a[6])
                   : upstream * (for_channels(a, 4, 1) + a.number(8)).rsqrt();
}

struct Window {
  Axes sizes;
  Axes strides;
  Axes padding;
  Axes dilation = {1};
};

/// `[..., places..., taps...]` of the last `count` axes.
Tensor windows(Tensor x, std::int64_t count, const Window& window, double margin) {
  const auto of = [](const Axes& values, std::int64_t i) { return values.at(i % values.size()); };
  Axes widths;
  for (auto i = count; i-- > 0;) widths.insert(widths.end(), 2, of(window.padding, i));
  x = at::constant_pad_nd(x, widths, margin);
  for (std::int64_t i = 0, first = x.dim() - count; i < count; ++i) {
    const auto gap = of(window.dilation, i);
    x = x.unfold(first + i, (of(window.sizes, i) - 1) * gap + 1,
                 of(window.strides.empty() ? window.sizes : window.strides, i))
            .slice(-1, 0, std::nullopt, gap);
  }
  return x;
}

/// Its settings are the arguments from `first` on: the stride, padding, dilation, whether it is
/// transposed, the output's padding, and the groups.
struct Convolution {
  Convolution(const Call& a, Tensor taps, std::size_t first)
      : weight(std::move(taps)),
        window{.sizes = weight.sizes().slice(2).vec(),
               .strides = a.list(first),
               .padding = a.list(first + 1),
               .dilation = a.list(first + 2)},
        is_transposed(a.flag(first + 3)),
        groups(a.integer(first + 5)) {}

  [[nodiscard]] Tensor operator()(const Tensor& x) const {
    const auto count = weight.dim() - 2;
    const auto patches =
        windows(x, count, window, 0).unflatten(1, {groups, -1}).movedim(2, 2 + count);
    auto sizes = patches.sizes().slice(0, 2 + count).vec();
    sizes[1] = weight.size(0);
    const auto taps = weight.flatten(1).unflatten(0, {groups, -1});
    return patches.flatten(2 + count).flatten(2, 1 + count).matmul(taps.mT()).mT().reshape(sizes);
  }

  [[nodiscard]] Tensor transposed(const Tensor& y, at::IntArrayRef sizes) const {
    return pulled_back(*this, at::zeros(sizes, at::kDouble), y);
  }

  Tensor weight;
  Window window;
  bool is_transposed;
  std::int64_t groups;
};

Tensor convolved(const Call& a) {
  const Convolution convolution(a, a[1].detach(), 3);
  if (!convolution.is_transposed) return by_channel(convolution(a[0])) + for_channels(a, 2, 0);
  const auto sizes =
      at::convolution(at::zeros_like(a[0]), at::zeros_like(a[1]), {}, a.list(3), a.list(4),
                      a.list(5), /*transposed=*/true, a.list(7), a.integer(8));
  return by_channel(convolution.transposed(a[0], sizes.sizes())) + for_channels(a, 2, 0);
}

Tensor convolved_backward(const Call& a) {
  const Convolution convolution(a, a[2].detach(), 4);
  return convolution.is_transposed ? convolution(a[0])
                                   : convolution.transposed(a[0], a.raw(1).sizes());
}

Tensor average_pool(const Call& a) {
  TORCH_CHECK(!a.flag(4) && !a.has(6));
  const auto mean = [&](const Tensor& x) {
    return windows(x, 2, {.sizes = a.list(1), .strides = a.list(2), .padding = a.list(3)}, 0)
        .mean({-2, -1});
  };
  return a.flag(5) ? mean(a[0]) : mean(a[0]) / mean(at::ones_like(a[0]));
}

Tensor largest_pool(const Call& a) {
  TORCH_CHECK(!a.flag(5));
  const Window window{
      .sizes = a.list(1), .strides = a.list(2), .padding = a.list(3), .dilation = a.list(4)};
  // Unlike `amax`, this sends the gradient of a tie to its first value, as the pool does.
  return std::get<0>(windows(a[0], 2, window, -HUGE_VAL).flatten(-2).max(-1));
}

/// What resizes an image by rows and then by columns is a matrix for each, which LibTorch gives
/// for an identity.
using Resize = Tensor (*)(const Tensor& x, at::IntArrayRef size, std::optional<double> scale,
                          const Call& a);

Tensor resized(const Call& a, Resize resize, at::IntArrayRef from, at::IntArrayRef to,
               bool is_backward) {
  const auto matrix = [&](std::int64_t axis, const char* scale) {
    const auto size = from[from.size() - 2 + axis];
    const auto rows = resize(at::eye(size, at::kDouble).view({1, size, size, 1}),
                             {to[to.size() - 2 + axis], 1}, a.named(scale).toOptional<double>(), a)
                          .view({size, -1});
    return is_backward ? rows.t() : rows;
  };
  return a[0].matmul(matrix(1, "scales_w")).mT().matmul(matrix(0, "scales_h")).mT();
}

Rules resizing_rules() {
  const std::map<std::string, Resize> resizes{
      {"upsample_nearest2d",
       [](const Tensor& x, at::IntArrayRef size, std::optional<double> scale, const Call&) {
         return at::upsample_nearest2d(x, size, scale, std::nullopt);
       }},
      {"upsample_bilinear2d",
       [](const Tensor& x, at::IntArrayRef size, std::optional<double> scale, const Call& a) {
         return at::upsample_bilinear2d(x, size, a.named("align_corners").toBool(), scale,
                                        std::nullopt);
       }},
      {"_adaptive_avg_pool2d", [](const Tensor& x, at::IntArrayRef size, std::optional<double>,
                                  const Call&) { return at::_adaptive_avg_pool2d(x, size); }}};
  Rules rules;
  for (const auto& entry : resizes) {
    const auto resize = entry.second;
    rules[entry.first] = [resize](const Call& a) {
      return resized(a, resize, a.raw(0).sizes(), a.list(1), /*is_backward=*/false);
    };
    rules[entry.first + "_backward"] = [resize](const Call& a) {
      return resized(a, resize, a.value(1).isTensor() ? a.raw(1).sizes().vec() : a.list(2),
                     a.raw(0).sizes(), /*is_backward=*/true);
    };
  }
  return rules;
}

Tensor shuffled(const Call& a) {
  const auto side = a.integer(1);
  return a[0].unflatten(-3, {-1, side, side}).movedim({-4, -3}, {-3, -1});
}

Tensor unshuffled(const Call& a) {
  const auto side = a.integer(1);
  return a[0].unflatten(-1, {-1, side}).unflatten(-3, {-1, side}).movedim({-3, -1}, {-4, -3});
}

Tensor attended(const std::array<Tensor, 3>& parts, const Call& a) {
  const auto& [query, key, value] = parts;
  TORCH_CHECK(a.named("dropout_p").toDouble() == 0);
  auto scores = query.matmul(key.mT()) *
                a.named("scale").toOptional<double>().value_or(1 / std::sqrt(query.size(-1)));
  if (const auto mask = a.named("attn_mask").toOptional<Tensor>(); mask && mask->defined())
    scores = scores + *mask;
  if (a.named("is_causal").toBool())
    scores = scores + at::full({query.size(-2), key.size(-2)}, -HUGE_VAL, at::kDouble).triu(1);
  return scores.softmax(-1).matmul(value);
}

Results attended_backward(const Call& a) {
  const auto gradient = [&](std::size_t i) {
    return pulled_back(
        [&](const Tensor& x) {
          std::array parts{a[1].detach(), a[2].detach(), a[3].detach()};
          parts.at(i) = x;
          return attended(parts, a);
        },
        a[1 + i], a[0]);
  };
  return {gradient(0), gradient(1), gradient(2)};
}

Tensor distances(const Tensor& from, const Tensor& to, double order) {
  return (from.unsqueeze(-2) - to.unsqueeze(-3)).norm(order, -1);
}

/// A loss of each value, as its third argument says to reduce them.
Tensor loss(const Tensor& each, const Call& a) {
  if (a.integer(2) == at::Reduction::None) return each;
  return a.integer(2) == at::Reduction::Mean ? each.mean() : each.sum();
}

Tensor huber(const Call& a) {
  const auto gap = (a[0] - a[1]).abs();
  return at::where(gap < a[3], gap.square() / 2, a[3] * (gap - a[3] / 2));
}

}  // namespace

Rules layer_rules() {
  Rules rules{
      {"relu", [](const Call& a) { return a[0].clamp_min(0); }},
      {"threshold", [](const Call& a) { return at::where(a[0] <= a[1], a[2], a[0]); }},
      {"threshold_backward", [](const Call& a) { return at::where(a[1] <= a[2], 0.0, a[0]); }},
      {"leaky_relu", [](const Call& a) { return at::where(a[0] > 0, a[0], a[0] * a[1]); }},
      {"_prelu_kernel", [](const Call& a) { return at::where(a[0] > 0, a[0], a[0] * a[1]); }},
      {"_prelu_kernel_backward",
       [](const Call& a) { return at::where(a[1] > 0, a[0], a[0] * a[2]); }},
      {"sigmoid_backward", [](const Call& a) { return a[0] * a[1] * (1 - a[1]); }},
      {"tanh_backward", [](const Call& a) { return a[0] * (1 - a[1].square()); }},
      {"silu", [](const Call& a) { return a[0] * a[0].sigmoid(); }},
      {"gelu", gelu},
      {"glu",
       [](const Call& a) {
         const auto halves = a[0].chunk(2, a.integer(1));
         return halves[0] * halves[1].sigmoid();
       }},
      {"softplus", [](const Call& a) { return softplus(a[0] * a[1], a.number(2)) / a[1]; }},
      {"mish", [](const Call& a) { return a[0] * softplus(a[0], 40).tanh(); }},
      {"log_sigmoid_forward", [](const Call& a) { return -softplus(-a[0], 40); }},
      {"log_sigmoid_backward", [](const Call& a) { return a[0] * (-a[1]).sigmoid(); }},
      {"elu", [](const Call& a) { return elu(a[0], a.number(1), a.number(2), a.number(3)); }},
      {"celu", [](const Call& a) { return elu(a[0], a.number(1), 1, 1 / a.number(1)); }},
      {"elu_backward", elu_backward},
      {"hardtanh", [](const Call& a) { return within(a[0], a.number(1), a.number(2)); }},
      {"hardsigmoid", [](const Call& a) { return within(a[0] + 3, 0, 6) / 6; }},
      {"hardswish", [](const Call& a) { return a[0] * within(a[0] + 3, 0, 6) / 6; }},
      {"native_layer_norm", layer_norm},
      {"native_layer_norm_backward",
       [](const Call& a) {
         return standardised_backward(a[0] * a.or_else(5, 1), a[1], a[3], a[4]);
       }},
      {"native_group_norm", group_norm},
      {"native_group_norm_backward",
       [](const Call& a) {
         return standardised_backward(by_channel(a[0]) * for_channels(a, 4, 1), a[1], a[2], a[3]);
       }},
      {"native_batch_norm", batch_norm},
      {"native_batch_norm_backward", batch_norm_backward},
      {"convolution", convolved},
      {"_convolution", convolved},
      {"convolution_backward", convolved_backward},
      {"avg_pool2d", average_pool},
      {"max_pool2d_with_indices", largest_pool},
      {"pixel_shuffle", shuffled},
      {"pixel_unshuffle", unshuffled},
      {"_scaled_dot_product_flash_attention_for_cpu",
       [](const Call& a) { return attended({a[0], a[1], a[2]}, a); }},
      {"_scaled_dot_product_flash_attention_for_cpu_backward", attended_backward},
      {"_cdist_forward", [](const Call& a) { return distances(a[0], a[1], a.number(2)); }},
      {"_cdist_backward",
       [](const Call& a) {
         return pulled_back(
             [&](const Tensor& x) { return distances(x, a[2].detach(), a.number(3)); }, a[1], a[0]);
       }},
      {"mse_loss", [](const Call& a) { return loss((a[0] - a[1]).square(), a); }},
      {"huber_loss", [](const Call& a) { return loss(huber(a), a); }},
      {"smooth_l1_loss", [](const Call& a) { return loss(huber(a) / a[3], a); }},
  };
  rules.merge(resizing_rules());
  return rules;
}

}  // namespace ergon::traced
