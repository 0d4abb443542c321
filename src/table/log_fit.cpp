#include "table/log_fit.hpp"

#include "core/lanes.hpp"
#include "core/text/names.hpp"
#include "density/shrinkage.hpp"
#include "table/codec.hpp"
#include "table/column_profile.hpp"
#include "table/column_warp.hpp"

namespace ergon {
namespace {

constexpr std::size_t kFewestValues = 10;
constexpr double kClearWarp = 0.3;  // Nats a row. A milder skew may be a drift or a second regime.
constexpr double kMostFlags = 64;
constexpr std::int64_t kTriedCells = 200000;

// Choosing a level's rate. Drift is the share of a column's variance that its slow means have.
constexpr double kSteadyDrift = 0.1;
constexpr double kWanderingDrift = 0.2;
constexpr double kOneWayDrift = 0.3;
constexpr double kCloseEnough = 1.1;  // Times the best rate's squared error.
constexpr double kFarCloser = 0.5;
constexpr double kLimit = 3.5;  // In deviations of the average from the level.

constexpr double kCorrelationFloor = 0.01;
constexpr std::int64_t kFewestLagged = 20;

std::vector<double> observed(const Tensor& column) {
  auto values = to_vector(column);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  return values;
}

Tensor mean_square(const Tensor& values) { return values.square().nanmean(0).nan_to_num(0); }

/// In mean log-likelihood of the steps between values. A warp can suit a column's histogram only
/// because it has two modes, and would then squeeze one of them.
double gain_in_steps(const std::vector<double>& values, const ColumnWarp& warp) {
  const auto u = (at::tensor(values) - warp.centre) / warp.width;
  return scalar((u.diff().abs().mean() / u.asinh().diff().abs().mean()).log() -
                u.square().log1p().mean() / 2);
}

void fit_scales(LogColumns& columns, const Tensor& x, const std::vector<std::string>& names,
                std::vector<std::string>& notices) {
  const auto count = columns.numbers.numel();
  for (auto* zeros : {&columns.centres, &columns.warped, &columns.means})
    *zeros = at::zeros({count}, at::kDouble);
  for (auto* ones : {&columns.widths, &columns.scales}) *ones = at::ones({count}, at::kDouble);
  std::vector<std::string> constants;
  for (std::int64_t i = 0; const auto j : values_of<std::int64_t>(columns.numbers)) {
    const auto values = observed(x.select(1, j));
    if (values.size() < kFewestValues)
      throw bad_input("column {} has {} values, and needs at least {}. Leave it out.",
                      in_quotes(names[j]), values.size(), kFewestValues);
    const auto distinct = tally(values).size();
    ColumnWarp warp{.centre = values[0], .width = 1e-6 * std::abs(values[0]) + 1e-9};
    if (distinct == 1) constants.push_back(names[j]);
    if (distinct > 1) warp.width = scalar(at::tensor(values).std());
    if (!std::isfinite(warp.width))
      throw bad_input("column {} has values that are too large to compute with. Fix them.",
                      in_quotes(names[j]));
    if (distinct > 5 * kFewestValues) {
      if (const auto fitted = fit_column_warp(values);
          fitted.gain > kClearWarp && gain_in_steps(values, fitted) > kClearWarp / 3)
        warp = fitted;
    }
    columns.centres[i] = warp.centre;
    columns.widths[i] = warp.width;
    columns.warped[i++] = warp.gain > 0 ? 1 : 0;
  }
  const auto z = columns.encode(x).slice(1, 0, count);
  columns.means = z.nanmean(0);
  columns.scales = mean_square(z - columns.means).sqrt();
  columns.scales.masked_fill_(columns.scales < 1e-4, 1);
  if (!constants.empty())
    notices.push_back(fmt::format("Constant, so any other value counts as an anomaly: {}.",
                                  list_names(constants)));
}

LogColumns fit_columns(const Tensor& x, const std::vector<std::string>& names, const Levels& levels,
                       std::vector<std::string>& notices) {
  const auto counts = at::zeros({x.size(1)}, at::kDouble);
  for (std::size_t j = 0; j < levels.size(); ++j)
    values_of(counts)[j] = static_cast<double>(levels[j].size());
  const auto is_flag =
      (counts == 0) & ((x == 0) | (x == 1) | x.isnan()).all(0) & (x == 0).any(0) & (x == 1).any(0);
  is_flag[0] = false;
  if (scalar(is_flag.sum()) <= kMostFlags && scalar(((counts == 0) & ~is_flag).sum()) > 1)
    counts.masked_fill_(is_flag, 2);
  LogColumns columns;
  columns.numbers = (counts == 0).nonzero().flatten().slice(0, 1).clone();
  columns.categories = counts.nonzero().flatten();
  columns.level_counts = counts.take(columns.categories);
  columns.first_slots = (columns.level_counts + 1).cumsum(0) - columns.level_counts - 1;

  fit_scales(columns, x, names, notices);
  return columns;
}

/// A constant has a step of its own scale, and so some noise.
Tensor rounding_steps(const LogColumns& columns, const Tensor& x) {
  const auto stretches = columns.log_stretches(x).exp();
  std::vector<double> steps;
  for (const auto j : values_of<std::int64_t>(columns.numbers)) {
    const auto values = tally(observed(x.select(1, j)));
    steps.push_back(values.size() > 1 ? find_grid(values).step
                                      : scalar(stretches[0][std::ssize(steps)]));
  }
  return (at::tensor(steps) / stretches).clamp_max(1);
}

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

Tensor ridge(const Tensor& inputs, const Tensor& targets, double penalty) {
  auto gram = inputs.t().mm(inputs);
  gram.diagonal() += penalty;
  return at::linalg_solve(gram, inputs.t().mm(targets));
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

/// Tries every rate at once, and takes the slowest that keeps up.
Tracker fit_tracker(const Tensor& z, const Tensor& noise_floors, const OrderedLog& log) {
  const auto count = z.size(1);
  const auto options = std::ssize(Tracker::kRates);
  const auto rates = at::tensor(at::ArrayRef(Tracker::kRates));
  const auto some =
      z.slice(0, 0, std::max<std::int64_t>(2000, kTriedCells / count)).repeat({1, options});
  const Tracker tried{.rates = rates.repeat_interleave(count),
                      .limits = at::full({count * options}, INFINITY, at::kDouble)};
  const Lanes lanes({log.stretches.begin(), log.stretches.begin() + some.size(0)});
  const auto states = lanes.scan(tried.start(0), some, tried.recurrence());
  const Memory before(states.before, count * options);
  const auto levels = before.level.masked_fill(before.count == 0, NAN);
  const auto errors = mean_square(some - levels).view({options, count});
  const auto strays =
      mean_square(Memory(states.after, count * options).average - levels).view_as(errors);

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

void note_drift(const LogContext& past, const Tensor& differs,
                const std::vector<std::string>& names, std::vector<std::string>& notices) {
  const auto note = [&](const Tensor& marks, std::string_view text) {
    std::vector<std::string> list;
    for (const auto all = past.columns.numbers.masked_select(marks);
         const auto j : values_of<std::int64_t>(all))
      list.push_back(names[j]);
    if (!list.empty()) notices.push_back(fmt::format("{}: {}.", text, list_names(list)));
  };
  note(differs,
       "Different in each series, so a fault that is there from a series' start is missed (a model "
       "for each would find it)");
  note(~past.tracker.is_anchored() & ~past.tracker.wanders() & ~differs,
       "Drifting, so they are judged against their level since the log began");
  note(past.tracker.wanders(),
       "Wandering, so a sudden change shows in them, but not a lasting shift");
}

Tensor noise_floors(const Tensor& steps) { return steps.square().mean(0) / 12 + 1e-10; }

Tensor fit_switch_costs(const LogColumns& columns, const Tensor& before, const Tensor& slots) {
  const std::int64_t total = std::llround(scalar((columns.level_counts + 1).sum()));

  auto costs = at::full({total + 1, total}, Codec::kConstantNovelty, at::kDouble);
  for (std::int64_t g = 0; g < slots.size(1); ++g) {
    const auto switches = (before.select(1, g) + 1) * total + slots.select(1, g);
    const auto first = columns.first_slots[g].item<std::int64_t>();
    const auto counts = switches.masked_select(~switches.isnan())
                            .to(at::kLong)
                            .bincount({}, costs.numel())
                            .view_as(costs)
                            .narrow(1, first, columns.level_counts[g].item<std::int64_t>())
                            .to(at::kDouble);
    // One row's worth of the levels' plain shares.
    const auto shares = (counts.sum(0) + 0.5) / (counts.sum(0) + 0.5).sum();
    costs.narrow(1, first, counts.size(1))
        .copy_(-((counts + shares) / (counts.sum(1, true) + 1)).log());
  }
  return costs;
}

/// `residuals` are 0 where `used` is.
void fit_whitening(Regression& regression, const Tensor& residuals, const Tensor& used,
                   const Tensor& floors) {
  regression.noises = (residuals.square().sum(0) / used.sum(0).clamp_min(1)).maximum(floors).sqrt();
  const auto standard = residuals / regression.noises;
  auto correlations = standard.t().mm(standard) / used.t().mm(used).clamp_min(kFewestLagged);
  correlations.fill_diagonal_(1);
  // The symmetric root keeps each whitened residual close to its own column.
  const auto [values, vectors] =
      at::linalg_eigh(shrunk(correlations, correlation_shrinkage(standard)));
  const auto roots = (values.relu() + kCorrelationFloor).sqrt();
  regression.whitening = (vectors / roots).mm(vectors.t()) / regression.noises.unsqueeze(1);
  regression.log_determinant = -roots.log().sum() - regression.noises.log().sum();
}

}  // namespace

LogContext fit_tracking(const OrderedLog& log, const std::vector<std::string>& names,
                        const Levels& levels, std::vector<std::string>& notices) {
  LogContext past;
  past.columns = fit_columns(log.x, names, levels, notices);
  const auto cells = past.columns.encode(log.x);
  auto z = cells.slice(1, 0, past.numbers());
  const auto mode_offsets = remove_modes(z, cells.slice(1, past.numbers()), past.columns);
  past.tracker = fit_tracker(z, noise_floors(rounding_steps(past.columns, log.x)), log);
  past.tracker.mode_offsets = mode_offsets;
  note_drift(
      past, ~past.tracker.is_anchored() & (share_between(z, at::tensor(log.series)) > kSteadyDrift),
      names, notices);

  return past;
}

LogRows follow(const LogContext& past, const OrderedLog& log) {
  const auto cells = past.columns.encode(log.x);
  return {
      .x = log.x,
      .cells = cells,
      .memories = Lanes(log.stretches).scan(past.start(), cells, past.tracker.recurrence()).before,
      .steps = rounding_steps(past.columns, log.x)};
}

Regression fit_regression(const LogContext& past, const LogRows& all, const Tensor& rows) {
  const auto count = past.numbers();
  const auto cells = all.cells.index_select(0, rows);
  const Memory memory(all.memories.index_select(0, rows), count);
  const auto floors = noise_floors(all.steps);
  const auto offsets =
      cells.slice(1, 0, count) - past.tracker.offsets(memory, cells) - memory.level;
  const auto age = memory.last_age.maximum(memory.earlier_age);
  const auto is_known = (offsets.abs() <= Tracker::kWild) & (age < Memory::kNeverSeen);
  // A number that is read less often than the others makes do with older values.
  const auto is_lagged = is_known & (age == 0);
  const auto used =
      at::where(is_lagged.sum(0) >= kFewestLagged, is_lagged, is_known).to(at::kDouble);

  Regression regression;
  regression.spreads = mean_square(offsets.masked_fill(~is_known, NAN)).maximum(floors).sqrt();
  regression.switch_costs = fit_switch_costs(past.columns, memory.slots, cells.slice(1, count));
  const auto features = regression.features(memory, cells);
  const auto targets = offsets.nan_to_num(0) * used;

  // Each number's own lags and the levels come first, and are hardly shrunk.
  auto& coefficients = regression.coefficients = at::zeros({features.size(1), count}, at::kDouble);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto own = at::cat({at::tensor({i, count + i}), at::arange(2 * count, features.size(1))});
    coefficients.select(1, i).index_copy_(
        0, own,
        ridge(features.index_select(1, own) * used.narrow(1, i, 1), targets.narrow(1, i, 1), 0.01)
            .flatten());
  }
  const auto remainders = [&] { return targets - regression.predict(features) * used; };
  // The other numbers' lags are shrunk more, the more of them there are.
  const auto lags = features.slice(1, 0, 2 * count)
                        .clamp(-Regression::kLargestContext, Regression::kLargestContext);
  const auto others = ridge(lags - lags.mean(0), remainders(), static_cast<double>(count));
  coefficients.slice(0, 0, 2 * count) += others;
  coefficients[-1] -= lags.mean(0).matmul(others);
  fit_whitening(regression, remainders(), used, floors);
  return regression;
}

}  // namespace ergon
