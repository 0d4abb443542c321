#include "rows/history/context.hpp"

#include <numbers>

#include "export/tracer.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kSolvedValues = 1 << 20;

/// `[N, slots]`
Tensor indicators(const Tensor& slots, const Tensor& switch_costs) {
  return (slots.unsqueeze(2) == at::ones_like(switch_costs[0]).cumsum(0) - 1).type_as(slots).sum(1);
}

/// The residuals, with each missing one at its mean given the others. One more column has the log
/// of the volume that the missing ones are integrated over.
Tensor conditioned(const Tensor& residuals, const Tensor& missing, const Tensor& precision) {
  const auto root = at::linalg_cholesky(precision * missing.unsqueeze(1) * missing.unsqueeze(2) +
                                        (1 - missing).diag_embed());
  const auto filled = at::cholesky_solve((-missing * residuals.mm(precision)).unsqueeze(2), root);
  const auto volume = std::log(2 * std::numbers::pi) / 2 * missing - root.diagonal(0, 1, 2).log();
  return at::cat({residuals + filled.squeeze(2), volume.sum(1, /*keepdim=*/true)}, 1);
}

/// The same for one row, by Gauss and Jordan's method. It makes a step for each missing cell, so an
/// export pays nothing for a whole row.
Tensor conditioned_in_turn(const Tensor& residuals, const Tensor& missing,
                           const Tensor& precision) {
  const auto count = precision.size(0);
  const auto turns = missing[0].cumsum(0) * missing[0];
  // The system, with its right side. A last row has the volume.
  const auto solved = traced::repeat(
      count,
      at::cat({at::cat({precision, residuals.mm(precision).t()}, 1),
               precision.new_zeros({1, count + 1})}),
      [&](const Tensor& system, const Tensor& i) {
        const auto k = (turns == i + 1).to(at::kDouble).argmax(0, /*keepdim=*/true);
        const auto rows = system.slice(0, 0, count);
        const auto pivot = rows.index_select(0, k).index_select(1, k);
        const auto column = rows.index_select(1, k) - (turns == i + 1).unsqueeze(1).type_as(rows);
        return at::cat({rows - column * (rows.index_select(0, k) / pivot),
                        system.slice(0, count) + (2 * std::numbers::pi / pivot).log() / 2});
      },
      missing.sum());
  const auto last = solved.select(1, count).unsqueeze(0);
  return at::cat({residuals - missing * last.slice(1, 0, count), last.slice(1, count)}, 1);
}

Tensor with_missing_filled(const Tensor& residuals, const Tensor& missing,
                           const Tensor& whitening) {
  const auto precision = whitening.mm(whitening.t());
  if (traced::is_tracing()) return conditioned_in_turn(residuals, missing, precision);
  auto filled = at::constant_pad_nd(residuals, {0, 1});
  const auto incomplete = missing.any(1).nonzero().flatten();
  if (incomplete.numel() == 0) return filled;
  for (const auto& rows : incomplete.split(1 + kSolvedValues / precision.numel()))
    filled.index_copy_(
        0, rows,
        conditioned(residuals.index_select(0, rows), missing.index_select(0, rows), precision));
  return filled;
}

}  // namespace

Tensor LogColumns::encode(const Tensor& x) const {
  const auto u = (x.index_select(1, numbers) - centres) / widths;
  const auto z = (at::where(warped > 0, u.asinh(), u) - means) / scales;
  const auto levels = x.index_select(1, categories);
  const auto is_known = (levels >= 0) & (levels < level_counts) & (levels == levels.floor());
  return at::cat({z.clamp(-kFurthest, kFurthest),
                  at::where(is_known, levels, level_counts + 0 * levels) + first_slots},
                 1);
}

Tensor LogColumns::log_stretches(const Tensor& x) const {
  return at::hypot((x.index_select(1, numbers) - centres).nan_to_num(0) * warped, widths).log() +
         scales.log();
}

Tensor LogColumns::decode(const Tensor& z) const {
  const auto u = means + scales * z;
  return centres + widths * at::where(warped > 0, u.sinh(), u);
}

Memory::Memory(const Tensor& memories, std::int64_t numbers) {
  std::int64_t first = 0;
  for (auto* part : {&level, &average, &count, &last, &earlier, &last_age, &earlier_age}) {
    *part = memories.slice(1, first, first + numbers);
    first += numbers;
  }
  slots = memories.slice(1, first);
}

Tensor Memory::slots_after(const Tensor& cells) const {
  const auto given = cells.slice(1, level.size(1));
  return at::where(given.isnan(), slots, given);
}

Tensor LevelFilter::offsets(const Memory& memory, const Tensor& cells) const {
  return mode_offsets.index({(memory.slots_after(cells) + 1).to(at::kLong)}).sum(1);
}

Tensor LevelFilter::start(std::int64_t categories) const {
  const auto none = at::zeros_like(rates);
  return at::cat({none.repeat({5}), none.repeat({2}) + Memory::kNeverSeen,
                  rates.new_full({categories}, -1)})
      .unsqueeze(0);
}

Tensor LevelFilter::after(const Tensor& memories, const Tensor& cells) const {
  const Memory memory(memories, rates.numel());
  const bool has_modes = memory.slots.size(1) > 0;
  const auto z = has_modes ? cells.slice(1, 0, rates.numel()) - offsets(memory, cells) : cells;
  const auto drifts = (~is_anchored()).type_as(rates);

  const auto is_seen =
      (z - memory.level).abs() <= at::where(wanders(), INFINITY, kWild + 0 * rates);
  const auto seen = is_seen.type_as(z);
  const auto value = at::where(is_seen, z, memory.last);
  const auto count = memory.count + seen;
  // Early on, both are plain means of the values so far.
  const auto early = count.clamp_min(1).reciprocal();
  const auto average = memory.average.lerp(value, seen * early.clamp_min(kAverageRate));
  const auto gap = at::where(wanders(), value, average) - memory.level;
  const auto square =
      (gap * at::where(wanders(), 0.0, 1 / limits)).square() * (count > drifts * kSettling / rates);
  // A number that has not been seen to drift holds its level more firmly.
  const auto grip = (1 - drifts) / 4;
  const auto level = memory.level + seen * rates.maximum(drifts * early) * gap /
                                        (1 + square * (1 + grip * square));
  return at::cat({level, average, count, value, at::where(count > 1, memory.last, value),
                  (memory.last_age + 1) * (1 - seen), memory.last_age,
                  has_modes ? memory.slots_after(cells) : memory.slots},
                 1);
}

Tensor LevelFilter::memories(const Ticks& ticks, const Tensor& cells, Scan& scan) const {
  return scan({.start = [&] { return start(cells.size(1) - rates.numel()); },
               .step = [&](const Tensor& before,
                           const Tensor& in) { return at::cat({after(before, in), before}, 1); }},
              ticks, cells);
}

Tensor Envelope::margins(const Memory& memory, const Tensor& wanders) const {
  const auto run = memory.count / training_length;
  return spans * (kGrowth * at::where(wanders, run.sqrt(), run)).clamp_max(kWidest);
}

Tensor Regression::features(const Memory& memory, const Tensor& cells) const {
  const auto slots = memory.slots_after(cells);
  return at::cat({(memory.last - memory.level) / spreads, (memory.earlier - memory.level) / spreads,
                  indicators(slots, switch_costs),
                  indicators(at::where(memory.slots < 0, slots, memory.slots), switch_costs),
                  at::ones_like(cells.slice(1, 0, 1))},
                 1);
}

Tensor Regression::predict(const Tensor& features) const {
  const auto count = spreads.numel();
  const auto tame = features.clamp(-kLargestContext, kLargestContext);
  const auto rest = features - tame;
  return tame.mm(coefficients) + rest.slice(1, 0, count) * coefficients.diagonal() +
         rest.slice(1, count, 2 * count) * coefficients.diagonal(-count);
}

Tensor Regression::carries() const {
  const auto count = spreads.numel();
  const auto own = coefficients.diagonal().square() + coefficients.diagonal(-count).square();
  return own.slice(0, 0, count) / spreads.square() + 1e-6;
}

LogRows LogRows::select(const Tensor& rows) const {
  auto some = *this;
  for (auto* part : {&some.x, &some.spans, &some.cells, &some.season.offsets, &some.season.spreads,
                     &some.season.features, &some.paces, &some.memories})
    *part = part->index_select(0, rows);
  return some;
}

LogRows LogContext::follow(const Ticks& ticks, const Totals::Gains& gains, Scan& scan) const {
  const auto encoded = columns.encode(gains.x);
  const auto z = encoded.slice(1, 0, numbers());
  const auto season = calendar.season(ticks, z, scan);
  const auto cells = at::cat({z - season.offsets, encoded.slice(1, numbers())}, 1);
  return {.x = gains.x,
          .spans = gains.spans,
          .cells = cells,
          .season = season,
          .paces = ticks.paces,
          .memories = filter.memories(ticks, cells, scan)};
}

Innovations LogContext::innovations(const LogRows& rows) const {
  const Memory memory(rows.memories, numbers());
  const auto& cells = rows.cells;
  const auto z = cells.slice(1, 0, numbers());
  const auto features = regression.features(memory, cells);
  const auto margins = envelope.margins(memory, filter.wanders()) +
                       Envelope::kRestless * regression.noises * (rows.season.spreads - 1);
  const auto held = [&](const Tensor& values) {
    return values.clamp(envelope.floors - margins, envelope.ceilings + margins);
  };
  const auto prediction =
      held(filter.offsets(memory, cells) + memory.level + regression.predict(features));

  const auto age = memory.last_age.maximum(memory.earlier_age);
  const auto unknown =
      at::where(age >= Memory::kNeverSeen,
                at::where(filter.is_anchored(), kAnchoredStart, kDriftingStart + 0 * filter.rates),
                regression.spreads.square() * at::where(filter.wanders(), 1 + age, 1.0));
  const auto widening =
      (1 + (regression.carries() * age.square()).minimum(unknown / regression.noises.square()))
          .sqrt() *
      widths(rows);
  const auto missing = z.isnan().type_as(z);
  // Knowing little of the past excuses nothing beyond the envelope.
  const auto beyond = z - held(z);
  const auto filled = with_missing_filled(
      ((z - beyond - prediction) / widening + beyond).nan_to_num(0), missing, regression.whitening);
  const auto residuals = filled.slice(1, 0, -1);

  const auto slots = cells.slice(1, numbers());
  const auto switches = (memory.slots + 1) * regression.switch_costs.size(1) + slots.nan_to_num(0);
  const auto switch_costs = regression.switch_costs.take(switches.to(at::kLong)) * ~slots.isnan();
  std::vector contexts{features.slice(1, 0, -1), memory.level * filter.recurs,
                       rows.season.features};
  if (scalar(diffusion.max()) > 0) contexts.push_back(rows.paces.log());
  auto stretches =
      ((columns.log_stretches(rows.x) + widening.log() * (beyond == 0)) * (1 - missing)).sum(1);
  if (totals.places.numel() > 0)
    stretches =
        stretches + (rows.spans.log() * ~rows.x.index_select(1, totals.places).isnan()).sum(1);
  return {.contexts =
              at::cat(contexts, 1).clamp(-Regression::kLargestContext, Regression::kLargestContext),
          .prediction = prediction,
          .widening = widening,
          .residuals = residuals,
          .whitened = residuals.mm(regression.whitening),
          .is_missing = missing,
          .beyond = beyond,
          .switch_costs = switch_costs,
          .offsets =
              stretches + switch_costs.sum(1) - regression.log_determinant - filled.select(1, -1),
          .is_plain = (age + missing).sum(1) == 0};
}

}  // namespace ergon
