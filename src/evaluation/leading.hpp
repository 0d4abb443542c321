#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <vector>

namespace ergon::report {

/// The first `most` keys by falling value.
template <class Map, class Projection = std::identity>
auto leading(const Map& map, std::size_t most, const Projection& value_of = {}) {
  const auto all = std::views::keys(map);
  std::vector keys(all.begin(), all.end());
  std::ranges::stable_sort(keys, std::greater(),
                           [&](auto key) { return std::invoke(value_of, map.at(key)); });
  keys.resize(std::min(keys.size(), most));
  return keys;
}

}  // namespace ergon::report
