#include "rows/paging/fit.hpp"

#include "rows/history/running.hpp"

namespace ergon {
namespace {

constexpr double kIdleShare = 0.2;
// A number's span is that of its means over this many rows.
constexpr std::int64_t kSlowRows = 40;
constexpr double kFinest = 1e-6;        // Of that.
constexpr double kShiftForJump = 0.25;  // About as in white noise.
constexpr double kSwing = 0.9;          // A quantile.
constexpr double kForRepeats = 2;
// In spans, over the root of the rows. The second is for each factor of ten short of a week.
constexpr double kDrifting = 20;
constexpr double kUnseenDrift = 7;
constexpr double kSpellShare = 0.2;   // Of a log, in which a symptom counts as high.
constexpr double kLeastSurprise = 4;  // A few thousand rows say little of rarer ones.
// In a long log, a height is usual if it comes about this often.
constexpr double kUsualWeeks = 4;
constexpr double kUsualRows = 2000;
constexpr double kHalfLifeWeeks = 13;
constexpr double kWeekOfNoClock = 10000;  // In rows, as of one a minute.
constexpr double kShortestHalfLife = 50;
constexpr std::int64_t kBlockCells = 1 << 20;

Tensor idle_values(const Tensor& values) {
  const auto commonest = std::get<0>(values.nan_to_num(INFINITY, INFINITY).mode(0));
  return at::where((values == commonest).sum(0) > kIdleShare * (~values.isnan()).sum(0), commonest,
                   NAN);
}

/// `[pieces, symptoms]`: the highest in each stretch of ticks that is as long as a quiet spell.
Tensor heights(const OrderedLog& log, const Symptoms& symptoms, const Tensor& evidence) {
  SeriesScan scan;
  std::vector<Tensor> found;
  const auto size = Paging::kQuiet * (1 + kBlockCells / Paging::kQuiet / symptoms.count());
  for (std::int64_t first = 0; first < evidence.size(0); first += size) {
    const auto some = [&](const Tensor& values) { return values.slice(0, first, first + size); };
    const auto series = std::span(log.series).subspan(first, some(evidence).size(0));
    scan.begin({series.begin(), series.end()});
    const Ticks ticks{
        .x = {}, .paces = {}, .restarts = {}, .is_skipped = some(log.ticks.is_skipped)};
    const auto values = scan(Stage::of(symptoms, /*watches=*/true), ticks, some(evidence))
                            .slice(1, 0, symptoms.count());
    for (const auto& piece : values.masked_fill(ticks.is_skipped > 0, 0).split(Paging::kQuiet))
      found.push_back(piece.amax(0));
  }
  return at::stack(found);
}

/// The two highest spells of one symptom, and the one at `rank`.
Tensor highest_spells(const Tensor& heights, std::int64_t rank) {
  const double usual = scalar(heights.quantile(1 - kSpellShare));
  std::vector<double> spells(rank, usual);
  for (bool was_high = false; const double height : to_vector(heights)) {
    if (!std::exchange(was_high, height > usual) && was_high) spells.push_back(height);
    if (was_high) spells.back() = std::max(spells.back(), height);
  }
  std::ranges::sort(spells, std::greater());
  return at::tensor({spells[0], spells[1], spells[rank - 1]});
}

/// How long a log is.
struct Extent {
  double rows = 0;
  double week = 0;  ///< In rows.
};

/// With no peaks yet.
Symptoms describe(const LogContext& past, const Symptoms::Evidence& evidence,
                  const Tensor& middles) {
  const auto& filter = past.filter;
  const auto cyclic =
      past.calendar.empty() ? at::zeros_like(filter.wanders()) : (past.calendar.means != 0).any(0);
  Symptoms symptoms{
      .centres = evidence.values.nanquantile(0.5, 0).nan_to_num(0),
      .bases = at::where(past.columns.padded(filter.is_anchored()), middles.nanmean(0), NAN),
      // A number with a cycle is expected back on it.
      .wanders = past.columns.padded(filter.wanders() & ~cyclic).to(at::kDouble),
      .cyclic = past.columns.padded(cyclic).to(at::kDouble),
      .idles = idle_values(evidence.values),
      .peaks = {},
      .bars = {}};
  symptoms.peaks = symptoms.bars = at::full({symptoms.count()}, Symptoms::kNever, at::kDouble);
  return symptoms;
}

// Each of these changes `kinds`: the peaks of the numbers, as `[kKept, kKinds, numbers]`.

/// A log may have been too short or too coarse to show what is ordinary.
void raise_to_floors(const Tensor& kinds, const LevelFilter& filter, const Extent& extent,
                     const Tensor& middles, const Tensor& bases, const Tensor& steps) {
  // A change by one step of rounding is never news.
  const auto slow = running_means(middles, kSlowRows);
  const auto spans = slow.nanquantile(0.99, 0) - slow.nanquantile(0.01, 0);
  kinds.slice(1, 0, 2 * Symptoms::kTwoSided).clamp_min_(steps + kFinest * spans + 1e-100);
  // A log of minutes shows little of how far a number may drift in a week.
  const double unseen = kUnseenDrift * std::max(0.0, std::log10(extent.week / extent.rows));
  const auto drifts = (unseen + kDrifting * (~filter.is_anchored()).to(at::kDouble) +
                       2 * unseen * filter.wanders()) *
                      spans / std::sqrt(extent.rows);
  // The median of a coarse sensor's readings hardly moves, though a slight change would move it.
  const auto jumps = kinds[-1][Symptoms::kJumpUp].minimum(kinds[-1][Symptoms::kJumpDown]);
  // A number that swings slowly has too few spells for the third to be a high one.
  const auto swings =
      (running_means(middles, Paging::kQuiet) - bases).abs().nanquantile(kSwing, 0).nan_to_num(0);
  for (const auto kind : {Symptoms::kShiftUp, Symptoms::kShiftDown})
    kinds.select(1, kind).clamp_min_(drifts.maximum(kShiftForJump * jumps).maximum(swings));
}

/// The runs of a number that often repeats have a long tail, and one that mostly rests is never
/// frozen.
void allow_for_repeats(const Tensor& kinds, const Tensor& values, const Tensor& idles) {
  const auto seen = (~values.isnan()).sum(0);
  kinds.select(1, Symptoms::kFrozen)
      .mul_(1 + kForRepeats * ((values.diff(1, 0) == 0).sum(0) / seen.to(at::kDouble)).square())
      .masked_fill_(2 * (values == idles).sum(0) > seen, Symptoms::kNever);
}

/// A number that drifts is held to its range by the model, which allows for the time.
void allow_for_drift(const Tensor& kinds, const LevelFilter& filter, const Tensor& wanders) {
  for (const auto kind : {Symptoms::kHigh, Symptoms::kLow})
    kinds.select(1, kind).masked_fill_(~filter.is_anchored(), Symptoms::kNever);
  kinds.select(1, Symptoms::kLasting).masked_fill_(wanders > 0, Symptoms::kNever);
}

}  // namespace

Pager fit_pager(const OrderedLog& log, const LogContext& past, const Symptoms::Evidence& evidence,
                const Tensor& steps) {
  const Extent extent{.rows = scalar((1 - log.ticks.is_skipped).sum()),
                      .week = log.interval.is_in_seconds ? SamplingInterval::kWeek / log.mean_step
                                                         : kWeekOfNoClock};
  const auto middles = running_medians(evidence.deviations, 3);
  const auto symptoms = describe(past, evidence, middles);

  const auto rank = std::max<std::int64_t>(
      Peaks::kKept, std::llround(extent.rows / std::max(kUsualWeeks * extent.week, kUsualRows)));
  auto each = heights(log, symptoms, evidence.joined()).unbind(1);
  for (auto& own : each) own = highest_spells(own, rank);
  const auto highest = at::stack(each, 1);
  highest.select(1, -1).clamp_min_(kLeastSurprise);
  const auto kinds = highest.slice(1, 0, -1).unflatten(1, {Symptoms::kKinds, -1});
  const auto numbers = [&](const Tensor& all) { return all.slice(-1, 0, past.numbers()); };
  raise_to_floors(numbers(kinds), past.filter, extent, numbers(middles), numbers(symptoms.bases),
                  steps);
  allow_for_repeats(numbers(kinds), numbers(evidence.values), numbers(symptoms.idles));
  allow_for_drift(numbers(kinds), past.filter, numbers(symptoms.wanders));
  kinds.slice(2, past.numbers())
      .masked_fill_(at::arange(std::int64_t{Symptoms::kKinds}).unsqueeze(1) !=
                        std::int64_t{Symptoms::kSilent},
                    Symptoms::kNever);

  const double half_life = std::max(kShortestHalfLife, kHalfLifeWeeks * extent.week);
  Pager pager{
      .symptoms = symptoms,
      .peaks = {.highest = highest, .counts = at::tensor({extent.rows, extent.week, half_life})}};
  pager.settle();
  return pager;
}

}  // namespace ergon
