#pragma once

#include "rows/conditional_training.hpp"
#include "rows/inputs/member_folds.hpp"
#include "rows/inputs/model.hpp"

namespace ergon {

/// Dealt rows as the network sees them, in float32 on a device.
class PredictorBatches {
 public:
  static constexpr std::int64_t kWatchedValidation = 1200;

  /// The model needs only its maps. `forgettable` is as an `Arrangement` gives it.
  PredictorBatches(const Predictor& model, const MemberFolds& rows, const Tensor& forgettable,
                   at::Device device, Generator& generator);

  /// The rows at `[runs, count]` indices. The first few of each run have some inputs hidden, so
  /// that the network learns what to expect when those are missing. The last few lack some of the
  /// calendar.
  [[nodiscard]] RowsInContext at(const Tensor& chosen, Generator& generator) const;

  [[nodiscard]] Tensor points() const { return z_.slice(0, 0, contexts_.size(0)); }
  [[nodiscard]] const Tensor& contexts() const { return contexts_; }
  /// With nothing hidden.
  [[nodiscard]] RowsInContext plain(const Tensor& rows) const {
    return RowsInContext{.z = z_, .contexts = contexts_}.select(rows);
  }

  /// The same, with each value at another place within its step each time.
  [[nodiscard]] RowsInContext spread(const Tensor& rows, Generator& generator) const {
    return {.z = points_of(rows, generator), .contexts = contexts_.index_select(0, rows)};
  }

  /// With the rows to watch, and no way to draw.
  [[nodiscard]] const ConditionalObjective::Plan& watched() const { return watched_; }

 private:
  [[nodiscard]] Tensor points_of(const Tensor& rows, Generator& generator) const;

  Tensor contexts_;
  Tensor z_;            // The rows, and then again at other places within their steps.
  Tensor readers_;      // `[columns, features]`: what hiding each column blanks.
  Tensor forgettings_;  // Likewise for each set of the calendar's columns.
  Tensor blanks_;
  ConditionalObjective::Plan watched_;
};

/// For `ConditionalEnergy::start_from`.
struct LinearStart {
  Tensor weights;
  Tensor units;
};

/// Each member's ridge regression of the coordinates on the features, in `all` of the dealt rows
/// that it may learn from. Nothing, unless that explains nearly all of some coordinate.
std::optional<LinearStart> fit_linear_start(const RowsInContext& all, const MemberFolds& rows);

}  // namespace ergon
