#pragma once

#include "columns/profile.hpp"
#include "columns/transform.hpp"
#include "core/tensor.hpp"
#include "ergon/options.hpp"

namespace ergon {

/// What is known of a column before its cells are seen.
struct ColumnSpec {
  std::string name;
  std::int64_t levels = 0;  ///< Of a category; 0 for a number.
  bool is_date = false;
  bool is_continuous = false;  ///< By the user's word.
  std::optional<Range> bounds = std::nullopt;
  bool is_straight = false;  ///< Whether a predictor must leave it unwarped.
};

/// From the options. Throws for a name or a bound that makes no sense.
std::vector<ColumnSpec> column_specs(const std::vector<std::string>& names,
                                     const TrainOptions& options);

/// How much of a table's structure its transforms may use.
enum class Encoding : std::uint8_t {
  numbers,  ///< Each number has a coordinate alone, and there are no levels.
  /// A category pools its levels past the commonest, and a date follows another only if it has no
  /// gaps, and then by any time. A predictor's targets are so, and the checkpoints of format 2.
  pooled,
  full
};

/// `x` is float64, with NaN for a missing cell. A transform's `warp.bends` says whether a warp
/// suits it; its knots and warp are not fitted yet.
std::vector<Transform> choose_transforms(const Tensor& x, const std::vector<ColumnSpec>& columns,
                                         Encoding encoding, Generator& generator);

/// What was done about each column that is no plain number.
Notices describe_transforms(const std::vector<Transform>& transforms,
                            const std::vector<ColumnSpec>& columns);

/// Enough of the rows to choose transforms by.
Tensor sample_of(const Tensor& x, Generator& generator);

/// The cells of column `j` that are not missing: the sample's, unless those hardly vary.
std::vector<double> observed_values(const Tensor& x, const Tensor& sample, std::int64_t j);

}  // namespace ergon
