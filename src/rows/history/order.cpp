#include "rows/history/order.hpp"

#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr double kShuffledShare = 0.2;  // Of the steps, that go back.
constexpr double kReversedShare = 0.9;  // Not all, since a few rows may be out of turn.
constexpr double kRepeatedShare = 0.3;  // Two machines in turn would repeat half.
constexpr std::int64_t kMostCells = 1 << 21;
constexpr double kUneven = 1.3;  // The mean step over the usual one.

/// Rows in some order.
struct Arrangement {
  Tensor x;
  Tensor series;

  [[nodiscard]] Arrangement by(const Tensor& keys) const {
    const auto order = keys.argsort(/*stable=*/true);
    return {.x = x.index_select(0, order), .series = series.index_select(0, order)};
  }
  [[nodiscard]] Arrangement grouped() const { return by(series); }

  /// Between each row and the next; NaN from one series to another.
  [[nodiscard]] Tensor steps() const {
    return x.select(1, 0).diff().masked_fill(series.diff() != 0, NAN);
  }
};

double share(const Tensor& marks, const Tensor& steps) {
  return scalar(marks.sum()) / std::max(1.0, scalar((~steps.isnan()).sum()));
}

double usual_step(const Tensor& steps) { return scalar(steps.masked_select(steps > 0).median()); }

Error several_machines(const std::string& name, std::string_view evidence) {
  return bad_input(
      "{} {}, as it would in the log of several machines or runs. Pass the column that names them "
      "as `series`, or train on one. If another column has the time of day, join the two.",
      in_quotes(name), evidence);
}

Arrangement in_time_order(Arrangement rows, const std::string& name, Notices& notices) {
  auto steps = rows.steps();
  if (share(steps < 0, steps) > kReversedShare * share(steps.abs() > 0, steps)) {
    notices.emplace_back(
        "rows_reversed",
        fmt::format("The rows are newest first by {}, so training reads them from the end.",
                    in_quotes(name)));
    rows = Arrangement{.x = rows.x.flip(0), .series = rows.series.flip(0)}.grouped();
    steps = rows.steps();
  }
  if (!(steps < 0).any().item<bool>()) return rows;
  auto sorted = rows.by(rows.x.select(1, 0)).grouped();
  const auto sorted_steps = sorted.steps();
  if (share(steps < 0, steps) > kShuffledShare) {
    if (share(sorted_steps == 0, steps) > kRepeatedShare)
      throw several_machines(name, "is out of order and repeats");
    // Sorting would weave together the runs of a clock that restarts.
  } else if (const double half = usual_step(steps) / 2;
             share(sorted_steps <= half, steps) > share(steps.abs() <= half, steps)) {
    return rows;
  }
  notices.emplace_back(
      "rows_sorted",
      fmt::format("The rows are not in the order of {}, so training sorts them.", in_quotes(name)));
  return sorted;
}

/// A coarse clock repeats too. But where machines take turns, a row is more like the one that is a
/// whole turn back than the one before it.
void refuse_turns(const Arrangement& rows, const std::string& name) {
  const auto steps = rows.steps();
  const double repeated = share(steps == 0, steps);
  if (repeated < kRepeatedShare) return;
  const auto values = rows.x.slice(1, 1);
  const auto change = [&](std::int64_t lag) {
    return (values.slice(0, lag) - values.slice(0, 0, -lag)).abs().nanmean(0);
  };
  if ((change(std::max<std::int64_t>(2, std::llround(1 / (1 - repeated)))) < 0.7 * change(1))
          .any()
          .item<bool>())
    throw several_machines(name, fmt::format("repeats in {:.0f}% of the rows", 100 * repeated));
}

void note_steps(const Tensor& steps, const SamplingInterval& interval, const std::string& name,
                Notices& notices) {
  const auto count = [](const Tensor& marks) { return marks.sum().item<std::int64_t>(); };
  auto text = fmt::format(
      "{} usually steps by {}. A step of over {} is a gap, after which the model starts afresh.",
      in_quotes(name), interval.spell(interval.usual_step), interval.spell(interval.longest_step));
  if (const auto gaps = count(steps > interval.longest_step); gaps > 0)
    text += fmt::format(" That happens {}.", how_often(gaps));
  if (const auto restarts = count(steps < 0); restarts > 0)
    text += fmt::format(" It goes back {}, which is taken for a restart.", how_often(restarts));
  notices.emplace_back("usual_step", text);
  if (const auto repeats = count(steps == 0); repeats > 0)
    notices.emplace_back(
        "repeated_times",
        fmt::format("{} repeats in {} rows, which are taken in the file's order. If they come from "
                    "several machines, pass the column that names them as `series`. If another "
                    "column has the time of day, join the two.",
                    in_quotes(name), repeats));
}

}  // namespace

OrderedLog order_log(const Tensor& x, const Tensor& series, const std::string& name, bool is_date,
                     Notices& notices) {
  const auto ids =
      series.defined()
          ? std::get<1>(at::_unique(series.nan_to_num(-1e300), true, /*return_inverse=*/true))
          : at::zeros({x.size(0)}, at::kLong);
  const auto is_timed = ~x.select(1, 0).isnan();
  auto rows = Arrangement{.x = x.index({is_timed}), .series = ids.index({is_timed})}.grouped();
  if (const auto untimed = x.size(0) - rows.x.size(0); untimed > 0)
    notices.emplace_back("rows_left_out",
                         fmt::format("Left out {} rows with no {}.", untimed, in_quotes(name)));
  if (rows.x.size(0) < 2 || !(rows.steps().abs() > 0).any().item<bool>())
    throw bad_input("{} never changes{}, so it cannot be the time. Name another column.",
                    in_quotes(name), series.defined() ? " within a series" : "");
  rows = in_time_order(rows, name, notices);
  refuse_turns(rows, name);

  const auto steps = rows.steps();
  const double long_step =
      scalar(steps.masked_select(steps > 0).slice(0, 0, kMostCells).quantile(0.95));
  const SamplingInterval interval{.usual_step = usual_step(steps),
                                  .late_step = 1.5 * std::max(usual_step(steps), long_step),
                                  .longest_step = std::max(10.5 * usual_step(steps), 3 * long_step),
                                  .is_in_seconds = is_date};
  note_steps(steps, interval, name, notices);

  auto step_before = at::constant_pad_nd(steps, {1, 0}, NAN).nan_to_num(INFINITY);
  // It is taken for a gap where a long log is cut.
  if (const auto every = 1 + (rows.x.numel() - 1) / kMostCells; every > 1) {
    const auto chunk_rows = kMostCells / x.size(1) / 4;
    const auto all = at::arange(rows.x.size(0));
    const auto kept = all.floor_divide(chunk_rows).remainder(every) == 0;
    step_before =
        step_before.masked_fill(all.remainder(chunk_rows) == 0, INFINITY).masked_select(kept);
    rows = {.x = rows.x.index({kept}), .series = rows.series.masked_select(kept)};
    notices.emplace_back(
        "rows_sampled",
        fmt::format(
            "The log is long, so training uses {} of its rows, in stretches from all over it.",
            rows.x.size(0)));
  }
  Tensor row_of;
  const auto ticks = interval.ticks(rows.x, step_before, row_of);
  const auto list = [](const Tensor& numbers) {
    const auto values = values_of<std::int64_t>(numbers);
    return std::vector(values.begin(), values.end());
  };
  const double mean_pace = scalar(ticks.paces.mean());
  return {.ticks = ticks,
          .series = list(rows.series.index_select(0, row_of)),
          .stretches = list(ticks.restarts.flatten().to(at::kLong).cumsum(0) - 1),
          .interval = interval,
          .mean_step = interval.usual_step * (mean_pace > kUneven ? mean_pace : 1)};
}

}  // namespace ergon
