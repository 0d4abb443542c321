#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace ergon::traced {

using Sizes = std::vector<std::int64_t>;

std::int64_t count_of(const Sizes& sizes);

/// Some of a node's values, as a strided array. So a slice, a transpose or a broadcast costs no
/// operator.
struct View {
  int node = -1;
  Sizes sizes = {};
  Sizes strides = {};
  std::int64_t offset = 0;

  /// Row-major.
  static View dense(int node, const Sizes& sizes);

  [[nodiscard]] std::int64_t count() const { return count_of(sizes); }
  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] bool repeats() const { return without_repeats().sizes != sizes; }
  /// With a size of 1 on each axis that only repeats values.
  [[nodiscard]] View without_repeats() const;
  [[nodiscard]] View permuted(const Sizes& axes) const;
  /// The axes, from the longest stride to the shortest.
  [[nodiscard]] Sizes memory_order() const;
  /// Where each of its values is, in row-major order.
  [[nodiscard]] Sizes places() const;

  /// What `layout` would pick from a dense copy of this, if strides can say that.
  [[nodiscard]] std::optional<View> part(const View& layout) const;

  auto operator<=>(const View&) const = default;
};

/// Gives views of equal sizes as few axes as serve them all.
void merge_axes(std::span<View> views);

}  // namespace ergon::traced
