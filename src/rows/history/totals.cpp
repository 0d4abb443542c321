#include "rows/history/totals.hpp"

#include "columns/profile.hpp"

namespace ergon {
namespace {

constexpr double kFewestMoves = 30;
constexpr double kOneWay = 0.9;    // Its net movement over all of it, in size and in moves.
constexpr double kEmptied = 0.25;  // The share of a total that a restart may leave.
constexpr double kMovesForRestart = 5;
constexpr double kNever = -1e300;

/// The mean distance from the median, over the mean.
double unevenness(const Tensor& gains) {
  return scalar((gains - gains.median()).abs().mean() / gains.mean().abs());
}

}  // namespace

Totals Totals::fit(const Ticks& ticks, const Tensor& numbers) {
  const auto clock = ticks.paces.flatten().cumsum(0);
  const auto stretches = ticks.restarts.flatten().cumsum(0);
  std::vector<double> found;
  for (const auto j : values_of<std::int64_t>(numbers)) {
    const auto is_seen = ~ticks.x.select(1, j).isnan();
    const auto values = ticks.x.select(1, j).masked_select(is_seen);
    if (values.numel() < 2) continue;
    const auto follows = stretches.masked_select(is_seen).diff() == 0;
    const auto later = values.slice(0, 1);
    const auto restarts = follows & (later >= 0) & (later < kEmptied * values.slice(0, 0, -1));
    const auto gains = values.diff().masked_select(follows & ~restarts);
    const double moves = scalar((gains != 0).sum());
    const double restart_count = scalar(restarts.sum());
    const double net = scalar(gains.sum() / gains.abs().sum());
    const bool is_total = std::abs(scalar(gains.sign().sum())) >= kOneWay * moves &&
                          moves >= std::max(kFewestMoves, kMovesForRestart * restart_count) &&
                          (restart_count > 0 ? net : std::abs(net)) >= kOneWay;
    if (!is_total) continue;
    const auto spans = clock.masked_select(is_seen).diff().masked_select(follows & ~restarts);
    // Without a step, the gains of an even total would be all rounding error.
    found.insert(
        found.end(),
        {static_cast<double>(j),
         std::max(find_grid(tally(to_vector(values))).step, 1e-9 * scalar(values.abs().max())),
         unevenness(gains / spans) <= unevenness(gains) ? 1.0 : 0.0,
         restart_count > 0 ? 2 * scalar(later.masked_select(restarts).max() + gains.abs().mean())
                           : kNever});
  }
  const auto parts = at::tensor(found).view({-1, 4}).t().contiguous();
  return {.places = parts[0].to(at::kLong),
          .steps = parts[1].clone(),
          .is_timed = parts[2].clone(),
          .restarts = parts[3].clone()};
}

Totals::Gains Totals::gains(const Ticks& ticks, Scan& scan) const {
  const auto count = places.numel();
  if (count == 0) return {.x = ticks.x, .spans = ticks.x.slice(1, 0, 0)};
  const auto found =
      scan(Stage::of(*this), ticks, at::cat({ticks.paces, ticks.x.index_select(1, places)}, 1));
  const auto width = ticks.x.size(1);
  const auto sources = at::arange(width).index_copy_(0, places, width + at::arange(count));
  return {.x = at::cat({ticks.x, found}, 1).index_select(1, sources),
          .spans = found.slice(1, count)};
}

Tensor Totals::start() const { return at::cat({NAN * steps, 0 * steps}).unsqueeze(0); }

Tensor Totals::step(const Tensor& state, const Tensor& inputs) const {
  const auto last = state.slice(1, 0, places.numel());
  const auto spans =
      state.slice(1, places.numel()) + at::where(is_timed > 0, inputs.slice(1, 0, 1), 1.0);
  const auto totals = inputs.slice(1, 1);
  const auto gains = ((totals - last) / steps).round() * steps / spans;
  return at::cat({at::where(totals.isnan(), last, totals), spans * totals.isnan(),
                  gains.masked_fill((totals < last) & (totals <= restarts), NAN), spans},
                 1);
}

}  // namespace ergon
