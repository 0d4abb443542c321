#pragma once

#include "core/ranks.hpp"
#include "rows/model.hpp"

namespace ergon {

/// Adds up how well a model's targets are predicted, in bounded memory.
class PredictionScores {
 public:
  static constexpr double kLevel = 0.9;

  /// With `has_curves`, it also checks the quantiles between the interval's ends. `model` must
  /// outlive it.
  PredictionScores(const RowModel& model, bool has_curves);

  /// Where a forecast must have its quantiles, unless it has none.
  [[nodiscard]] const Tensor& shares() const { return shares_; }

  /// `x` has all of the columns. A missing target is left out.
  void add(const Tensor& x, const Forecast& forecast, const Tensor& weights = {});

  /// Adds every other rank's rows. Each must have had some.
  void pool(const Ranks& ranks) const {
    for (const auto& sums : sums_) {
      if (sums.defined()) ranks.sum(sums);
    }
  }

  /// `[N, T]`: each squared error or log loss, or NaN where the target is missing.
  [[nodiscard]] Tensor losses(const Tensor& x, const Forecast& forecast) const;

  /// A target that no row had has no figures.
  [[nodiscard]] std::vector<TargetScores> result() const;

 private:
  [[nodiscard]] TargetScores number_scores(const Tensor& sums) const;
  [[nodiscard]] static TargetScores category_scores(const Tensor& sums);

  const RowModel* model_;
  Tensor shares_;
  std::vector<Tensor> sums_;  // For each target.
};

/// Such as "RMSE 4.1, MAE 3.0, 90% intervals cover 91%".
std::string scores_line(const TargetScores& scores);

}  // namespace ergon
