#pragma once

#include <string>
#include <vector>

#include "table/column_ranges.hpp"

namespace ergon {

/// `x` with the odd wild cell, such as a sensor's 65535, made missing. One such cell would set its
/// column's scale and correlations. A far value that is common may be real, so it only gets a
/// notice.
Tensor without_outliers(const Tensor& x, const std::vector<ColumnRange>& ranges,
                        const std::vector<std::string>& names, std::vector<std::string>& notices);

}  // namespace ergon
