#pragma once

#include "core/deadline.hpp"
#include "ergon/train.hpp"
#include "table/context_training.hpp"
#include "table/predictor.hpp"

namespace ergon {

/// For options with `targets`.
TrainResult train_predictor(const Tensor& rows, const TrainOptions& options);

/// Training rows in random order, of which the first validate. Those are a run for each member, and
/// member m learns from all rows but runs m and m + 1. So every row is learnt from, and each
/// validation row is new to two members, whose mean stands in for the whole model.
struct DealtRows {
  static constexpr std::int64_t kMembers = 6;

  Tensor x;
  std::int64_t run = 0;       ///< Its length.
  std::int64_t distinct = 0;  ///< The rows, less any copies.

  [[nodiscard]] Tensor validation() const { return x.slice(0, 0, kMembers * run); }
  /// `[validation rows, kMembers]`
  [[nodiscard]] Tensor log_shares() const;
  /// `[kMembers, count]` indices of rows that each may learn from.
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;
};

/// Those rows as the network sees them, in float32 on a device.
class PredictorBatches {
 public:
  /// The model needs only its maps.
  PredictorBatches(const Predictor& model, const DealtRows& rows, at::Device device,
                   Generator& generator);

  /// The rows at `[runs, count]` indices. The first few of each run have some inputs hidden, so
  /// that the network learns what to expect when those are missing.
  [[nodiscard]] RowsInContext at(const Tensor& chosen, Generator& generator) const;

  [[nodiscard]] Tensor points() const { return z_.slice(0, 0, contexts_.size(0)); }
  /// With the rows to watch, and no way to draw.
  [[nodiscard]] const ConditionalObjective::Plan& watched() const { return watched_; }

 private:
  Tensor contexts_;
  Tensor z_;        // The rows, and then again at other places within their steps.
  Tensor readers_;  // `[columns, features]`: what hiding each column blanks.
  Tensor blanks_;
  ConditionalObjective::Plan watched_;
};

/// Of independent values, less any NaN.
Estimate mean_with_error(const Tensor& all);

/// Ridge or logistic regression, for each half of the validation rows from the other rows. Without
/// `uses_inputs`, it is the mean or the levels' shares.
Forecast linear_forecast(const Predictor& model, const DealtRows& rows, bool uses_inputs);

/// Fills in the summary's predictions and checks.
void check_predictor(Predictor& model, const DealtRows& rows, const Deadline& deadline);

}  // namespace ergon
