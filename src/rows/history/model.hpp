#pragma once

#include "models/conditional.hpp"
#include "rows/history/context.hpp"
#include "rows/model.hpp"

namespace ergon {

/// How a log's rows follow each other, in the units of its time column.
struct SamplingInterval {
  static constexpr std::int64_t kMostSkipped = 10;
  double usual_step = 1;
  double late_step = 1.5;    ///< A longer one has skipped rows.
  double longest_step = 10;  ///< A longer one is a gap.
  bool is_in_seconds = false;

  /// With its unit, if that is known.
  [[nodiscard]] std::string spell(double step) const;

  /// Whether each row must do without the past. A time that is NaN follows on.
  [[nodiscard]] bool restarts(double step) const { return step < 0 || step > longest_step; }
  [[nodiscard]] Tensor restarts(const Tensor& steps) const {
    return (steps < 0) | (steps > longest_step);
  }
  /// How many rows to pass as if all their cells were missing, before one that comes late.
  [[nodiscard]] std::int64_t skipped(double step) const {
    if (!(step > late_step) || restarts(step)) return 0;
    return static_cast<std::int64_t>(std::min<double>(step / usual_step - 0.5, kMostSkipped));
  }
  [[nodiscard]] Tensor skipped(const Tensor& steps) const {
    return at::where((steps > late_step) & ~restarts(steps),
                     (steps / usual_step - 0.5).clamp_max(kMostSkipped).floor(), 0.0);
  }
};

/// Rows as each view of a log sees them. The first view is the linear context's, and any second is
/// the network's.
struct Views {
  Innovations linear;
  Tensor energy;  ///< `[N]`, normalised and in the data's units.
  Calibration::Views residuals;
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

  /// The linear stage's, with the whole context.
  [[nodiscard]] Innovations innovations(const Tensor& memories, const Tensor& x) const;
  [[nodiscard]] Views views(Innovations linear) const;

  /// `averages` include each row.
  [[nodiscard]] Scores scores(const Views& seen, const Tensor& averages) const;

  struct Culprits {
    Tensor columns;
    Tensor rest;  ///< The statistics that are left without those cells.
  };
  /// The cell that adds most to the most surprising statistic, in each of some `rows`.
  [[nodiscard]] Culprits culprits(const Views& seen, const Tensor& averages,
                                  const Tensor& rows) const;
  /// NaN in the other columns.
  [[nodiscard]] Tensor as_columns(const Tensor& numbers, const Tensor& categories) const;
  /// `[1, W]`: a memory, and then averages.
  [[nodiscard]] Tensor start() const;

  [[nodiscard]] Scores judge(const Tensor& x, const Tensor& energies = {}) const override;
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override { return judge(x).energy; }
  [[nodiscard]] Tensor p_value(const Tensor& x) const override { return judge(x).p_value; }
  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override;

  [[nodiscard]] nlohmann::json own_description() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  LogContext past;
  std::shared_ptr<ConditionalEnergy> network;  ///< Null if the linear context does as well.
  SamplingInterval interval;
  bool has_own_energy = false;  ///< A user's, whose context is the numbers of the row before.

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;
};

}  // namespace ergon
