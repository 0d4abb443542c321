#pragma once

#include "table/codec.hpp"

namespace ergon {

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
