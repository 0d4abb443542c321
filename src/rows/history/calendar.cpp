#include "rows/history/calendar.hpp"

#include <numbers>

namespace ergon {
namespace {

constexpr double kRemembered = 3;  // Periods, by the tracker.
constexpr double kRivals = 0.1;    // The share of phases that may fit as well as a known one.

/// `[N, cycles]`: how many slices have passed since each origin.
Tensor slices_at(const Tensor& cycles, const Tensor& times) {
  return ((times - cycles.select(1, Calendar::kOrigin)) * cycles.select(1, Calendar::kSlices) /
          cycles.select(1, Calendar::kPeriod))
      .nan_to_num(0, 0, 0)
      .floor();
}

Tensor lines_at(const Tensor& cycles, const Tensor& slices) {
  return (slices.remainder(cycles.select(1, Calendar::kLines)) +
          cycles.select(1, Calendar::kFirstLine))
      .to(at::kLong);
}

}  // namespace

Calendar::Season Calendar::season_at(const Tensor& times, const Tensor& slips) const {
  const auto count = cycles.size(0);
  const auto slices = slices_at(cycles, times) + slips * (at::arange(count) == count - 1);
  const auto lines = lines_at(cycles, slices);
  const auto all = cycles.select(1, kSlices);
  const auto angles = 2 * std::numbers::pi * slices.remainder(all) / all;
  return {.offsets = means.index({lines}).sum(1),
          .spreads = spreads.index({lines}).log().sum(1).exp(),
          .features = at::cat({angles.sin(), angles.cos()}, 1)};
}

Calendar::Season Calendar::season(const Ticks& ticks, const Tensor& z, Scan& scan) const {
  if (empty())
    return {
        .offsets = at::zeros_like(z), .spreads = at::ones_like(z), .features = z.slice(1, 0, 0)};
  const auto times = ticks.x.slice(1, 0, 1);
  if (lead.numel() == 0) return season_at(times, at::zeros_like(times));
  const auto phase = scan(Stage::of(*this), ticks,
                          at::cat({times, z.narrow(1, lead[0].item<std::int64_t>(), 1)}, 1));
  auto found = season_at(times, phase.slice(1, 0, 1));
  found.spreads = found.spreads.maximum(doubts * phase.slice(1, 1));
  return found;
}

/// The slip, the rows so far, and each slip's squared errors.
Tensor Calendar::start() const {
  return at::zeros({1, 2 + cycles[-1][kSlices].item<std::int64_t>()}, at::kDouble);
}

Tensor Calendar::step(const Tensor& state, const Tensor& inputs) const {
  const auto slip = state.slice(1, 0, 1);
  const auto rows = state.slice(1, 1, 2);
  const auto before = state.slice(1, 2);
  const auto count = static_cast<double>(before.size(1));
  const auto slips = at::arange(before.size(1), at::kDouble);
  const auto table = means.select(1, lead[0].item<std::int64_t>());
  const double bar = scalar(lead[1]);

  const auto slices = slices_at(cycles, inputs.slice(1, 0, 1));
  const auto others =
      (table.take(lines_at(cycles, slices)) * (at::arange(cycles.size(0)) < cycles.size(0) - 1))
          .sum(1, /*keepdim=*/true);
  const auto tried = table.take(lines_at(cycles.slice(0, -1), slices.slice(1, -1) + slips));
  // One wild value must not decide.
  const double reach = 2 * scalar(table.abs().max());
  const auto seen = (inputs.slice(1, 1) - others).clamp(-reach, reach);
  const auto errors =
      before * (1 - 1 / (kRemembered * count)) + (seen - tried).square().nan_to_num(0);

  const auto own = [&](const Tensor& all) {
    return (all * (slips == slip)).sum(1, /*keepdim=*/true);
  };
  const auto rivals = (before < own(before) + bar).type_as(state).sum(1, /*keepdim=*/true);
  const auto is_in_doubt = (rows < count) & (rivals > 1 + kRivals * count);
  const auto best = errors.argmin(1, /*keepdim=*/true).type_as(state);
  return at::cat({at::where(errors.amin(1, /*keepdim=*/true) < own(errors) - bar, best, slip),
                  (rows + 1).clamp_max(count), errors, slip, is_in_doubt.type_as(state)},
                 1);
}

}  // namespace ergon
