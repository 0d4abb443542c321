// The rules that make the graph's nodes.

#include "export/recorder.hpp"
#include "export/rules.hpp"

namespace ergon::traced {
namespace {

Recorder& recording() { return *Recorder::current(); }

Tensor node(Op op, const std::vector<Tensor>& inputs, const Sizes& shape, std::int64_t axis = 0) {
  Node made{.op = op, .shape = shape, .axis = axis};
  for (const auto& input : inputs) made.inputs.push_back(recording().view_of(input));
  return recording().stand_in(recording().graph().add(made));
}

Tensor each(Op op, const std::vector<Tensor>& inputs) {
  std::vector<View> views;
  for (const auto& input : at::broadcast_tensors(inputs))
    views.push_back(recording().view_of(input));
  return recording().stand_in(recording().graph().elementwise(op, views));
}

Tensor number(double value) { return at::scalar_tensor(value, at::kDouble); }

Rule unary(Op op) {
  return [op](const Call& a) { return each(op, {a.raw(0)}); };
}

Rule binary(Op op) {
  return [op](const Call& a) { return each(op, {a.raw(0), a.raw(1)}); };
}

Tensor scaled_other(const Call& a) {
  const auto alpha = a.named("alpha");
  return alpha.isNone() ? a[1] : a[1] * alpha.toScalar();
}

Tensor added(const Call& a) {
  const bool are_truths = a.raw(0).dtype() == at::kBool && a.raw(1).dtype() == at::kBool;
  return each(are_truths ? Op::maximum : Op::add, {a.raw(0), scaled_other(a)});
}

Tensor divided(const Call& a) {
  auto ratio = each(Op::divide, {a.raw(0), a.raw(1)});
  const auto mode = a.named("rounding_mode");
  if (mode.isNone()) return ratio;
  return mode.toStringRef() == "floor" ? a[0].floor_divide(a[1]) : ratio.trunc();
}

Tensor power(const Call& a) {
  const auto x = a[0];
  const auto exponent = recording().graph().number_in(recording().view_of(a.raw(1))).value_or(NAN);
  // Autograd takes a power one lower, so both must be quick.
  if (a.raw(1).dim() > x.dim() || a.raw(1).numel() > 1) return each(Op::power, {x, a.raw(1)});
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == 4) return x.square().square();
  return exponent == 0.5 ? x.sqrt() : each(Op::power, {x, a.raw(1)});
}

Tensor reduced(Op op, const Call& a) {
  auto x = a.raw(0);
  const auto axes = a.axes();
  for (const auto axis : std::views::reverse(axes)) {
    x = x.movedim(axis, -1);
    x = x.size(-1) == 1 ? x.squeeze(-1) : node(op, {x}, x.sizes().slice(0, x.dim() - 1).vec());
  }
  return x;
}

Tensor along(Op op, const Tensor& x, std::int64_t axis, std::int64_t count) {
  const auto moved = at::atleast_1d(x).movedim(axis, -1);
  auto shape = moved.sizes().vec();
  shape.back() = count;
  return node(op, {moved}, shape).movedim(-1, axis);
}

/// The first `count` values in order, and their places. Equal ones keep the order that they had.
Results ordered(const Tensor& x, std::int64_t axis, std::int64_t count, bool is_falling) {
  const double sign = is_falling ? -1 : 1;
  const auto all = at::atleast_1d(sign * x).movedim(axis, -1);
  const auto first = along(Op::smallest, all, -1, count);
  const auto turns = (first.unsqueeze(-1) == first.unsqueeze(-2)).tril().sum(-1, /*keepdim=*/true);
  const auto places = ((all.unsqueeze(-2) == first.unsqueeze(-1)).cumsum(-1) < turns).sum(-1);
  return {(sign * first).movedim(-1, axis), places.movedim(-1, axis)};
}

Tensor searched(const Tensor& sorted, const Tensor& values, const Call& a) {
  const auto side = a.named("side");
  TORCH_CHECK(!a.has(5), "the knots must be in order already");
  const bool counts_equal = a.flag(3) || (side.isString() && side.toStringRef() == "right");
  if (sorted.size(-1) == 0) return at::zeros_like(values);
  const auto knots = sorted.reshape({-1, sorted.size(-1)});
  const auto lines = values.reshape({knots.size(0), -1});
  return node(Op::search, {lines, knots}, lines.sizes().vec(), counts_equal ? 1 : 0);
}

Tensor joined(const Call& a) {
  auto parts = a.value(0).toTensorVector();
  std::erase_if(parts, [](const Tensor& part) { return part.numel() == 0; });
  if (parts.size() == 1) return parts[0];
  const auto axis = c10::maybe_wrap_dim(a.integer(1), parts[0].dim());
  auto shape = parts[0].sizes().vec();
  for (const auto& part : std::span(parts).subspan(1)) shape[axis] += part.size(axis);
  return node(Op::concat, parts, shape, axis);
}

/// A negative one counts from the end. None, not even NaN, may lead outside the values.
Tensor valid_indices(const Tensor& indices, std::int64_t count) {
  const auto flat = indices.flatten().to(at::kDouble);
  return at::where(flat >= 0, flat.clamp_max(count - 1),
                   at::where(flat > -count, flat + count, 0.0));
}

/// Evenly spaced constants pick no more than a view does.
std::optional<Tensor> as_view(const Tensor& values, const Tensor& indices) {
  if (recording().follows(indices)) return std::nullopt;
  const auto places = indices.contiguous();
  const auto all = values_of<std::int64_t>(places);
  View layout{.sizes = places.sizes().vec(), .offset = all[0]};
  for (std::int64_t axis = 0; axis < places.dim(); ++axis)
    layout.strides.push_back(places.size(axis) > 1 ? all[places.stride(axis)] - all[0] : 0);
  if (all[0] < 0 ||
      std::ranges::any_of(
          layout.strides, [](auto step) { return step < 0; }) ||
      !std::ranges::equal(layout.places(), all))
    return std::nullopt;
  return recording().stand_in(recording().graph().part(recording().view_of(values), layout));
}

Tensor taken(const Call& a) {
  if (a.raw(1).numel() == 0) return a[1];
  if (const auto view = as_view(a.raw(0), a.raw(1))) return *view;
  return node(Op::gather, {a.raw(0).flatten(), valid_indices(a.raw(1), a.raw(0).numel())},
              {a.raw(1).numel()});
}

Tensor put(const Call& a) {
  auto old = a[0].flatten();
  if (a.raw(1).numel() == 0) return old;
  const auto places = valid_indices(a.raw(1), old.numel());
  const auto summed = [&](const Tensor& values) {
    if (!recording().follows(places) && places.equal(at::arange(old.numel(), at::kDouble)))
      return values;
    if (!recording().follows(places) && !recording().follows(values))
      return at::zeros_like(old).index_add(0, places.to(at::kLong), values);
    return node(Op::scatter, {values, places}, {old.numel()});
  };
  if (a.flag(3)) return old + summed(a[2].flatten());
  const auto writes = summed(at::ones_like(places));
  return at::where(writes > 0, summed(a[2].flatten()) / writes.clamp_min(1), old);
}

Tensor product(const Tensor& left, const Tensor& right) {
  const auto is_weight = [](const Tensor& matrix) {
    return !recording().follows(matrix) && matrix.size(0) > 1 && matrix.size(1) > 1;
  };
  if (is_weight(right)) return node(Op::product, {left, right}, {left.size(0), right.size(1)});
  if (is_weight(left)) return product(right.t(), left.t()).t();
  return (left.unsqueeze(1) * right.t()).sum(2);
}

Tensor products(const Call& a) {
  if (recording().follows(a.raw(0)) == recording().follows(a.raw(1)))
    return (a[0].unsqueeze(2) * a[1].mT().unsqueeze(1)).sum(3);
  std::vector<Tensor> each;
  each.reserve(a.raw(0).size(0));
  for (std::int64_t i = 0; i < a.raw(0).size(0); ++i) each.push_back(product(a[0][i], a[1][i]));
  return at::stack(each);
}

Tensor converted(const Call& a) {
  const auto [target, source] = std::pair(a.raw(0), a.raw(1).expand_as(a.raw(0)));
  if (target.dtype() == at::kBool && source.dtype() != at::kBool) return source != 0;
  return source.is_floating_point() && !target.is_floating_point() ? source.trunc() : source;
}

}  // namespace

Rules primitive_rules() {
  return {
      {"abs", unary(Op::abs)},
      {"floor", unary(Op::floor)},
      {"sqrt", unary(Op::sqrt)},
      {"exp", unary(Op::exp)},
      {"log", unary(Op::log)},
      {"sin", unary(Op::sin)},
      {"tanh", unary(Op::tanh)},
      {"atan", unary(Op::atan)},
      {"erf", unary(Op::erf)},
      {"sigmoid", unary(Op::sigmoid)},
      {"round",
       [](const Call& a) {
         const double scale = a.named("decimals").isInt() ? std::pow(10, a.number(1)) : 1;
         return each(Op::round, {a[0] * scale}) / scale;
       }},
      {"add", added},
      {"sub", [](const Call& a) { return each(Op::subtract, {a.raw(0), scaled_other(a)}); }},
      {"mul", binary(Op::multiply)},
      {"div", divided},
      {"pow", power},
      {"fmod", binary(Op::fmod)},
      {"maximum", binary(Op::maximum)},
      {"minimum", binary(Op::minimum)},
      {"lt", binary(Op::less)},
      {"le", binary(Op::less_equal)},
      {"eq", binary(Op::equal)},
      {"ne",
       [](const Call& a) {
         return each(Op::equal, {each(Op::equal, {a.raw(0), a.raw(1)}), number(0)});
       }},
      {"where", [](const Call& a) { return each(Op::where, {a.raw(0), a.raw(1), a.raw(2)}); }},
      {"sum", [](const Call& a) { return reduced(Op::sum, a); }},
      {"amax", [](const Call& a) { return reduced(Op::largest, a); }},
      {"cumsum",
       [](const Call& a) { return along(Op::running_sum, a[0], a.axis(1), a[0].size(a.axis(1))); }},
      {"topk", [](const Call& a) { return ordered(a[0], a.axis(2), a.integer(1), a.flag(3)); }},
      {"sort",
       [](const Call& a) {
         const auto axis = a.named("dim").toInt();
         return ordered(a[0], axis, a[0].size(axis), a.named("descending").toBool());
       }},
      {"searchsorted", [](const Call& a) { return searched(a[0], a[1], a); }},
      {"bucketize", [](const Call& a) { return searched(a[1], a[0], a); }},
      {"cat", joined},
      {"take", taken},
      {"put", put},
      {"mm", [](const Call& a) { return product(a[0], a[1]); }},
      {"bmm", products},
      {"copy", converted},
      {"clone", [](const Call& a) { return a.raw(0); }},
  };
}

}  // namespace ergon::traced
