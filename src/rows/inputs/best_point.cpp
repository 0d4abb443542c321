#include "rows/inputs/best_point.hpp"

#include <numbers>

#include "density/exact_energy.hpp"
#include "export/tracer.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDraws = 32;  // And as many components' centres.
constexpr std::int64_t kSteps = 8;
constexpr double kProbe = 0.05;  // In widths: the gradient is a difference over twice this.
constexpr std::array kLengths{0.0, 0.01, 0.03, 0.1, 0.25, 0.6, 1.5, 4.0};  // Tried at each step.

/// A mean could hardly occur if its density is this share of a Gaussian's of the same spread.
constexpr double kHardly = 0.01;
/// The same for several targets: the empty middle of a ring gets a tail from every side.
constexpr double kHardlyTogether = 0.1;
// A gap is no matter if it is under about these shares of the row's deviation, or of all rows'.
constexpr double kOwnBlur = 0.1;
constexpr double kLeastBlur = 0.03;
constexpr double kMostlyMeasured = 0.9;  // A mean is meant to lie between a heap and the rest.

/// `[N, S, W]` points, whose components are in proportion to their weights.
Tensor fixed_points(const ConditionalEnergy& energy, const RowMixtures& base) {
  const auto& shape = energy.shape();
  const auto count = base.means.size(0);
  // Multiples of irrational numbers spread evenly, and need no generator.
  const auto places = at::arange(2 * kDraws, at::kDouble).unsqueeze(1) + 0.5;
  const auto axes = at::arange(std::ssize(shape.groups) + shape.outputs, at::kDouble);
  const auto spread = (places * (axes + 1 + std::numbers::phi).sqrt()).frac();
  const auto uniforms =
      at::cat({places / (2 * kDraws), spread.slice(1, shape.outputs)}, 1).expand({count, -1, -1});
  const auto logits = (spread / (1 - spread)).log().slice(1, 0, shape.outputs).clamp(-3, 3);
  const auto normals = (0.6 * logits * (places.floor().remainder(2))).expand({count, -1, -1});
  return base.place(uniforms, normals, shape.groups);
}

Tensor is_impossible(const ConditionalEnergy& energy, const TargetMap& targets,
                     const ConditionalEnergy::Given& rows, const Tensor& means) {
  const auto point = targets.coordinates_of(means.index_select(1, targets.measured())).unsqueeze(1);
  const auto deviation = rows.whole.mean_and_deviation().second;
  auto blurred = rows.whole;
  const auto blur = (kOwnBlur * deviation).clamp_min(kLeastBlur).square();
  blurred.log_scales = log_of(exp_of(2 * blurred.log_scales) + blur.unsqueeze(1)) / 2;
  auto log_density = blurred.log_density(point).squeeze(1);
  if (rows.log_z.defined())
    log_density = log_density - energy.correction_at(rows, point).squeeze(1) - rows.log_z;
  const auto gaussian = -(2 * std::numbers::pi * (deviation.square() + blur)).log().sum(1) / 2;
  const auto measured = exp_of(rows.base.log_weights + rows.log_presence.sum(2)).sum(1);
  const double least = energy.shape().outputs > 1 ? kHardlyTogether : kHardly;
  return (log_density < gaussian + std::log(least)) & (measured > kMostlyMeasured);
}

}  // namespace

Tensor modes_of(const ConditionalEnergy& energy, const TargetMap& targets,
                ConditionalEnergy::Given rows, const Tensor& start) {
  const auto& shape = energy.shape();
  if (shape.groups.empty()) rows.log_z = rows.level = Tensor();
  // In the data's units, and at the valid cells that each point gives.
  const auto log_densities = [&](const Tensor& points) {
    const auto [valid, offsets] = targets.encode(targets.decode(points.flatten(0, 1)), {});
    const auto sizes = points.sizes().slice(0, 2);
    return energy.log_density(rows, valid.unflatten(0, sizes)) - offsets.unflatten(0, sizes);
  };
  const auto likeliest = [&](const Tensor& points) {
    const auto best = log_densities(points).nan_to_num(-1e300).argmax(1).view({-1, 1, 1});
    return points.gather(1, best.expand({-1, 1, points.size(2)}));
  };
  const auto first = likeliest(at::cat(
      {targets.encode(start, {}).y.nan_to_num(0).unsqueeze(1), fixed_points(energy, rows.base)},
      1));
  if (shape.outputs == 0) return targets.decode(first.squeeze(1));

  const auto widths = rows.whole.widths();
  const auto moved = [&](const Tensor& point, const Tensor& steps) {
    return point + at::constant_pad_nd(widths * steps, {0, shape.slots()});
  };
  const auto axes =
      (at::arange(shape.outputs).unsqueeze(1) == at::arange(shape.outputs)).type_as(widths);
  const auto lengths = at::tensor(at::ArrayRef<double>(kLengths)).unsqueeze(1);
  const auto last = traced::repeat(kSteps, first, [&](const Tensor& point, const Tensor& /*i*/) {
    const auto heights = log_densities(moved(point, kProbe * at::cat({axes, -axes})));
    const auto slope =
        (heights.slice(1, 0, shape.outputs) - heights.slice(1, shape.outputs)).nan_to_num(0, 0, 0);
    const auto direction = slope / (slope.square().sum(1, /*keepdim=*/true).sqrt() + 1e-12);
    return likeliest(moved(point, lengths * direction.unsqueeze(1)));
  });
  return targets.decode(last.squeeze(1));
}

Tensor possible_points(const ConditionalEnergy& energy, const TargetMap& targets,
                       const ConditionalEnergy::Given& rows, const Tensor& means,
                       const RowsAt& rows_at) {
  if (energy.shape().outputs == 0) return means;
  const auto is_bad = is_impossible(energy, targets, rows, means);
  // A loop of one step or none, so that C spends nothing on most rows.
  if (traced::is_tracing())
    return traced::repeat(
        1, means,
        [&](const Tensor& start, const Tensor& /*i*/) {
          return modes_of(energy, targets, rows, start);
        },
        is_bad.type_as(means));
  const auto some = is_bad.nonzero().flatten();
  if (some.numel() == 0) return means;
  return means.index_copy(0, some,
                          modes_of(energy, targets, rows_at(some), means.index_select(0, some)));
}

}  // namespace ergon
