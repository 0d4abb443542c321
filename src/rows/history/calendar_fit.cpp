#include <numbers>

#include "rows/history/context_fit.hpp"
#include "rows/history/periods.hpp"
#include "rows/history/running.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostSlices = 2016;  // A week of five minutes.
constexpr std::int64_t kTableCells = 1 << 16;
constexpr std::int64_t kFewestSlicesAllowed = 96;
constexpr std::int64_t kSparsest = 8;  // Slices of all periods, for each row.
constexpr std::int64_t kFolds = 4;
constexpr double kDay = 86400;
constexpr double kSamePeriod = 0.03;

// In standard errors: what a stretch of a table must have to count at all, and a lone slice.
constexpr double kClearStretch = 1.5;
constexpr double kClearSlice = 2.5;
constexpr std::int64_t kFineSlices = 24;  // With fewer, none is a lone one or has neighbours.
constexpr double kEdge = 5;               // In mean jumps.
constexpr double kClearSpread = 1.5;      // Times the usual one.

constexpr double kPower = 1.5;  // Of the errors. With squares, one fault would decide.
constexpr double kLeastGain = 0.05;
constexpr double kManyPeriods = 12;
constexpr std::int64_t kStepsInPeriod = 16;
constexpr double kLeastSpreadGain = 0.01;  // In nats a row.
constexpr double kClearSlip = 25;          // In variances.

/// A log's ticks, laid out by period and slice.
class Folded {
 public:
  Folded(const OrderedLog& log, double period, std::int64_t numbers) {
    const auto times = log.ticks.x.select(1, 0);
    const double steps = std::round(period / log.mean_step);
    rows = std::llround(steps);
    const auto most = std::clamp(kTableCells / numbers, kFewestSlicesAllowed, kMostSlices);
    slices = std::llround(steps / std::ceil(std::max(1.0, steps) / static_cast<double>(most)));
    if (slices < 2) return;
    // Rows fall in the middle of their slices, so that a clock's jitter does not move them.
    const double width = period / static_cast<double>(slices);
    const double step = std::min(width, log.mean_step);
    const auto angles = 2 * std::numbers::pi * times.remainder(step) / step;
    origin =
        step *
        (scalar(at::atan2(angles.sin().sum(), angles.cos().sum())) / (2 * std::numbers::pi) - 0.5);
    const auto all = ((times - origin) * slices / period).floor();
    const auto turns = (all / slices).floor();
    const auto span = turns.max() - turns.min() + 1;
    const auto [keys, key_of] =
        at::_unique(at::tensor(log.series) * span + turns - turns.min(), true, true);
    if (keys.numel() < 2 || keys.numel() * slices > kSparsest * times.numel()) return;
    folds = std::min(kFolds, span.item<std::int64_t>());
    fold_of = (keys.remainder(span) + turns.min()).remainder(folds);
    places_ = key_of * slices + all.remainder(slices).to(at::kLong);
    lines = all.remainder(slices * folds).to(at::kLong);
    const auto counts = (~grid(times.unsqueeze(1), "mean").isnan()).sum(0);
    periods = folds < 2 ? 0 : scalar(counts.masked_select(counts > 0).median());
  }

  /// `[periods, slices, numbers]`, with NaN where there is no value.
  [[nodiscard]] Tensor grid(const Tensor& values, std::string_view reduction) const {
    const auto size = fold_of.numel() * slices;
    // A missing value goes to a place past the end.
    const auto places = places_.unsqueeze(1).expand_as(values).masked_fill(values.isnan(), size);
    return values.new_full({size + 1, values.size(1)}, NAN)
        .scatter_reduce_(0, places, values, reduction, /*include_self=*/false)
        .slice(0, 0, size)
        .unflatten(0, {-1, slices});
  }
  [[nodiscard]] Tensor at_ticks(const Tensor& grid) const {
    return grid.flatten(0, 1).index_select(0, places_);
  }

  /// `[1 + folds, slices, numbers]`: a `summary` of all periods, and then of all but each fold's.
  [[nodiscard]] Tensor tables(const Tensor& grid, const auto& summary) const {
    std::vector all{summary(grid)};
    for (std::int64_t fold = 0; fold < folds; ++fold)
      all.push_back(summary(grid.index({fold_of != fold})));
    return at::stack(all);
  }
  [[nodiscard]] Tensor held_out(const Tensor& tables) const {
    return tables.slice(0, 1).flatten(0, 1).index_select(0, lines);
  }

  std::int64_t rows = 0;  ///< In a period.
  std::int64_t slices = 0;
  std::int64_t folds = 0;
  double origin = 0;
  double periods = 0;  ///< That have a row in the usual slice.
  Tensor fold_of;
  Tensor lines;

 private:
  Tensor places_;
};

Tensor medians(const Tensor& grid) { return grid.nanquantile(0.5, 0); }
Tensor loss(const Tensor& errors) { return errors.abs().pow(kPower).nanmean(0); }

/// From coarse to fine, each part shrunk by how much the periods disagree on it.
Tensor mean_tables(const Folded& folded, Tensor rest) {
  auto tables = rest.new_zeros({1 + folded.folds, rest.size(1), rest.size(2)});
  for (const std::int64_t parts : {12L, 48L, folded.slices}) {
    const auto width = (folded.slices / parts) | 1;
    if (width == 1 && parts != folded.slices) continue;
    const auto smooth =
        width == 1 ? rest : running_medians(rest.flatten(0, 1), width).view(rest.sizes());
    const auto found = folded.tables(smooth, medians);
    const auto counts = (~smooth.isnan()).sum(0).type_as(rest);
    const auto scatter = 1.5 * (smooth - found[0]).abs().nanquantile(0.6, 0) / (counts - 1).sqrt();
    const auto errors = scatter.maximum(medians(scatter)) *
                        (width == 1 && folded.slices >= kFineSlices ? kClearSlice : kClearStretch);
    const auto weights = (1 - (errors / found[0]).square()).relu().nan_to_num(0);
    // A fold's part is what its own coarser parts have left.
    tables = tables + (weights * (found - (tables - tables[0]))).nan_to_num(0);
    rest = rest - (weights * found[0]).nan_to_num(0);
  }
  return tables;
}

/// Zeros for a number whose held-out periods they do not help to predict.
Tensor fit_means(const Folded& folded, const Tensor& z) {
  const auto grid = folded.grid(z, "mean");
  auto tables = grid.new_zeros({1, 1, 1});
  Tensor level;
  // Beside a gap, the first level has some of the cycle in it.
  for (int pass = 0; pass < 2; ++pass) {
    level = running_means((grid - tables[0]).flatten(0, 1), folded.slices).view(grid.sizes());
    tables = mean_tables(folded, grid - level);
  }
  const auto before = z - folded.at_ticks(level);
  const auto after = before - folded.held_out(tables);
  // With few periods, chance agreements are chosen for the table and then pass this test too.
  const double least = kLeastGain + 1 / (folded.periods * folded.periods);
  auto helps = loss(after) < (1 - least) * loss(before - before.nanmean(0));
  // A random walk's periods often look alike, but its steps do not.
  const auto steps =
      [lag = std::max<std::int64_t>(1, folded.rows / kStepsInPeriod)](const Tensor& values) {
        return loss(values.slice(0, lag) - values.slice(0, 0, -lag));
      };
  if (folded.periods < kManyPeriods) helps &= steps(after) < (1 - least) * steps(before);
  return tables * helps;
}

/// A slice is restless if it or a neighbour has been so in several periods, which covers a job that
/// starts a little early or late. Where the `means` jump, once is enough: no job is always alike.
Tensor fit_spreads(const Folded& folded, const Tensor& jumps, const Tensor& means) {
  auto grid = folded.grid(jumps, "amax").nan_to_num(0);
  if (folded.slices >= kFineSlices) grid = grid.maximum(grid.roll(1, 1)).maximum(grid.roll(-1, 1));
  const auto mean_jump = jumps.nanmean(0);
  const auto over_usual = [&](const Tensor& high) {
    return (high / medians(high.masked_fill(high == 0, NAN)).maximum(mean_jump)).nan_to_num(1);
  };
  const auto is_edge =
      ((means - means.roll(1, 0)).abs() > kEdge * mean_jump) & (folded.slices >= kFineSlices);
  auto edges = folded.tables(
      grid, [&](const Tensor& some) { return (over_usual(some.amax(0)) * is_edge).clamp_min(1); });
  if (folded.periods < 3) return edges;
  const auto tables = folded.tables(grid, [&](const Tensor& some) {
    const auto rank = std::min(some.size(0), std::max<std::int64_t>(2, some.size(0) / 4));
    return (over_usual(std::get<0>(some.kthvalue(some.size(0) + 1 - rank, 0))) / kClearSpread)
        .clamp_min(1);
  });
  const auto own = folded.held_out(tables);
  const auto gains = (loss(jumps) / loss(jumps / own)).log() / kPower - own.log().mean(0);
  return at::where(gains > kLeastSpreadGain, tables.maximum(edges), edges);
}

void append(Calendar& calendar, const Folded& folded, double period, const Tensor& means,
            const Tensor& spreads) {
  const auto cycle = at::tensor({period, folded.origin, static_cast<double>(folded.slices),
                                 static_cast<double>(calendar.means.size(0)),
                                 static_cast<double>(means.size(0) * means.size(1))});
  // Only the last cycle can be tracked.
  const auto place = calendar.cycles.size(0) - (calendar.lead.numel() > 0 ? 1 : 0);
  calendar.cycles = at::cat(
      {calendar.cycles.slice(0, 0, place), cycle.unsqueeze(0), calendar.cycles.slice(0, place)});
  calendar.means = at::cat({calendar.means, means.flatten(0, 1)});
  calendar.spreads = at::cat({calendar.spreads, spreads.flatten(0, 1)});
}

}  // namespace

FittedCalendar fit_calendar(const OrderedLog& log, const Tensor& z) {
  FittedCalendar fitted;
  auto rest = z;
  auto spreads = at::ones_like(z);
  const auto jumps_in = [&](const Tensor& values) {
    return (values - values.roll(1, 0)).abs().masked_fill(log.ticks.restarts > 0, NAN);
  };
  const auto add = [&](double period, bool is_tracked) {
    const Folded folded(log, period, z.size(1));
    if (folded.periods < 2) return;
    const auto means = fit_means(folded, rest);
    const auto heights = means[0].abs().amax(0);
    // A restless minute of each hour may be only the edge of a daily pattern.
    if ((is_tracked || period < kDay) && scalar(heights.max()) == 0) return;
    rest = rest - folded.held_out(means);
    const auto own = fit_spreads(folded, jumps_in(rest) / spreads, means[0]);
    const auto follows = (heights > 0) | (own[0] > 1).any(0);
    if (!follows.any().item<bool>()) return;
    spreads = spreads * folded.held_out(own);
    append(fitted.whole, folded, period, means.slice(0, 0, 1), own.slice(0, 0, 1));
    append(fitted.held_out, folded, period, means.slice(0, 1), own.slice(0, 1));
    fitted.followers.emplace_back(period, follows);
    if (!is_tracked) return;
    const auto variances = ((rest - rest.nanmean(0)) / spreads).square().nanmean(0) + 1e-6;
    const auto lead = (means[0].square().mean(0) / variances).nan_to_num(0).argmax();
    for (auto* calendar : {&fitted.whole, &fitted.held_out}) {
      calendar->lead = at::stack({lead.to(at::kDouble), kClearSlip * variances[lead]});
      calendar->doubts = (heights / (jumps_in(rest).nanmean(0) + 1e-3)).nan_to_num(0);
    }
  };
  const auto periods = clock_periods(log);
  // A cycle of a machine's own goes first. A few days or weeks might nearly be multiples of it. One
  // of whole days goes last, since a daily job that varies may by chance repeat best after several.
  const auto own = find_period(log, z);
  const auto is_on_clock = [&](double period) {
    if (period != kDay) return std::abs(*own / period - 1) < kSamePeriod;
    return std::abs(std::remainder(kDay, *own)) < 1 ||
           (*own > kDay / 2 && std::abs(std::remainder(*own, kDay)) < kSamePeriod * kDay);
  };
  if (own && std::ranges::none_of(periods, is_on_clock)) add(*own, /*is_tracked=*/true);
  if (periods.empty()) return fitted;
  for (const double period : periods) add(period, /*is_tracked=*/false);
  if (fitted.whole.lead.numel() > 0) return fitted;
  if (const auto left = find_period(log, rest / spreads)) add(*left, /*is_tracked=*/true);
  return fitted;
}

Tensor unseasoned(const OrderedLog& log, const Tensor& x, const Tensor& numbers) {
  const auto values = x.index_select(1, numbers);
  const auto units = (values - values.nanmean(0)).abs().nanmean(0).nan_to_num(0, 0) + 1e-300;
  const auto z = (values - values.nanmean(0)) / units;
  auto scan = log.scan();
  const auto season = fit_calendar(log, z).held_out.season(log.ticks, z, scan);
  const auto rest = values - units * season.offsets;
  return x.index_copy(1, numbers,
                      rest.lerp(running_medians(rest, kSpikeWindow), 1 - 1 / season.spreads));
}

}  // namespace ergon
