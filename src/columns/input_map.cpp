#include "columns/input_map.hpp"

#include "columns/input_loops.hpp"
#include "density/exact_energy.hpp"

namespace ergon {

namespace {

constexpr std::array<std::pair<const char*, Tensor InputMap::*>, 23> kTensors{{
    {"columns", &InputMap::columns},
    {"others", &InputMap::others},
    {"shifts", &InputMap::shifts},
    {"periods", &InputMap::periods},
    {"divisors", &InputMap::divisors},
    {"centres", &InputMap::centres},
    {"widths", &InputMap::widths},
    {"warped", &InputMap::warped},
    {"level_counts", &InputMap::level_counts},
    {"first_levels", &InputMap::first_levels},
    {"is_learnt", &InputMap::is_learnt},
    {"lows", &InputMap::lows},
    {"highs", &InputMap::highs},
    {"scales", &InputMap::scales},
    {"parts", &InputMap::parts},
    {"starts", &InputMap::starts},
    {"slopes", &InputMap::slopes},
    {"heights", &InputMap::heights},
    {"means", &InputMap::means},
    {"blanks", &InputMap::blanks},
    {"centroids", &InputMap::centroids},
    {"most_missing", &InputMap::most_missing},
    {"reach", &InputMap::reach},
}};

}  // namespace

InputFeatures::InputFeatures() {
  for (const auto& [name, member] : kTensors) map.*member = register_buffer(name, at::empty({0}));
}

void InputFeatures::fit(const GivenCells& given, Notices& notices) {
  const auto fitted = fit_inputs(given, notices);
  for (const auto& [name, member] : kTensors) (map.*member).set_data((fitted.*member).contiguous());
}

Tensor InputFeatures::readers(std::int64_t columns) const {
  const auto places = at::arange(columns).unsqueeze(1);
  return (places == map.columns.take(map.parts)) | (places == map.others.take(map.parts));
}

FeatureKind input_features() {
  return {.name = "inputs", .make = make_as<Features, InputFeatures>, .suits_time = false};
}

Tensor InputMap::parts_of(const Tensor& x) const {
  if (suits_exact_kernel(x)) return parts_by_loop(*this, x);
  auto values =
      x.index_select(1, columns) - at::where(others == columns, shifts, x.index_select(1, others));
  values = at::where(periods > 0, values.remainder(periods.clamp_min(1)), values);
  values = at::where(divisors > 0, (values / divisors.clamp_min(1)).floor(), values);
  const auto levels = values.nan_to_num(0).minimum(level_counts - 1).relu().floor();
  const auto is_new =
      (level_counts > 0) &
      ((values != levels) | (is_learnt.take(first_levels + levels.to(at::kLong)) == 0));
  const auto scaled = (values - centres) / widths;
  return at::where(warped > 0, scaled.asinh(), scaled).masked_fill(is_new, NAN);
}

Tensor InputMap::features_of(const Tensor& values) const {
  if (suits_exact_kernel(values)) return features_by_loop(*this, values);
  const auto past = values.index_select(1, parts) - starts;
  const auto risen =
      at::where(slopes > 0, (past * slopes).clamp(0, 1), (past.abs() <= -slopes).type_as(past));
  return at::where(past.isnan(), blanks, risen * heights - means);
}

Tensor InputMap::distances(const Tensor& values) const {
  const auto scaled = (values * scales).nan_to_num(0).clamp(-1e6, 1e6);
  return scaled.square().sum(1, /*keepdim=*/true) - 2 * scaled.mm(centroids.t()) +
         values.isnan().logical_not().type_as(values).mm(centroids.square().t());
}

Tensor InputMap::is_cell_of(const std::vector<std::int64_t>& places) const {
  return at::isin(columns, at::tensor(places)) & (others == columns) & (periods == 0);
}

Tensor InputMap::outside_column(const Tensor& x) const {
  const auto values = parts_of(x);
  if (!suits_exact_kernel(x)) return outside_column_of(x, values);
  const auto some = rows_in_doubt(*this, values);
  return at::full({x.size(0)}, -1, at::kLong)
      .index_copy_(0, some,
                   outside_column_of(x.index_select(0, some), values.index_select(0, some)));
}

Tensor InputMap::outside_column_of(const Tensor& x, const Tensor& values) const {
  const auto is_missing = values.isnan();
  const auto is_new =
      is_missing & (level_counts > 0) & ~highs.isnan() & ~x.index_select(1, columns).isnan();
  const auto is_past = (values < lows) | (values > highs);
  const auto [distance, nearest] = distances(values).min(1, /*keepdim=*/true);
  const auto gaps = (values * scales - centroids.index_select(0, nearest.flatten())).abs();
  const auto lacks_many = is_missing.sum(1, /*keepdim=*/true) > most_missing;
  // Each kind of reason outranks the next.
  const auto reasons = 4 * (is_past | is_new) + 2 * (lacks_many & is_missing) +
                       (distance > reach) * 0.5 + (1 - 1 / (1 + gaps.nan_to_num(0))) / 4;
  const auto [reason, part] = reasons.max(1);
  return at::where(reason >= 0.5, columns.take(part), -1);
}

}  // namespace ergon
