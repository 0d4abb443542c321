#pragma once

#include <algorithm>

#include "graphical/exact/factor_graph.hpp"

namespace ergon::graphs {

/// Pairs each cell of a table with the cell of another that agrees with it. A variable that only
/// the other has is at its first level. The map is the sum of two short lists, so it takes memory
/// like the root of the table's size.
class Projection {
 public:
  Projection() = default;

  Projection(const std::vector<std::size_t>& levels, const Scope& scope, const Factor& other) {
    constexpr std::size_t kRun = 256;
    for (auto i = scope.size(); i-- > 0;) {
      const auto place = std::ranges::find(other.scope, scope[i]);
      const auto stride =
          place == other.scope.end() ? 0 : other.strides[place - other.scope.begin()];
      auto& list = inner_.size() < kRun ? inner_ : outer_;
      const auto added = list.size() * (levels[scope[i]] - 1);
      for (std::size_t j = 0; j < added; ++j) list.push_back(list[j] + stride);
    }
  }

  /// Calls `visit(cell, other's cell)` in order.
  template <class Visit>
  void each(const Visit& visit) const {
    std::size_t cell = 0;
    for (const auto outer : outer_) {
      for (const auto inner : inner_) visit(cell++, outer + inner);
    }
  }

  void sum(std::span<const double> table, std::span<double> other) const {
    std::ranges::fill(other, 0);
    each([&](std::size_t i, std::size_t j) { other[j] += table[i]; });
  }

 private:
  std::vector<std::size_t> outer_{0};
  std::vector<std::size_t> inner_{0};
};

}  // namespace ergon::graphs
