#pragma once

#include <vector>

#include "table/codec.hpp"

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

struct CodecChoice {
  /// `warped` says whether a warp suits the column. Its centre and width are not fitted yet.
  std::vector<Codec> codecs;
  /// Whether equal rows are copies of one observation, being too many to be equal by chance.
  bool repeated_rows_are_copies = false;
};

/// `x` is float64, with NaN for a missing cell.
CodecChoice choose_codecs(const Tensor& x, const std::vector<std::string>& names,
                          std::vector<std::string>& notices, Generator& generator);

}  // namespace ergon
