// Operators that move values. Each finds their flat places, and then takes or puts.

#include "export/recorder.hpp"
#include "export/rules.hpp"

namespace ergon::traced {
namespace {

Tensor places_in(const Tensor& x) { return at::arange(x.numel()).view(x.sizes()); }

/// As `gather` reads them.
Tensor places_along(const Tensor& x, std::int64_t axis, const Tensor& indices) {
  auto strides = View::dense(0, at::atleast_1d(x).sizes().vec()).strides;
  const auto stride = std::exchange(strides[axis], 0);
  const auto own = at::atleast_1d(indices);
  return at::arange(x.numel()).as_strided(own.sizes(), strides) + stride * own;
}

/// As `index_select` does.
Tensor places_of_slices(const Call& a) {
  const auto x = at::atleast_1d(a.raw(0));
  Sizes shape(x.dim(), 1);
  auto sizes = x.sizes().vec();
  sizes[a.axis(1)] = shape[a.axis(1)] = a.raw(2).numel();
  return places_along(x, a.axis(1), a.raw(2).reshape(shape).expand(sizes));
}

/// As x[indices] does.
Tensor places_at(const Tensor& x, const c10::IValue& list) {
  const auto is_given = [](const c10::IValue& one) {
    return one.isTensor() && one.toTensor().defined();
  };
  if (std::ranges::none_of(list.toListRef(), [&](const c10::IValue& one) {
        return is_given(one) && Recorder::current()->follows(one.toTensor());
      })) {
    const c10::List<std::optional<Tensor>> indices;
    for (const auto& one : list.toListRef()) indices.push_back(one.toOptional<Tensor>());
    return places_in(x).index(indices);
  }

  Sizes axes;
  auto rest = places_in(x);
  auto places = at::zeros({}, at::kLong);
  for (std::int64_t axis = 0; const auto& one : list.toListRef()) {
    if (is_given(one)) {
      const auto& own = one.toTensor();
      TORCH_CHECK(own.dtype() != at::kBool, "a mask's result has no fixed size");
      places = places + at::where(own < 0, own + x.size(axis), own) * places_in(x).stride(axis);
      rest = rest.select(axis - std::ssize(axes), 0);
      axes.push_back(axis);
    }
    ++axis;
  }
  // The indices' axes stay where they were if nothing parts them, and otherwise go first.
  const auto first = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
  const auto count = places.dim();
  for (auto axis = first; axis < rest.dim(); ++axis) places = places.unsqueeze(-1);
  for (std::int64_t i = 0; i < count; ++i) rest = rest.unsqueeze(first);
  return rest + places;
}

Tensor put_at(const Tensor& x, const Tensor& places, const Tensor& values, bool adds) {
  return x.put(places, values.expand_as(places), adds);
}

Tensor scattered(const Call& a, bool adds) {
  TORCH_CHECK(a.named("reduce").isNone());
  auto values = a[3];
  for (std::int64_t axis = 0; axis < values.dim(); ++axis)
    values = values.narrow(axis, 0, a.raw(2).size(axis));
  return put_at(a[0], places_along(a.raw(0), a.axis(1), a.raw(2)), values, adds);
}

Tensor padded(Tensor x, std::int64_t axis, std::int64_t before, std::int64_t after, double value) {
  x = x.slice(axis, std::max<std::int64_t>(-before, 0),
              x.size(axis) + std::min<std::int64_t>(after, 0));
  const auto margin = [&](std::int64_t width) {
    auto sizes = x.sizes().vec();
    sizes[axis] = std::max<std::int64_t>(width, 0);
    return at::full({}, value, at::kDouble).expand(sizes);
  };
  return at::cat({margin(before), x, margin(after)}, axis);
}

/// Zeros of `size` along an axis, with the values at every `step` from `first`.
Tensor spread_out(const Tensor& x, std::int64_t axis, std::int64_t first, std::int64_t step,
                  std::int64_t size) {
  const auto spaced =
      padded(x.unsqueeze(axis + 1), axis + 1, 0, step - 1, 0).flatten(axis, axis + 1);
  return padded(spaced, axis, first, size - first - spaced.size(axis), 0);
}

std::int64_t from_start(std::int64_t index, std::int64_t size) {
  return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
}

Tensor unsliced(const Call& a, bool was_selected) {
  const auto sizes = a.list(1);
  const auto axis = c10::maybe_wrap_dim(a.integer(2), std::ssize(sizes));
  return spread_out(was_selected ? a[0].unsqueeze(axis) : a[0], axis,
                    from_start(a.integer(3), sizes[axis]), was_selected ? 1 : a.integer(5),
                    sizes[axis]);
}

/// Adds up windows that overlap. Rows that are read back one value shorter each move on by one.
Tensor folded(const Call& a) {
  const auto axis = c10::maybe_wrap_dim(a.integer(2), std::ssize(a.list(1)));
  const auto size = a.list(1)[axis];
  const auto window = a.integer(3);
  const auto rows = spread_out(a[0].movedim(-1, axis), axis + 1, 0, a.integer(4), size + 1);
  return rows.flatten(axis, axis + 1)
      .slice(axis, 0, window * size)
      .unflatten(axis, {window, size})
      .sum(axis);
}

/// With the edges repeated or mirrored, on the last few axes.
Rule edges(bool mirrors) {
  return [mirrors](const Call& a) {
    auto x = a[0];
    const auto widths = a.list(1);
    for (std::int64_t i = 0; 2 * i < std::ssize(widths); ++i) {
      const auto [axis, before, after] = std::tuple(-1 - i, widths[2 * i], widths[2 * i + 1]);
      TORCH_CHECK(before >= 0 && after >= 0);
      const auto last = x.size(axis) - 1;
      std::vector<Tensor> parts;
      parts.reserve(before + 1 + after);
      for (auto j = before; j > 0; --j) parts.push_back(x.narrow(axis, mirrors ? j : 0, 1));
      parts.push_back(x);
      for (std::int64_t j = 1; j <= after; ++j)
        parts.push_back(x.narrow(axis, mirrors ? last - j : last, 1));
      x = at::cat(parts, axis);
    }
    return x;
  };
}

Tensor with_margins(const Call& a) {
  auto x = a[0];
  const auto widths = a.list(1);
  for (std::int64_t i = 0; 2 * i < std::ssize(widths); ++i)
    x = padded(x, x.dim() - 1 - i, widths[2 * i], widths[2 * i + 1], a.number(2));
  return x;
}

Tensor with_slice(const Call& a) {
  const auto axis = a.axis(2);
  const auto place = from_start(a.integer(3), a.raw(0).size(axis));
  return at::cat({a[0].slice(axis, 0, place), a[1].unsqueeze(axis), a[0].slice(axis, place + 1)},
                 axis);
}

Tensor triangle(const Call& a, bool is_lower) {
  const auto all = at::ones(a.raw(0).sizes(), at::kBool);
  return at::where(is_lower ? all.tril(a.integer(1)) : all.triu(a.integer(1)), a[0], 0.0);
}

}  // namespace

Rules indexing_rules() {
  const Rule index_put = [](const Call& a) {
    // As in x[x < 0] = 0.
    if (const auto indices = a.value(1).toListRef();
        indices.size() == 1 && a.raw(2).numel() == 1 && !a.flag(3) &&
        indices[0].toTensor().dtype() == at::kBool && indices[0].toTensor().dim() == a.raw(0).dim())
      return at::where(indices[0].toTensor(), a[2].reshape({}), a[0]);
    return put_at(a[0], places_at(a.raw(0), a.value(1)), a[2], a.flag(3));
  };
  const Rule index_copy = [](const Call& a) {
    return put_at(a[0], places_of_slices(a), a[3], /*adds=*/false);
  };
  return {
      {"gather", [](const Call& a) { return a[0].take(places_along(a[0], a.axis(1), a.raw(2))); }},
      {"scatter", [](const Call& a) { return scattered(a, /*adds=*/false); }},
      {"scatter_add", [](const Call& a) { return scattered(a, /*adds=*/true); }},
      {"index_select",
       [](const Call& a) { return a.raw(2).numel() > 0 ? a[0].take(places_of_slices(a)) : a[2]; }},
      {"index_add",
       [](const Call& a) { return put_at(a[0], places_of_slices(a), a[3] * a[4], /*adds=*/true); }},
      {"index_copy", index_copy},
      {"index_fill", index_copy},
      {"index", [](const Call& a) { return a[0].take(places_at(a.raw(0), a.value(1))); }},
      {"index_put", index_put},
      {"_index_put_impl", index_put},
      {"flip", [](const Call& a) { return a[0].take(places_in(a.raw(0)).flip(a.list(1))); }},
      {"tril", [](const Call& a) { return triangle(a, /*is_lower=*/true); }},
      {"triu", [](const Call& a) { return triangle(a, /*is_lower=*/false); }},
      {"constant_pad_nd", with_margins},
      {"replication_pad1d", edges(/*mirrors=*/false)},
      {"replication_pad2d", edges(/*mirrors=*/false)},
      {"reflection_pad1d", edges(/*mirrors=*/true)},
      {"reflection_pad2d", edges(/*mirrors=*/true)},
      {"select_scatter", with_slice},
      {"select_backward", [](const Call& a) { return unsliced(a, /*was_selected=*/true); }},
      {"slice_backward", [](const Call& a) { return unsliced(a, /*was_selected=*/false); }},
      {"unfold_backward", folded},
  };
}

}  // namespace ergon::traced
