#pragma once

#include "rows/history/calendar.hpp"
#include "rows/history/totals.hpp"
#include "scoring/statistics.hpp"

namespace ergon {

// The context stage of a model of a log: what it remembers of the rows so far, and what that leads
// it to expect. All of it is float64, and can be traced for one row.

/// A log's numbers are only scaled and perhaps warped, since they may drift past any bounds. Each
/// level of each category has a slot, and so has a level that training did not see.
struct LogColumns {
  static constexpr double kFurthest = 1e6;  ///< In deviations.

  Tensor numbers;  ///< Their places in a row.
  Tensor centres;
  Tensor widths;
  Tensor warped;
  Tensor means;
  Tensor scales;
  Tensor categories;  ///< Likewise. A number that is only ever 0 or 1 is among them.
  Tensor level_counts;
  Tensor first_slots;

  /// `[N, numbers + categories]`: standardised numbers z, and then slots. NaN stays NaN.
  [[nodiscard]] Tensor encode(const Tensor& x) const;
  /// `[N, numbers]` logs of dx / dz.
  [[nodiscard]] Tensor log_stretches(const Tensor& x) const;
  [[nodiscard]] Tensor decode(const Tensor& z) const;

  /// Of the numbers, and then of the categories.
  [[nodiscard]] Tensor places() const { return at::cat({numbers, categories}); }
  /// The numbers' values, and then `value` for each category.
  [[nodiscard]] Tensor padded(const Tensor& values, double value = 0) const {
    return at::constant_pad_nd(values, {0, categories.numel()}, value);
  }
};

/// The parts of `[N, W]` memories.
struct Memory {
  static constexpr double kNeverSeen = 1e6;
  static constexpr std::int64_t kParts = 7;  ///< For each number.

  Memory(const Tensor& memories, std::int64_t numbers);

  Tensor level;    ///< Where each number is thought to sit.
  Tensor average;  ///< Of its last ten values or so.
  Tensor count;
  Tensor last;  ///< The two values that were seen last.
  Tensor earlier;
  Tensor last_age;  ///< How many rows had passed since `last`, one row ago and two.
  Tensor earlier_age;
  Tensor slots;  ///< −1 before the first.

  /// Those of encoded rows, or the last where one is missing.
  [[nodiscard]] Tensor slots_after(const Tensor& cells) const;
};

/// Follows each number's slow drift. A level nearly stands still while the average is further from
/// it than drift explains, so a shift stays in view, and the larger the longer.
struct LevelFilter {
  /// The slowest starts at the training mean, and the others at a log's first values. The last is
  /// for a number that wanders: its level just follows.
  static constexpr std::array kRates{0.005, 0.01, 0.02, 0.05, 0.3};
  static constexpr double kSettling = 0.3;  ///< A level may stand still once count · rate is this.

  static constexpr double kWild = 20;  ///< In deviations. A value further off is not remembered.

  Tensor rates;
  Tensor limits;
  /// 1 if the level came back to the same values in training. If not, a network could only tell
  /// the time by it.
  Tensor recurs = {};
  /// `[1 + slots, numbers]`: what no slot, and each, adds to z. A memory has z without that.
  Tensor mode_offsets = {};

  [[nodiscard]] Tensor is_anchored() const { return rates <= kRates.front(); }
  [[nodiscard]] Tensor wanders() const { return rates >= kRates.back(); }

  /// `[N, numbers]`: what the levels of encoded rows add to z, or the last ones if they are
  /// missing.
  [[nodiscard]] Tensor offsets(const Memory& memory, const Tensor& cells) const;
  [[nodiscard]] Tensor start(std::int64_t categories) const;
  /// From memories and encoded rows to the next memories.
  [[nodiscard]] Tensor after(const Tensor& memories, const Tensor& cells) const;
  /// The memory before each tick.
  [[nodiscard]] Tensor memories(const Ticks& ticks, const Tensor& cells, Scan& scan) const;
};

/// Where each number's z can be. A level that starts at a log's first values, or just follows them,
/// would take any fault for normal. So it is held to the range of training, which widens as a log
/// runs, for as much drift as there has been time for.
struct Envelope {
  static constexpr double kGrowth = 2;    ///< In spans, over the length of the training log.
  static constexpr double kWidest = 3;    ///< In spans.
  static constexpr double kRestless = 4;  ///< Deviations of the noise that a season adds.

  Tensor floors;
  Tensor ceilings;
  Tensor spans;            ///< Of the training values.
  Tensor training_length;  ///< `[1]`, in rows.

  /// `[N, numbers]`: how far it has widened. A number that wanders does so as a random walk.
  [[nodiscard]] Tensor margins(const Memory& memory, const Tensor& wanders) const;
};

/// How rows differ from what their past predicts. Each is `[N, numbers]` unless it says.
struct Innovations {
  Tensor contexts;    ///< `[N, C]`, for a network.
  Tensor prediction;  ///< Of z.
  Tensor widening;    ///< Above 1 where the past is only partly known.
  Tensor residuals;   ///< Over the widening. A missing one is what the others suggest.
  Tensor whitened;
  Tensor is_missing;
  Tensor beyond;        ///< How far z is outside the envelope.
  Tensor switch_costs;  ///< `[N, categories]`: −log of each level's chance after the one before.
  Tensor offsets;       ///< `[N]`: what an energy of `whitened` gains in the data's units.
  Tensor is_plain;      ///< `[N]`: whether the row and the two before it have all their numbers.
};

/// Numbers are Gaussian about a linear function of the past and of the row's levels, and each
/// category is a Markov chain.
struct Regression {
  static constexpr double kLargestContext = 6;

  Tensor spreads;  ///< Of each number about its level.
  Tensor coefficients;
  Tensor noises;  ///< The residuals' deviations.
  Tensor whitening;
  Tensor log_determinant;
  Tensor switch_costs;  ///< `[1 + slots, slots]`, from no slot and from each.

  /// The lags' distances from the level, this row's slots and the last's as indicators, and a 1.
  [[nodiscard]] Tensor features(const Memory& memory, const Tensor& cells) const;
  /// From the level. A wild lag in one number must not throw the others off.
  [[nodiscard]] Tensor predict(const Tensor& features) const;
  /// How much of an error in a number's own lags carries into its prediction, squared.
  [[nodiscard]] Tensor carries() const;
};

/// Ticks, with all that a context knows before each.
struct LogRows {
  Tensor x;      ///< With gains in place of totals.
  Tensor spans;  ///< Of those gains.
  Tensor cells;  ///< Encoded, and less the season's offsets.
  Calendar::Season season;
  Tensor paces;
  Tensor memories;

  [[nodiscard]] LogRows select(const Tensor& rows) const;
};

struct LogContext {
  /// In variances of a column: how little is known of a log's first values.
  static constexpr double kAnchoredStart = 4;
  static constexpr double kDriftingStart = 25;

  Totals totals;
  LogColumns columns;
  Calendar calendar;
  /// The share of each number's noise that grows with the time since the row before.
  Tensor diffusion;
  LevelFilter filter;
  Envelope envelope;
  Regression regression;

  [[nodiscard]] std::int64_t numbers() const { return columns.numbers.numel(); }
  /// `gains` are those of its totals.
  [[nodiscard]] LogRows follow(const Ticks& ticks, const Totals::Gains& gains, Scan& scan) const;
  /// `[N, numbers]`: what the season and the pace multiply the noise by.
  [[nodiscard]] Tensor widths(const LogRows& rows) const {
    return rows.season.spreads * (1 + diffusion * (rows.paces - 1)).sqrt();
  }
  /// `[N, numbers]`: what the season and the modes add to z.
  [[nodiscard]] Tensor offsets(const LogRows& rows) const {
    return rows.season.offsets + filter.offsets(Memory(rows.memories, numbers()), rows.cells);
  }
  [[nodiscard]] Innovations innovations(const LogRows& rows) const;

  [[nodiscard]] NamedTensors tensors() const {
    NamedTensors all;
    each_tensor(*this, [&](const char* name, const Tensor& tensor) { all[name] = tensor; });
    return all;
  }

  /// Each tensor by name.
  static void each_tensor(auto& self, const auto& visit) {
    visit("totals.places", self.totals.places);
    visit("totals.steps", self.totals.steps);
    visit("totals.is_timed", self.totals.is_timed);
    visit("totals.restarts", self.totals.restarts);
    visit("calendar.cycles", self.calendar.cycles);
    visit("calendar.means", self.calendar.means);
    visit("calendar.spreads", self.calendar.spreads);
    visit("calendar.lead", self.calendar.lead);
    visit("calendar.doubts", self.calendar.doubts);
    visit("diffusion", self.diffusion);
    visit("numbers", self.columns.numbers);
    visit("centres", self.columns.centres);
    visit("widths", self.columns.widths);
    visit("warped", self.columns.warped);
    visit("means", self.columns.means);
    visit("scales", self.columns.scales);
    visit("categories", self.columns.categories);
    visit("slot_levels", self.columns.level_counts);
    visit("first_slots", self.columns.first_slots);
    visit("mode_offsets", self.filter.mode_offsets);
    visit("rates", self.filter.rates);
    visit("limits", self.filter.limits);
    visit("recurs", self.filter.recurs);
    visit("floors", self.envelope.floors);
    visit("ceilings", self.envelope.ceilings);
    visit("spans", self.envelope.spans);
    visit("training_length", self.envelope.training_length);
    visit("spreads", self.regression.spreads);
    visit("coefficients", self.regression.coefficients);
    visit("noises", self.regression.noises);
    visit("whitening", self.regression.whitening);
    visit("switch_costs", self.regression.switch_costs);
    visit("log_determinant", self.regression.log_determinant);
  }
};

}  // namespace ergon
