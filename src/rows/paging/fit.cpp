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

}  // namespace

Pager fit_pager(const OrderedLog& log, const LogContext& past, const Symptoms::Evidence& evidence,
                const Tensor& steps) {
  const double rows = scalar((1 - log.ticks.is_skipped).sum());
  const double week =
      log.interval.is_in_seconds ? SamplingInterval::kWeek / log.mean_step : kWeekOfNoClock;
  const auto& filter = past.filter;
  const auto cyclic =
      past.calendar.empty() ? at::zeros_like(filter.wanders()) : (past.calendar.means != 0).any(0);
  // A number with a cycle is expected back on it.
  const auto wanders = filter.wanders() & ~cyclic;
  const auto middles = running_medians(evidence.deviations, 3);
  Pager pager{.symptoms = {.centres = evidence.values.nanquantile(0.5, 0),
                           .bases = at::where(filter.is_anchored(), middles.nanmean(0), NAN),
                           .wanders = wanders.to(at::kDouble),
                           .cyclic = cyclic.to(at::kDouble),
                           .idles = idle_values(evidence.values),
                           .peaks = {},
                           .bars = {}},
              .peaks = {.highest = {},
                        .counts = at::tensor(
                            {rows, week, std::max(kShortestHalfLife, kHalfLifeWeeks * week)})}};
  auto& symptoms = pager.symptoms;
  symptoms.peaks = symptoms.bars = at::full({symptoms.count()}, Symptoms::kNever, at::kDouble);

  const auto rank = std::max<std::int64_t>(
      Peaks::kKept, std::llround(rows / std::max(kUsualWeeks * week, kUsualRows)));
  auto each = heights(log, symptoms, evidence.joined()).unbind(1);
  for (auto& own : each) own = highest_spells(own, rank);
  auto& highest = pager.peaks.highest = at::stack(each, 1);
  const auto kinds = highest.slice(1, 0, -1).unflatten(1, {Symptoms::kKinds, -1});
  // A change by one step of rounding is never news.
  const auto slow = running_means(middles, kSlowRows);
  const auto spans = slow.nanquantile(0.99, 0) - slow.nanquantile(0.01, 0);
  kinds.slice(1, 0, 2 * Symptoms::kTwoSided).clamp_min_(steps + kFinest * spans + 1e-100);
  // A log of minutes shows little of how far a number may drift in a week.
  const double unseen = kUnseenDrift * std::max(0.0, std::log10(week / rows));
  const auto drifts = (unseen + kDrifting * (~filter.is_anchored()).to(at::kDouble) +
                       2 * unseen * filter.wanders()) *
                      spans / std::sqrt(rows);
  // The median of a coarse sensor's readings hardly moves, though a slight change would move it.
  const auto jumps = kinds[-1][Symptoms::kJumpUp].minimum(kinds[-1][Symptoms::kJumpDown]);
  // A number that swings slowly has too few spells for the third to be a high one.
  const auto swings = (running_means(middles, Paging::kQuiet) - symptoms.bases)
                          .abs()
                          .nanquantile(kSwing, 0)
                          .nan_to_num(0);
  for (const auto kind : {Symptoms::kShiftUp, Symptoms::kShiftDown})
    kinds.select(1, kind).clamp_min_(drifts.maximum(kShiftForJump * jumps).maximum(swings));
  // The runs of a number that often repeats have a long tail, and one that mostly rests is never
  // frozen.
  const auto& values = evidence.values;
  const auto seen = (~values.isnan()).sum(0);
  kinds.select(1, Symptoms::kFrozen)
      .mul_(1 + kForRepeats * ((values.diff(1, 0) == 0).sum(0) / seen.to(at::kDouble)).square())
      .masked_fill_(2 * (values == symptoms.idles).sum(0) > seen, Symptoms::kNever);
  highest.select(1, -1).clamp_min_(kLeastSurprise);
  // A number that drifts is held to its range by the model, which allows for the time.
  for (const auto kind : {Symptoms::kHigh, Symptoms::kLow})
    kinds.select(1, kind).masked_fill_(~filter.is_anchored(), Symptoms::kNever);
  kinds.select(1, Symptoms::kLasting).masked_fill_(wanders, Symptoms::kNever);
  pager.settle();
  return pager;
}

}  // namespace ergon
