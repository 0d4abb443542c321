#include "columns/schema.hpp"

#include <numbers>

#include "density/shrinkage.hpp"
#include "scoring/p_values.hpp"

namespace ergon {
namespace {

/// Keeps the map invertible when columns are collinear.
constexpr double kSmallestEigenvalue = 1e-10;

// Each column lies along memory in what these two give, so that later passes run down the rows, and
// not across a few columns.

Tensor columns_at(const Tensor& values, const Tensor& places) {
  return values.t().index_select(0, places).t();
}

/// `[N, size]`: the columns of `values` added up at their `places`.
Tensor added_at(const Tensor& values, const Tensor& places, std::int64_t size) {
  return values.new_zeros({size, values.size(0)}).index_add(0, places, values.t()).t();
}

/// It keeps rising with the distance, so that the score points back.
Tensor penalty(const Tensor& distances, const Tensor& tolerances, const Tensor& novelties,
               const Tensor& units) {
  return at::where(distances > tolerances, novelties * (1 + (distances / units).log1p()), 0.0);
}

/// A piecewise-linear map of each column, and its slope.
std::pair<Tensor, Tensor> through(const Tensor& values, const Tensor& from, const Tensor& to,
                                  const Tensor& slopes) {
  const auto segments = count_below(from.slice(1, 1), values.nan_to_num(0).t(), /*or_equal=*/true);
  const auto slope = slopes.gather(1, segments).t();
  return {to.gather(1, segments).t() + slope * (values - from.gather(1, segments).t()), slope};
}

}  // namespace

Schema::Schema(std::vector<Transform> transforms)
    : transforms_(std::move(transforms)), tables_(tabulate(transforms_, layout_)) {
  for (const auto& transform : transforms_) columns_ = std::max(columns_, transform.column + 1);
  for (const auto& [name, tensor] : tables_) register_buffer(name, tensor);
  mean_ = register_buffer("mean", at::zeros({layout_.continuous}, at::kDouble));
  whitening_ = register_buffer("whitening", at::eye(layout_.continuous, at::kDouble));
  colouring_ = register_buffer("colouring", whitening_.clone());
  log_determinant_ = register_buffer("log_determinant", at::zeros({}, at::kDouble));
  exclusions_ =
      register_buffer("exclusions", at::empty({layout_.indicators() + 1, 0}, at::kDouble));
  points_ = register_buffer("points", mean_.unsqueeze(0) + 0.5);
  last_dates_ = register_buffer("last_dates", at::empty({0}, at::kDouble));
  dated_by_ = register_buffer("dated_by", at::empty({0}, at::kDouble));
  later_costs_ = register_buffer("later_costs", at::empty({0}, at::kDouble));
  stand_ins_ = register_buffer("stand_ins", at::empty({0}, at::kDouble));
}

void Schema::whiten(const Tensor& y, bool shrinks) {
  if (layout_.continuous == 0) return;
  const auto coordinates = layout_.coordinates_of(y);
  mean_.copy_(coordinates.mean(0));
  const auto deviations = coordinates.std(0, /*unbiased=*/false).clamp_min(1e-12);
  const auto standard = (coordinates - mean_).div_(deviations);
  // The symmetric root of the correlations keeps each latent column close to its own.
  const auto [values, vectors] = at::linalg_eigh(
      shrunk(standard.t().mm(standard) / y.size(0), shrinks ? correlation_shrinkage(standard) : 0));
  const auto roots = values.clamp_min(kSmallestEigenvalue).sqrt();
  whitening_.copy_((vectors / roots).mm(vectors.t()) / deviations.unsqueeze(1));
  colouring_.copy_((vectors * roots).mm(vectors.t()) * deviations);
  log_determinant_.copy_(-roots.log().sum() - deviations.log().sum());
}

void Schema::use_points() {
  points_.set_data(at::special_ndtr(DrawNoise::shared(kPoints, layout_.continuous).normals[0]));
}

Tensor Schema::parts_of(const Tensor& x) const {
  auto parts = columns_at(x, table("part_columns"));
  for (std::int64_t i = 0; const auto& transform : transforms_) {
    if (const auto* remainder = transform.as<Remainder>())
      parts = at::select_scatter(parts, parts.select(1, i) - remainder->sum.of(x), 1, i);
    ++i;
  }
  if (std::ranges::none_of(transforms_, &Transform::is<DatePart>)) return parts;
  const auto& divisors = table("divisors");
  const auto& periods = table("periods");
  parts = parts - table("shifts");
  parts = at::where(divisors > 0, (parts / divisors.clamp_min(1)).floor(), parts);
  return at::where(periods > 0, parts.remainder(periods.clamp_min(1)), parts);
}

Tensor Schema::on_heaps(const Tensor& levels) const {
  return added_at(levels, table("level_coordinates"), layout_.continuous + 1)
             .slice(1, 0, layout_.continuous) > 0;
}

Schema::Encoded Schema::parts_to_y(const Tensor& parts, const Tensor& uniforms) const {
  const auto candidates = columns_at(parts, table("level_parts"));
  const auto is_level = (candidates >= table("level_lows")) & (candidates < table("level_highs"));
  const auto level_costs =
      table("level_costs") + penalty((candidates - table("level_values")).abs(),
                                     table("level_tolerances"), table("level_novelties"),
                                     table("level_units"));
  const auto levels = is_level.type_as(parts);
  const auto indicators =
      added_at(levels, table("level_places"), layout_.indicators() + std::ssize(transforms_))
          .slice(1, 0, layout_.indicators()) +
      0 * columns_at(parts.detach(), table("indicator_parts"));

  const auto values = columns_at(parts, table("coordinate_parts"));
  const auto& widths = table("widths");
  auto costs = penalty((table("lows") - values).maximum(values - table("highs")).relu(),
                       table("tolerances"), table("novelties"), widths);
  auto heights = uniforms.defined() ? values + table("steps") * (uniforms - 0.5) : values;
  if (table("knots").size(1) > 1) {
    const auto [mapped, slopes] =
        through(heights, table("knots"), table("heights"), table("slopes"));
    // The slope within one step is no guide to the neighbouring values, so the score leaves it out.
    heights = at::where(table("steps") > 0, mapped.detach() + (heights - heights.detach()), mapped);
    costs = costs - slopes.log();
  }
  const auto centred = heights - table("centres");
  const auto u = centred / widths;
  auto coordinates = u;
  auto stretch = 1 + 0 * u;
  if (is_warped()) {
    // LibTorch's own asinh has no vector form.
    const auto bent = u * table("warped");
    const auto sign = at::ones_like(bent).copysign(bent.detach());
    stretch = at::hypot(bent, stretch);
    coordinates = (u - bent).addcmul(sign, stretch.addcmul(sign, bent).log());
  }
  costs = costs + (stretch * widths).log();
  if (layout_.has_levels()) {
    const auto is_heap = on_heaps(levels);
    const auto normals = uniforms.defined() ? at::special_ndtri(uniforms) : NAN * widths;
    coordinates = at::where(is_heap, table("filler_means") + table("filler_deviations") * normals,
                            coordinates);
    costs = at::where(is_heap,
                      -normals.square() / 2 -
                          (std::sqrt(2 * std::numbers::pi) * table("filler_deviations")).log(),
                      costs);
  }
  auto offsets = costs.nansum(1) + at::where(is_level, level_costs, 0.0).sum(1) - log_determinant_;
  if (exclusions_.size(1) > 0) {
    const auto has = indicators.nan_to_num(2).mm(exclusions_.slice(0, 0, -1)) == exclusions_[-1];
    offsets = offsets + kExcludedEnergy * has.unflatten(1, {-1, 2}).all(2).type_as(parts).sum(1);
  }
  return {.y = at::cat({coordinates, indicators}, 1).contiguous(), .offsets = offsets};
}

Tensor Schema::values_at(const Tensor& y) const {
  const auto& warped = table("warped");
  auto values = table("centres") +
                table("widths") * (is_warped() ? at::where(warped > 0, (y * warped).sinh(), y) : y);
  if (table("knots").size(1) > 1)
    values = through(values, table("heights"), table("knots"), 1 / table("slopes")).first;
  return values;
}

Tensor Schema::made_valid(Tensor values) const {
  if (is_warped()) values = values.clamp(table("floors"), table("ceilings"));
  // What little lies past a bound is mirrored, so that no heap grows on the bound.
  const auto low = table("lows") - table("steps") / 2;
  const auto high = table("highs") + table("steps") / 2;
  const auto within = values.clamp(low, high);
  values = within + (within - values);
  const auto& grids = table("grids");
  const auto& scales = table("scales");
  if (std::ranges::any_of(transforms_, [](const Transform& one) { return one.rounding.snaps; }))
    values =
        at::where(grids > 0,
                  table("origins") + ((values - table("origins")) / grids).round() * grids, values);
  if (std::ranges::any_of(transforms_,
                          [](const Transform& transform) { return transform.decimals >= 0; }))
    values = at::where(scales > 0, (values * scales).round() / scales, values);
  // Adding 0 turns −0 into 0.
  return values.clamp(table("lows"), table("highs")) + 0.0;
}

Tensor Schema::parts_to_cells(const Tensor& parts, bool snaps) const {
  auto x = added_at(parts * table("divisors").clamp_min(1) +
                        at::where(table("periods") > 0, 0.0, table("shifts")),
                    table("part_columns"), columns_);
  const auto rounded = [&](const Transform& transform, const Tensor& cells) {
    const double scale = std::pow(10.0, transform.decimals);
    return snaps && transform.decimals >= 0 ? (cells * scale).round() / scale + 0.0 : cells;
  };
  for (const auto& transform : transforms_) {
    if (const auto* copy = transform.as<Collinear>(); copy != nullptr && snaps)
      x = x.select_scatter(rounded(transform, copy->sum.of(x) + copy->intercept)
                               .clamp(transform.bounds.low, transform.bounds.high),
                           1, transform.column);
  }
  // These come last, since their sources may be collinear.
  for (const auto& transform : transforms_) {
    if (const auto* remainder = transform.as<Remainder>())
      x = x.select_scatter(rounded(transform, remainder->sum.of(x) + x.select(1, transform.column)),
                           1, transform.column);
  }
  return x;
}

Tensor Schema::y_to_x(const Tensor& y, const Tensor& uniforms, bool snaps) const {
  const auto count = std::ssize(transforms_);
  const auto indicators = (layout_.indicators_of(y) > 0.5).type_as(y);
  const auto slots =
      at::cat({indicators, 1 - added_at(indicators, table("indicator_parts"), count)}, 1);
  const auto uniform =
      uniforms.defined() ? columns_at(uniforms, table("level_parts")) : 0 * table("share_lows");
  const auto levels = columns_at(slots, table("level_places")) *
                      ((uniform >= table("share_lows")) & (uniform < table("share_highs")));
  const auto smooth = values_at(layout_.coordinates_of(y).t().contiguous().t());
  auto values = snaps ? made_valid(smooth) : smooth;
  if (table("level_values").numel() > 0) values = values.masked_fill(on_heaps(levels), 0);
  return parts_to_cells(added_at(levels * table("level_values"), table("level_parts"), count)
                            .t()
                            .index_add(0, table("coordinate_parts"), values.t())
                            .t(),
                        snaps)
      .contiguous();
}

Schema::Encoded Schema::at_points(const Tensor& x) const {
  const auto count = points_.size(0);
  if (count == 1) return x_to_y(x, points_);
  auto parts = parts_of(x).unsqueeze(1).repeat({1, count, 1});
  if (stand_ins_.numel() > 0) parts = at::where(is_later(x).unsqueeze(1), stand_ins_, parts);
  return parts_to_y(parts.flatten(0, 1),
                    (points_ + at::zeros_like(x.slice(1, 0, 1)).unsqueeze(2)).flatten(0, 1));
}

Tensor Schema::over_points(const Tensor& energies) const {
  const auto count = points_.size(0);
  return count == 1 ? energies + 0
                    : std::log(count) - (-energies.unflatten(0, {-1, count})).logsumexp(1);
}

Tensor Schema::energy(const Tensor& x, const Function& latent_energy) const {
  if (x.size(0) == 0) return x.sum(1);
  const auto [y, offsets] = at_points(x);
  const auto energies = over_points(latent_energy(y_to_z(y)) + offsets);
  return rules_.empty() ? energies : energies + rules_.penalty(x);
}

Tensor Schema::draw_uniforms(std::int64_t rows, Generator& generator) const {
  return has_pooled_levels() ? at::rand({rows, std::ssize(transforms_)}, generator, at::kDouble)
                             : Tensor();
}

bool Schema::is_warped() const {
  return std::ranges::any_of(transforms_, &ColumnWarp::bends, &Transform::warp);
}

bool Schema::is_linear() const {
  return std::ranges::all_of(transforms_, [](const Transform& transform) {
    return !transform.warp.bends && transform.knots.xs.empty();
  });
}

bool Schema::has_pooled_levels() const { return (table("share_highs") < 1).any().item<bool>(); }

}  // namespace ergon
