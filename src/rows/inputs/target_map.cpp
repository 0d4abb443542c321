#include "rows/inputs/target_map.hpp"

namespace ergon {
namespace {

std::shared_ptr<Schema> schema_of(std::vector<Transform> transforms, void (*change)(Transform&)) {
  for (auto& transform : transforms) {
    transform.filler = {.mean = NAN, .deviation = NAN};
    change(transform);
  }
  return std::make_shared<Schema>(std::move(transforms));
}

/// With no heaps, as the transform of this column.
Transform smoothed(Transform transform, std::int64_t column) {
  transform.levels.clear();
  transform.column = column;
  return transform;
}

}  // namespace

TargetMap::TargetMap(Description description)
    : description_(std::move(description)),
      schema_(register_module("schema", schema_of(description_.transforms, [](Transform&) {}))),
      lenient_(register_module("lenient",
                               schema_of(description_.transforms,
                                         [](Transform& transform) { transform.novelty = 0; }))) {
  const auto& transforms = description_.transforms;
  if (std::ranges::any_of(transforms, &Transform::Rounding::step, &Transform::rounding))
    schema_->use_points();
  description_.means.resize(schema_->layout().continuous, 0);
  description_.deviations.resize(schema_->layout().continuous, 1);
  std::vector<double> values;
  std::vector<std::int64_t> slots;
  std::vector<double> limits;
  std::vector<std::int64_t> measured;
  std::vector<Transform> smooth;
  std::vector coordinates{at::empty({0}, at::kDouble)};
  coordinates.reserve(transforms.size() + 1);
  for (const auto& transform : transforms) {
    auto& own = places_.emplace_back(Places{.first_slot = shape_.slots(),
                                            .first_atom = std::ssize(values),
                                            .atoms = std::ssize(transform.levels),
                                            .is_category = transform.is_category()});
    for (const auto& level : transform.levels) {
      values.push_back(level.value);
      slots.push_back(own.first_slot + level.slot);
      own.slots = std::max(own.slots, level.slot + 1);
    }
    auto heaps = at::tensor(values).slice(0, own.first_atom);
    if (transform.has_coordinate()) {
      own.coordinate = shape_.outputs++;
      shape_.gates.push_back(own.slots > 0 ? std::ssize(shape_.groups) : -1);
      measured.push_back(std::ssize(places_) - 1);
      smooth.push_back(smoothed(transform, own.coordinate));
      heaps = (Schema({smoothed(transform, 0)}).x_to_y(heaps.unsqueeze(1)).y.flatten() -
               description_.means[own.coordinate]) /
              description_.deviations[own.coordinate];
      // A warp would let a light, wide component drag the mean anywhere.
      const double range = description_.follows_lines && !transform.warp.bends
                               ? Range::kUnbounded
                               : transform.seen.length();
      limits.insert(limits.end(),
                    {std::max(transform.bounds.low, transform.seen.low - 2 * range),
                     std::min(transform.bounds.high, transform.seen.high + 2 * range)});
    }
    coordinates.push_back(heaps);
    if (own.slots > 0) shape_.groups.push_back(own.slots);
  }
  if (!smooth.empty()) smooth_ = register_module("smooth", std::make_shared<Schema>(smooth));
  measured_ = register_buffer("measured", at::tensor(measured));
  means_ = register_buffer("target_means", at::tensor(description_.means));
  deviations_ = register_buffer("target_deviations", at::tensor(description_.deviations));
  bounds_ = register_buffer(
      "target_bounds", at::stack({schema_->tables().at("lows"), schema_->tables().at("highs")}));
  mean_limits_ =
      register_buffer("mean_limits", at::tensor(limits).view({shape_.outputs, 2}).t().contiguous());
  atom_values_ = register_buffer("atom_values", at::tensor(values));
  atom_slots_ = register_buffer("atom_slots", at::tensor(slots));
  atom_coordinates_ = register_buffer("atom_coordinates", at::cat(coordinates));
}

Schema::Encoded TargetMap::to_points(const Schema::Encoded& encoded) const {
  const auto coordinates = (schema_->layout().coordinates_of(encoded.y) - means_) / deviations_;
  std::vector parts{coordinates};
  parts.reserve(1 + 2 * shape_.groups.size());
  for (auto first = shape_.outputs; const auto slots : shape_.groups) {
    const auto indicators = encoded.y.narrow(1, first, slots - 1);
    parts.insert(parts.end(), {1 - indicators.sum(1, /*keepdim=*/true), indicators});
    first += slots - 1;
  }
  return {.y = at::cat(parts, 1),
          .offsets = encoded.offsets + (0 * coordinates + deviations_.log()).nansum(1)};
}

Schema::Encoded TargetMap::at_points(const Tensor& targets) const {
  const auto [points, offsets] = to_points(schema_->at_points(targets));
  const auto count = schema_->points().size(0);
  return {.y = points.unflatten(0, {-1, count}), .offsets = offsets.unflatten(0, {-1, count})};
}

Tensor TargetMap::novelties(const Tensor& targets) const {
  return schema_->x_to_y(targets).offsets - lenient_->x_to_y(targets).offsets;
}

Tensor TargetMap::decode(const Tensor& points) const {
  std::vector parts{points.slice(1, 0, shape_.outputs) * deviations_ + means_};
  parts.reserve(1 + shape_.groups.size());
  for (const auto& own : places_) {
    if (own.slots > 0)
      parts.push_back(points.narrow(1, shape_.outputs + own.first_slot + 1, own.slots - 1));
  }
  return schema_->y_to_x(at::cat(parts, 1));
}

Tensor TargetMap::coordinates_of(const Tensor& values) const {
  return (smooth_->x_to_y(values).y - means_) / deviations_;
}

Tensor TargetMap::values_at(const Tensor& coordinates, const Tensor& limits) const {
  const auto values = values_from(coordinates.flatten(0, 1));
  return schema_->made_valid(values.clamp(limits[0], limits[1])).view_as(coordinates);
}

std::vector<kernel::CellMap> TargetMap::cell_maps() const {
  std::vector<kernel::CellMap> maps;
  for (std::int64_t d = 0; d < shape_.outputs; ++d) {
    const auto row = [&](const char* name) { return values_of(schema_->tables().at(name)[d]); };
    const auto limits = values_of(mean_limits_);
    maps.push_back({.shift = description_.means[d],
                    .scale = description_.deviations[d],
                    .bends = row("warped")[0] > 0,
                    .centre = row("centres")[0],
                    .width = row("widths")[0],
                    .heights = row("heights"),
                    .knots = row("knots"),
                    .slopes = row("slopes"),
                    .least = limits[d],
                    .most = limits[shape_.outputs + d],
                    .origin = row("origins")[0],
                    .grid = row("grids")[0],
                    .decimals = row("scales")[0],
                    .low = row("lows")[0],
                    .high = row("highs")[0]});
  }
  return maps;
}

Forecast TargetMap::forecast(const RowMarginals& marginals, const Tensor& shares) const {
  const auto chances =
      shape_.groups.empty() ? Tensor() : marginals.chances().index_select(1, atom_slots_);
  const auto means =
      shape_.outputs == 0
          ? Tensor()
          : marginals.mean_cells(
                [&](const Tensor& nodes) { return values_at(nodes, mean_limits_); }, cell_maps());
  std::vector<Tensor> estimates;
  std::vector<Tensor> probabilities;
  for (const auto& own : places_) {
    const auto atoms = own.atoms > 0 ? chances.narrow(1, own.first_atom, own.atoms) : Tensor();
    if (own.is_category) {
      probabilities.push_back(atoms);
      estimates.push_back(atoms.argmax(1).type_as(atoms));
    } else if (own.atoms == 0) {
      estimates.push_back(means.select(1, own.coordinate));
    } else {
      const auto from_atoms = atoms.mv(atom_values_.narrow(0, own.first_atom, own.atoms));
      estimates.push_back(own.coordinate < 0 ? from_atoms
                                             : from_atoms + (1 - atoms.sum(1)).relu() *
                                                                means.select(1, own.coordinate));
    }
  }
  const auto stacked = at::stack(estimates, 1);
  probabilities.push_back(stacked.slice(1, 0, 0));
  return {.estimates = stacked,
          .quantiles = shares.defined() ? quantiles(marginals, chances,
                                                    shares + at::zeros_like(stacked.slice(1, 0, 1)))
                                        : stacked.unsqueeze(2).slice(2, 0, 0),
          .probabilities = at::cat(probabilities, 1)};
}

Tensor TargetMap::quantiles(const RowMarginals& marginals, const Tensor& chances,
                            const Tensor& shares) const {
  // For each target, the atom that each of the `[N, Q]` shares falls on, or NaN. For each
  // coordinate, the share of its own distribution that it falls at otherwise.
  std::vector<Tensor> results;
  std::vector<Tensor> wanted;
  for (const auto& own : places_) {
    auto& result = results.emplace_back(NAN * shares);
    if (own.atoms == 0) wanted.push_back(shares);
    if (own.atoms == 0 || own.is_category) continue;
    const auto of_atoms = [&](const Tensor& all) {
      return all.narrow(-1, own.first_atom, own.atoms);
    };
    const auto atoms = of_atoms(chances);
    const auto rest = (1 - atoms.sum(1, /*keepdim=*/true)).clamp_min(1e-12);
    auto ends = atoms.cumsum(1);
    if (own.coordinate >= 0)
      ends =
          ends +
          rest *
              marginals
                  .shares_below(
                      of_atoms(atom_coordinates_).view({1, -1, 1}).expand({-1, -1, shape_.outputs}))
                  .select(2, own.coordinate);
    const auto is_passed = ends.unsqueeze(1) < shares.unsqueeze(2);
    const auto next = is_passed.sum(2).clamp_max(own.atoms - 1);
    result = of_atoms(atom_values_).take(next);
    if (own.coordinate < 0) continue;
    const auto end = ends.gather(1, next);
    result = result.masked_fill((shares > end) | (shares <= end - atoms.gather(1, next)), NAN);
    wanted.push_back((shares - (is_passed * atoms.unsqueeze(1)).sum(2)) / rest);
  }
  if (shape_.outputs > 0) {
    const auto values = values_at(marginals.quantiles(at::stack(wanted, 2)), bounds_);
    for (std::size_t t = 0; t < places_.size(); ++t) {
      if (places_[t].coordinate >= 0)
        results[t] =
            at::where(results[t].isnan(), values.select(2, places_[t].coordinate), results[t]);
    }
  }
  return at::stack(results, 1);
}

}  // namespace ergon
