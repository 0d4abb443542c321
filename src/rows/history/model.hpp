#pragma once

#include "rows/model.hpp"
#include "models/conditional.hpp"
#include "rows/history/context.hpp"

namespace ergon {

/// How a log's rows follow each other, in the units of its time column.
struct Pace {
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
  Tensor energy;      ///< `[N]`, normalised and in the data's units.
  Tensor deviations;  ///< `[N, views, numbers]` that each expects of the whitened residuals.
  Tensor residuals;   ///< Standardised by them.
  Tensor jolts;       ///< `[N, views]`: the energies of those.

  /// `[N, views · 2 · numbers]`: what is averaged over time. That is the residuals, and what their
  /// squares have over 1. One row's say is capped, so that a jolt does not linger.
  [[nodiscard]] Tensor evidence() const;
  [[nodiscard]] static double cap(std::int64_t numbers);
};

/// A density of each row of a log, given the rows before it.
struct LogModel final : RowModel, torch::nn::Module {
  static constexpr std::int64_t kMostNumbers = 512;
  /// For each view: a jolt, a lasting shift, and unrest.
  static constexpr std::int64_t kStatistics = 3;

  LogModel();
  static std::shared_ptr<LogModel> rebuild(const Archive& stored);
  /// Ends training.
  void freeze();

  [[nodiscard]] Views views(Innovations linear) const;
  [[nodiscard]] static Tensor averaged(const Tensor& averages, const Tensor& evidence) {
    return averages.lerp(evidence, Tracker::kAverageRate);
  }
  /// `[N, views · kStatistics]`, from the averages that include each row.
  [[nodiscard]] Tensor statistics(const Tensor& jolts, const Tensor& averages) const;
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
  /// For `[..., numbers]` standardised residuals, whose whitened ones have these `deviations`: each
  /// number's distance from its mean given the others, and the precision there.
  [[nodiscard]] std::pair<Tensor, Tensor> given_the_others(const Tensor& residuals,
                                                           const Tensor& deviations) const;

  /// `[1, W]`: a memory, and then averages.
  [[nodiscard]] Tensor start() const;

  [[nodiscard]] Scores judge(const Tensor& x, const Tensor& energies = {}) const override;
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override { return judge(x).energy; }
  [[nodiscard]] Tensor p_value(const Tensor& x) const override { return judge(x).p_value; }
  [[nodiscard]] std::unique_ptr<Scorer> scorer() const override;

  // These throw.
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const override;
  [[nodiscard]] Tensor sample(std::int64_t count, Generator& generator) const override;
  [[nodiscard]] Tensor sample_given(const Tensor& /*given*/, std::int64_t count,
                                    Generator& generator) const override {
    return sample(count, generator);
  }
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override { return tensors_of(*this); }
  void trace(traced::Tracer& tracer) const override;

  LogContext past;
  std::shared_ptr<ConditionalEnergy> network;  ///< Null if the linear context does as well.
  Pace pace;
  Tensor shift_scales;  ///< `[views, numbers]`: how far each average strays in a healthy log.
  Tensor tails;         ///< Of the statistics.
};

}  // namespace ergon
