#include "rows/inputs/extrapolation.hpp"

#include "density/exact_energy.hpp"
#include "export/tracer.hpp"

namespace ergon {
namespace {

constexpr double kJustLater = 1e-9;
constexpr double kFurthest = 1e6;      // Past an edge, in a part's deviations.
constexpr double kWidestVariance = 9;  // That distance alone adds, in the targets' own.
constexpr double kLeftToBound = 0.1;   // Of the way there, when a line would pass a bound.

}  // namespace

Extrapolation::Extrapolation() {
  for (const auto& [name, tensor] :
       std::initializer_list<std::pair<const char*, Tensor*>>{{"parts", &parts},
                                                              {"edges", &edges},
                                                              {"spreads", &spreads},
                                                              {"slopes", &slopes},
                                                              {"doubts", &doubts},
                                                              {"follows", &follows},
                                                              {"clock", &clock},
                                                              {"weights", &weights},
                                                              {"horizon", &horizon},
                                                              {"forgotten", &forgotten},
                                                              {"group", &group},
                                                              {"drift", &drift},
                                                              {"shares", &shares}})
    *tensor = register_buffer(name, at::empty({0}));
}

Tensor Extrapolation::lateness(const Tensor& x) const {
  return ((x.index_select(1, clock) * weights).sum(1, /*keepdim=*/true) - horizon[0]) / horizon[1];
}

Tensor Extrapolation::seen(const Tensor& x) const {
  return clock.numel() > 0 ? x.masked_fill((lateness(x) > kJustLater) & (forgotten > 0), NAN) : x;
}

Tensor Extrapolation::novelties(const Tensor& x, const Tensor& values) const {
  const auto one = at::ones_like(x.slice(1, 0, 1));
  auto later = 0 * one;
  if (clock.numel() > 0) {
    const auto distance = lateness(x);
    // It grows as a random walk's variance does, and its mean over the horizon is 1.
    later = at::where(distance > kJustLater, (1 + distance.clamp_max(kFurthest)) / 1.5, 0.0);
  }
  return at::cat(
      {one, later, group.numel() > 0 ? values.index_select(1, group).isnan().type_as(x) : 0 * one},
      1);
}

void Extrapolation::apply(RowMixtures& base, const Tensor& x, const InputMap& inputs,
                          const TargetMap& targets) const {
  const auto count = base.means.size(2);
  const auto values = inputs.parts_of(x);
  const auto drifts = novelties(x, values).mm(drift);
  const auto matters = [](const Tensor& sizes) {
    return traced::is_tracing() || sizes.any().item<bool>();
  };
  if (base.log_chances.defined() && matters(drifts)) {
    const auto kept = (-drifts.slice(1, count)).exp().unsqueeze(2);
    base.log_chances = log_of(kept * exp_of(base.log_chances) + (1 - kept) * shares + 1e-300);
  }
  if (count == 0) return;

  auto variances = drifts.slice(1, 0, count);
  const auto own = values.index_select(1, parts).repeat({1, 2});
  const auto sides = at::cat({-at::ones_like(parts), at::ones_like(parts)});
  const auto past = [&](const Tensor& gaps) {
    return (sides * gaps).nan_to_num(0).clamp(0, kFurthest);
  };
  const auto distances = past(own - edges);
  if (parts.numel() > 0 && matters(distances)) {
    const auto is_warped = inputs.warped.take(parts).repeat({2}) > 0;
    const auto lengths = follows * at::where(is_warped, past(own.sinh() - edges.sinh()), distances);
    const auto start =
        targets.values_from(exp_of(base.log_weights).unsqueeze(1).bmm(base.means).squeeze(1));
    const auto within = [&](const Tensor& moved) {
      const auto ends = targets.bounds().unsqueeze(1).lerp(start, kLeftToBound);
      return moved.clamp(ends[0].minimum(start), ends[1].maximum(start));
    };
    const auto end = within(start + lengths.mm(slopes));
    const auto doubt = lengths.mm(doubts);
    const auto places =
        targets.coordinates_of(at::cat({start, end, within(end - doubt), within(end + doubt)}))
            .unflatten(0, {4, -1});
    base.means = base.means + (places[1] - places[0]).unsqueeze(1);
    variances = variances + ((places[3] - places[2]) / 2).square() +
                (distances * spreads).square().sum(1, /*keepdim=*/true).clamp_max(kWidestVariance);
  }
  if (matters(variances))
    base.log_scales = log_of(exp_of(2 * base.log_scales) + variances.unsqueeze(1)) / 2;
}

}  // namespace ergon
