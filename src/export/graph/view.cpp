#include "export/graph/view.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace ergon::traced {

std::int64_t count_of(const Sizes& sizes) {
  return std::reduce(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

View View::dense(int node, const Sizes& sizes) {
  View view{.node = node, .sizes = sizes, .strides = sizes};
  std::exclusive_scan(sizes.rbegin(), sizes.rend(), view.strides.rbegin(), std::int64_t{1},
                      std::multiplies());
  return view;
}

bool View::is_dense() const {
  auto merged = *this;
  merge_axes({&merged, 1});
  return merged.strides.empty() || merged.strides == Sizes{1};
}

View View::without_repeats() const {
  auto view = *this;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (strides[axis] == 0) view.sizes[axis] = 1;
  }
  return view;
}

View View::permuted(const Sizes& axes) const {
  View view{.node = node, .offset = offset};
  for (const auto axis : axes) {
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(strides[axis]);
  }
  return view;
}

Sizes View::memory_order() const {
  Sizes axes(sizes.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, {}, [&](std::int64_t axis) { return std::pair(-strides[axis], axis); });
  return axes;
}

Sizes View::places() const {
  Sizes all{offset};
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    Sizes finer;
    finer.reserve(all.size() * sizes[axis]);
    for (const auto place : all) {
      for (std::int64_t i = 0; i < sizes[axis]; ++i) finer.push_back(place + i * strides[axis]);
    }
    all = std::move(finer);
  }
  return all;
}

std::optional<View> View::part(const View& layout) const {
  auto whole = *this;
  merge_axes({&whole, 1});
  // A distance in the copy has a digit for each axis. Strides serve unless some sum carries.
  Sizes reached(whole.sizes.size());
  const auto translate = [&](std::int64_t distance, std::int64_t times) {
    std::int64_t own = 0;
    for (auto axis = reached.size(); times > 0 && axis-- > 0; distance /= whole.sizes[axis]) {
      reached[axis] += times * (distance % whole.sizes[axis]);
      own += whole.strides[axis] * (distance % whole.sizes[axis]);
    }
    return own;
  };
  View view{.node = node, .sizes = layout.sizes, .offset = offset + translate(layout.offset, 1)};
  for (std::size_t axis = 0; axis < layout.sizes.size(); ++axis)
    view.strides.push_back(translate(layout.strides[axis], layout.sizes[axis] - 1));
  return std::ranges::equal(reached, whole.sizes, std::less()) ? std::optional(view) : std::nullopt;
}

void merge_axes(std::span<View> views) {
  for (auto axis = std::ssize(views[0].sizes); axis-- > 0;) {
    const bool is_single = views[0].sizes[axis] == 1;
    const auto joins_next = [&](const View& view) {
      return axis + 1 < std::ssize(view.sizes) &&
             view.strides[axis] == view.sizes[axis + 1] * view.strides[axis + 1];
    };
    if (!is_single && !std::ranges::all_of(views, joins_next)) continue;
    for (auto& view : views) {
      if (!is_single) view.sizes[axis + 1] *= view.sizes[axis];
      view.sizes.erase(view.sizes.begin() + axis);
      view.strides.erase(view.strides.begin() + axis);
    }
  }
}

}  // namespace ergon::traced
