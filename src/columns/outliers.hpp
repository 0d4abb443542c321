#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "core/tensor.hpp"

namespace ergon {

/// Of a column's values that are not missing.
struct ColumnRange {
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  std::int64_t count = 0;
};

/// One pass along the float64 rows, where a pass down each column would miss the cache at each
/// cell.
inline std::vector<ColumnRange> column_ranges(const Tensor& x) {
  std::vector<ColumnRange> ranges(x.size(1));
  const auto rows = x.contiguous();
  const auto* value = rows.const_data_ptr<double>();
  for (std::int64_t i = 0, count = rows.size(0); i < count; ++i) {
    for (auto& range : ranges) {
      range.lowest = std::min(range.lowest, *value);
      range.highest = std::max(range.highest, *value);
      range.count += std::isnan(*value++) ? 0 : 1;
    }
  }
  return ranges;
}

/// `x` with the odd wild cell, such as a sensor's 65535, made missing. One such cell would set its
/// column's scale and correlations. A far value that is common may be real, so it only gets a
/// notice.
Tensor without_outliers(const Tensor& x, const std::vector<ColumnRange>& ranges,
                        const std::vector<std::string>& names, Notices& notices);

}  // namespace ergon
