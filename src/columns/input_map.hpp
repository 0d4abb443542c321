#pragma once

#include "columns/features.hpp"

namespace ergon {

/// A predictor's usual features. All of it is float64, and can be traced.
///
/// A part is a number, a category's level, a piece of a date, or the time between two dates. A
/// feature is a ramp over a range of one part, or says that it is one level or value, or that it is
/// missing. Ramps between a number's quantiles let a small network bend where the rows are.
struct InputMap {
  // For each part: the cell less another or less a shift, within any period, and then scaled.
  Tensor columns;
  Tensor others;  ///< The same column, unless the part is a difference.
  Tensor shifts;
  Tensor periods;
  Tensor divisors;  ///< If not 0, it is divided and rounded down.
  Tensor centres;
  Tensor widths;
  Tensor warped;
  Tensor level_counts;  ///< 0 for a number.
  Tensor first_levels;  ///< In `is_learnt`.
  Tensor lows;          ///< Past these, a row is outside the data.
  Tensor highs;         ///< For a category, NaN if a new level is nothing strange.
  Tensor scales;        ///< Its weight in distances; 0 if it has no say.

  Tensor is_learnt;  ///< For all numbers, and then for each level. Any other counts as new.

  // For each feature.
  Tensor parts;
  Tensor starts;
  Tensor slopes;  ///< For a level or a value, which is `starts`: less how far off it may be.
  Tensor heights;
  Tensor means;
  Tensor blanks;  ///< Its value where the part is missing.

  Tensor centroids;     ///< `[R, parts]`, scaled: the means of groups of training rows.
  Tensor most_missing;  ///< `[1]`: a row is outside if it lacks more parts.
  Tensor reach;         ///< `[1]`: a row is outside if its squared distance from each is more.

  /// `[N, parts]`. A level that training did not see is missing.
  [[nodiscard]] Tensor parts_of(const Tensor& x) const;
  [[nodiscard]] Tensor features_of(const Tensor& values) const;

  /// `[parts]`: whether each is a cell of one of these columns, and no piece or difference.
  [[nodiscard]] Tensor is_cell_of(const std::vector<std::int64_t>& places) const;

  /// `[N, R]` squared distances of parts from the centroids, over the parts that are there.
  [[nodiscard]] Tensor distances(const Tensor& values) const;
  /// `[N]`: the column that most makes each row unlike those of training, or −1 if it is like
  /// them. It may be past its range, have a new level, be one of many that are missing, or be far
  /// from what the other inputs go with.
  [[nodiscard]] Tensor outside_column(const Tensor& x) const;
  /// The same from the rows and their parts, with no shortcut.
  [[nodiscard]] Tensor outside_column_of(const Tensor& x, const Tensor& values) const;
};

/// Throws if no given column varies. The rows are in random order.
InputMap fit_inputs(const GivenCells& given, Notices& notices);

/// Sets what makes a row outside, so that about one in a hundred like those `given` is.
void fit_outside(InputMap& map, const GivenCells& given);

/// The values of numbers that say more about the targets than a smooth curve through them does, as
/// a price list's or a machine's settings may. Each has its part, and how far off it may be.
struct TellingValue {
  std::int64_t part = 0;
  double value = 0;
  double tolerance = 0;
};
std::vector<TellingValue> telling_values(const InputMap& map, const GivenCells& given);

class InputFeatures final : public Features {
 public:
  InputFeatures();

  void fit(const GivenCells& given, Notices& notices) override;
  [[nodiscard]] Tensor forward(const Tensor& x) const override {
    return map.features_of(map.parts_of(x));
  }
  [[nodiscard]] Tensor readers(std::int64_t columns) const override;
  [[nodiscard]] Tensor usual() const override {
    return map.heights * (2 * map.means > map.heights) - map.means;
  }

  InputMap map;
};

}  // namespace ergon
