#pragma once

#include <vector>

namespace ergon {

/// How a column's values repeat. A flexible density would grow a spike on each repeated value, so
/// training spreads them out.
struct ColumnProfile {
  double resolution = 0;      ///< The spacing of rounded values; 0 if few repeat.
  std::vector<double> atoms;  ///< Values that repeat far more than rounding explains.
  double atom_width = 0;
  std::size_t levels = 0;  ///< Distinct values.
  bool whole = false;      ///< Whether all are integers.
};

/// `values` are a column's observed cells, and not all equal.
ColumnProfile profile_column(std::vector<double> values);

}  // namespace ergon
