#pragma once

#include "models/conditional.hpp"
#include "rows/history/context.hpp"
#include "rows/history/interval.hpp"
#include "rows/model.hpp"
#include "rows/paging/pager.hpp"

namespace ergon {

/// Rows as each view of a log sees them. The first view is the linear context's, and any second is
/// the network's.
struct Views {
  Innovations linear;
  Tensor energy;  ///< `[N]`, normalised and in the data's units.
  Calibration::Views residuals;
};

/// All that a model finds in some ticks.
struct Pass {
  LogRows rows;
  Views views;
  Tensor averages;  ///< Of the statistics' evidence, up to each tick.
  Scores scores;
  Symptoms::Evidence evidence = {};
  Pager::Urgencies urgencies = {};
};

/// A density of each row of a log, given the rows before it.
struct LogModel final : RowModel {
  static constexpr std::int64_t kMostNumbers = 512;

  LogModel() { scores_unseen_levels = true; }

  static std::shared_ptr<LogModel> rebuild(const Archive& stored);

  [[nodiscard]] std::string_view purpose() const override {
    return "judges each row of a log by the rows before it";
  }
  [[nodiscard]] std::optional<double> usual_step() const override { return interval.usual_step; }
  [[nodiscard]] bool needs_weekday() const override { return past.calendar.spans_days(); }

  /// The linear stage's, with the whole context.
  [[nodiscard]] Innovations innovations(const LogRows& rows) const;
  [[nodiscard]] Views views(Innovations linear) const;
  [[nodiscard]] Tensor averages(const Ticks& ticks, const Calibration::Views& views,
                                Scan& scan) const;
  /// Every stage but the pager's.
  [[nodiscard]] Pass weigh(const Ticks& ticks, Scan& scan) const;
  /// Every stage but the episodes', which depend on a rate.
  [[nodiscard]] Pass pass(const Ticks& ticks, Scan& scan) const;

  struct Culprits {
    /// `[rows, symptoms]`: the column and the `Trouble` of each. The last symptom's is the cell
    /// that adds most to the most surprising statistic.
    Tensor columns;
    Tensor troubles;
    Tensor leading;  ///< `[rows, 1]`: the symptom that opens a row's episode, or else gives its
                     ///< anomaly.
    Tensor rest;     ///< The statistics that are left without that one's cell.
  };
  /// `episodes` are the pager's, of all ticks.
  [[nodiscard]] Culprits culprits(const Pass& pass, const Tensor& episodes,
                                  const Tensor& rows) const;
  /// NaN in the other columns.
  [[nodiscard]] Tensor as_columns(const Tensor& numbers, const Tensor& categories) const;

  [[nodiscard]] Scores judge(const Tensor& x, const Tensor& energies = {}) const override;
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override { return judge(x).energy; }
  [[nodiscard]] Tensor p_value(const Tensor& x) const override { return judge(x).p_value; }
  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override;

  [[nodiscard]] nlohmann::json own_description() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  LogContext past;
  std::shared_ptr<ConditionalEnergy> network;  ///< Null if the linear context does as well.
  Pager pager;
  SamplingInterval interval;
  bool has_own_energy = false;  ///< A user's, whose context is the numbers of the row before.

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;
};

}  // namespace ergon
