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
  void page_at(const std::vector<double>& rates) override { rates_ = rates; }
  [[nodiscard]] Paging paging(std::size_t rate) const override;
  void forget(std::int64_t series) override;
  [[nodiscard]] nlohmann::json memory() const override;
  void recall(const nlohmann::json& memory) override;
  [[nodiscard]] Notices notices() const override;
  [[nodiscard]] std::string fault() const override;
  [[nodiscard]] bool has_gone_back() const override { return has_gone_back_; }

  /// Shaped like those rows of the latest block: what their past and their other cells lead the
  /// model to expect. For a number that has shifted, that is where it sat before.
  [[nodiscard]] Imputation expectations(const Tensor& rows) const;

  /// For each row of the latest block, whether it has no past to be judged by.
  [[nodiscard]] Tensor restarts() const { return pass_.evidence.restarts.take(places_) > 0; }
  /// `[1, W]`: what a series starts with.
  [[nodiscard]] Tensor start();

 private:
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
  double step_to(double& latest, double time);
  void run(const Ticks& ticks, std::vector<std::int64_t> series);

  const LogModel* model_;
  std::vector<double> rates_;
  SeriesScan scan_;
  std::vector<double> times_;  // Each series' latest.
  Counts counts_;
  bool has_series_ = false;
  bool has_gone_back_ = false;

  // Of the latest block.
  Tensor places_;  // Of its rows among its ticks.
  Tensor x_;
  Pass pass_;
  std::vector<Tensor> episodes_;  // At each rate.
};

}  // namespace ergon
