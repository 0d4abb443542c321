#include "core/text/names.hpp"
#include "rows/history/context_fit.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kTriedCells = 200000;

// Choosing a level's rate. Drift is the share of a column's variance that its slow means have.
constexpr double kSteadyDrift = 0.1;
constexpr double kWanderingDrift = 0.2;
constexpr double kOneWayDrift = 0.3;
constexpr double kCloseEnough = 1.1;  // Times the best rate's squared error.
constexpr double kFarCloser = 0.5;
// How far past the training values a log may start, in their spans.
constexpr double kWanderingMargin = 0.5;
constexpr double kSeriesMargin = 1;
constexpr double kOneWaySteps = 30;  // For each step back.
constexpr std::array kDiffusions{0.0, 0.25, 0.5, 0.75, 0.9, 0.97, 0.99};
constexpr double kClearDiffusion = 0.02;  // In nats a row.
constexpr double kLimit = 3.5;            // In deviations of the average from the level.

/// The share of each column's variance that lies between groups of rows.
Tensor share_between(const Tensor& z, const Tensor& groups) {
  const auto centred = z - z.nanmean(0);
  const auto sums = [&](const Tensor& values) {
    return z.new_zeros({groups.max().item<std::int64_t>() + 1, z.size(1)})
        .index_add_(0, groups, values);
  };
  return (sums(centred.nan_to_num(0)).square() / sums((~z.isnan()).to(at::kDouble)).clamp_min(1))
             .sum(0) /
         (centred.square().nansum(0) + 1e-9);
}

/// Takes the levels' effects out of `z`, and gives them. A level that moved with the mode would
/// hide a shift within one.
Tensor remove_modes(Tensor& z, const Tensor& slots, const LogColumns& columns) {
  const auto offsets =
      z.new_zeros({1 + std::llround(scalar((columns.level_counts + 1).sum())), z.size(1)});
  if (slots.size(1) == 0) return offsets;
  auto filled = slots.clone(at::MemoryFormat::Contiguous);
  const auto cells = values_of(filled);
  for (auto i = static_cast<std::size_t>(slots.size(1)); i < cells.size(); ++i) {
    if (std::isnan(cells[i])) cells[i] = cells[i - slots.size(1)];
  }
  const auto modes = z.new_zeros({z.size(0), offsets.size(0)})
                         .scatter_(1, (filled + 1).nan_to_num(0).to(at::kLong), 1);
  modes.select(1, 0).zero_();
  for (std::int64_t i = 0; i < z.size(1); ++i) {
    const auto own = z.narrow(1, i, 1);
    offsets.narrow(1, i, 1).copy_(ridge(modes * ~own.isnan(), own.nan_to_num(0), 0.1));
  }
  z = z - modes.mm(offsets);
  return offsets;
}

/// A mean square in which one change of a set point does not outweigh all the other rows.
Tensor usual_square(const Tensor& values) {
  return mean_square(values.abs().minimum(values.abs().nanquantile(0.9, 0)));
}

/// Tries every rate at once, and takes the slowest that keeps up.
LevelFilter fit_filter(const Tensor& z, const Tensor& noise_floors, const OrderedLog& log) {
  const auto count = z.size(1);
  const auto options = std::ssize(LevelFilter::kRates);
  const auto rates = at::tensor(at::ArrayRef(LevelFilter::kRates));
  const auto some =
      z.slice(0, 0, std::max<std::int64_t>(2000, kTriedCells / count)).repeat({1, options});
  const LevelFilter tried{.rates = rates.repeat_interleave(count),
                          .limits = at::full({count * options}, INFINITY, at::kDouble)};
  const auto first = [&](const Tensor& values) { return values.slice(0, 0, some.size(0)); };
  SeriesScan scan;
  scan.begin(std::vector<std::int64_t>(some.size(0)));
  const auto memories = tried.memories(
      {.x = {}, .paces = {}, .restarts = first(log.ticks.restarts), .is_skipped = {}}, some, scan);
  const Memory before(memories, count * options);
  const auto levels = before.level.masked_fill(before.count == 0, NAN);
  const auto errors = usual_square(some - levels).view({options, count});
  const auto strays =
      mean_square(Memory(tried.after(memories, some), count * options).average - levels)
          .view_as(errors);

  const auto best = errors.slice(0, 0, -1).amin(0);
  const auto quarters = (4 * at::arange(z.size(0))).floor_divide(z.size(0));
  const auto drift = share_between(z, quarters).maximum(share_between(z, at::tensor(log.series)));
  const auto chosen =
      (errors <= kCloseEnough * best)
          .to(at::kInt)
          .argmax(0)
          .masked_fill(drift < kSteadyDrift, 0)
          .masked_fill((errors[-1] < kFarCloser * best) & (drift > kWanderingDrift), options - 1);
  return {.rates = rates.take(chosen),
          .limits = kLimit * (strays.gather(0, chosen.unsqueeze(0))[0] + noise_floors / 4).sqrt(),
          .recurs = (drift < kOneWayDrift).to(at::kDouble)};
}

/// `differs` marks the numbers that sit elsewhere in each series.
Envelope fit_envelope(const Tensor& z, const LevelFilter& filter, const Tensor& differs,
                      const OrderedLog& log) {
  const auto lows = z.nan_to_num(INFINITY).amin(0);
  const auto highs = z.nan_to_num(-INFINITY).amax(0);
  const auto spans = highs - lows;
  const auto margins =
      spans * (kWanderingMargin * filter.wanders()).maximum(kSeriesMargin * differs);
  // A number that goes one way soon passes any bound. A steady one needs none.
  const auto steps = z.diff(1, 0).index({at::tensor(log.stretches).diff() == 0});
  const auto rises = (steps > 0).sum(0);
  const auto falls = (steps < 0).sum(0);
  const auto is_free = [&](const Tensor& forth, const Tensor& back) {
    return filter.is_anchored() | (forth > kOneWaySteps * (back + 1));
  };
  return {.floors = (lows - margins).masked_fill(is_free(falls, rises), -LogColumns::kFurthest),
          .ceilings = (highs + margins).masked_fill(is_free(rises, falls), LogColumns::kFurthest),
          .spans = spans,
          .training_length = at::tensor(static_cast<double>(z.size(0)) /
                                        static_cast<double>(std::ranges::max(log.series) + 1))};
}

/// `jumps` lead to each tick but the first.
Tensor fit_diffusion(const Tensor& jumps, const Ticks& ticks) {
  const auto sizes = jumps.abs().masked_fill(ticks.restarts.slice(0, 1) > 0, NAN);
  const auto shares = at::tensor(at::ArrayRef(kDiffusions));
  std::vector<Tensor> losses;
  for (const double share : kDiffusions) {
    const auto widths = (1 + share * (ticks.paces.slice(0, 1) - 1)).sqrt();
    losses.push_back((sizes / widths).nanmean(0).log() + (0 * sizes + widths.log()).nanmean(0));
  }
  const auto gains = (losses[0] - at::stack(losses)).nan_to_num(0);
  return shares.take(gains.argmax(0)) * (gains.amax(0) > kClearDiffusion);
}

void note_habits(const LogContext& past, const FittedCalendar& calendar,
                 const SamplingInterval& interval, const Tensor& differs,
                 const std::vector<std::string>& names, Notices& notices) {
  const auto note = [&](const Tensor& marks, std::string_view code, std::string_view text) {
    std::vector<std::string> list;
    for (const auto all = past.columns.numbers.masked_select(marks);
         const auto j : values_of<std::int64_t>(all))
      list.push_back(names[j]);
    if (!list.empty()) notices.emplace_back(code, fmt::format("{}: {}.", text, list_names(list)));
  };
  for (const auto& [period, followers] : calendar.followers)
    note(followers, "cycle",
         fmt::format("With a cycle of {}, so they are judged by what is usual at that point in it",
                     interval.spell(period)));
  note(past.diffusion > 0, "diffusing", "Allowed to move further, the longer since the row before");
  note(differs, "differs_by_series",
       "Different in each series, so a new series may start well outside their range (a model for "
       "each would be stricter)");
  note(~past.filter.is_anchored() & ~past.filter.wanders() & ~differs, "drifting",
       "Drifting, so they are judged against their recent level, and their range in training");
  note(past.filter.wanders(), "wandering",
       "Wandering, so a lasting shift shows in them only well outside their range in training");
}

}  // namespace

Tracking fit_tracking(const OrderedLog& log, const Tensor& x, const std::vector<std::string>& names,
                      const Levels& levels, const Extras& extras, Notices& notices) {
  LogContext past;
  past.columns = fit_columns(x, names, levels, extras.unseasoned, notices);
  const auto cells = past.columns.encode(x);
  const auto numbers = cells.slice(1, 0, past.numbers());
  auto z = numbers;
  const auto mode_offsets = remove_modes(z, cells.slice(1, past.numbers()), past.columns);
  const auto calendar = extras.clock ? fit_calendar(log, z) : FittedCalendar();
  past.calendar = calendar.held_out;
  auto scan = log.scan();
  const auto season = past.calendar.season(log.ticks, numbers, scan);
  z = z - season.offsets;
  past.diffusion =
      fit_diffusion(z.diff(1, 0) / season.spreads.slice(0, 1), log.ticks) * extras.clock;
  past.filter = fit_filter(z, noise_floors(rounding_steps(past.columns, x)), log);
  past.filter.mode_offsets = mode_offsets;
  const auto differs =
      ~past.filter.is_anchored() & (share_between(z, at::tensor(log.series)) > kSteadyDrift);
  past.envelope = fit_envelope(numbers - season.offsets, past.filter, differs, log);
  note_habits(past, calendar, log.interval, differs, names, notices);
  return {.past = past, .whole = calendar.whole};
}

}  // namespace ergon
