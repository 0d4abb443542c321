#pragma once

#include "rows/history/model.hpp"

namespace ergon {

/// Keeps a state for each series of a log.
class LogScorer final : public Scorer {
 public:
  /// `model` must outlive this.
  explicit LogScorer(const LogModel& model);

  Scores score(const Tensor& x, std::span<const std::int64_t> series) override;
  [[nodiscard]] Blame blame(const Tensor& rows) const override;
  [[nodiscard]] Tensor departures(const Tensor& rows) const override;
  [[nodiscard]] Tensor restarts() const override { return restarts_; }
  [[nodiscard]] nlohmann::json memory() const override;
  void recall(const nlohmann::json& memory) override;
  [[nodiscard]] Notices notices() const override;
  [[nodiscard]] std::string fault() const override;

  /// Shaped like those rows of the latest block: what their past and their other cells lead the
  /// model to expect. For a number that has shifted, that is where it sat before.
  [[nodiscard]] Imputation expectations(const Tensor& rows) const;

 private:
  struct Series {
    Tensor state;
    double time = NAN;
  };

  /// How the rows' times have followed each other.
  struct Counts {
    std::int64_t steps = 0;
    std::int64_t gaps = 0;
    std::int64_t backward = 0;
    std::int64_t repeated = 0;
    std::int64_t short_steps = 0;
    std::int64_t untimed = 0;
  };

  /// Notes a row's time, and gives the step from the one before.
  double step_to(Series& series, double time);

  const LogModel* model_;
  Tensor start_;
  std::function<Tensor(const Tensor&, const Tensor&)> remember_;
  std::vector<Series> series_;
  Counts counts_;
  bool has_series_ = false;

  // Of the latest block.
  Tensor restarts_;
  Tensor places_;  // Of its rows among the following, which have any skipped rows too.
  Tensor x_;
  Tensor memories_;
  Views views_;
  Tensor averages_;
};

}  // namespace ergon
