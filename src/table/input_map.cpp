#include "table/input_map.hpp"

namespace ergon {

const std::array<std::pair<const char*, Tensor InputMap::*>, 21> InputMap::kTensors{{
    {"columns", &InputMap::columns},
    {"others", &InputMap::others},
    {"shifts", &InputMap::shifts},
    {"periods", &InputMap::periods},
    {"divisors", &InputMap::divisors},
    {"centres", &InputMap::centres},
    {"widths", &InputMap::widths},
    {"warped", &InputMap::warped},
    {"level_counts", &InputMap::level_counts},
    {"lows", &InputMap::lows},
    {"highs", &InputMap::highs},
    {"scales", &InputMap::scales},
    {"parts", &InputMap::parts},
    {"starts", &InputMap::starts},
    {"slopes", &InputMap::slopes},
    {"heights", &InputMap::heights},
    {"means", &InputMap::means},
    {"blanks", &InputMap::blanks},
    {"is_linear", &InputMap::is_linear},
    {"landmarks", &InputMap::landmarks},
    {"reach", &InputMap::reach},
}};

Tensor InputMap::parts_of(const Tensor& x) const {
  auto values =
      x.index_select(1, columns) - at::where(others == columns, shifts, x.index_select(1, others));
  values = at::where(periods > 0, values.remainder(periods.clamp_min(1)), values);
  values = at::where(divisors > 0, (values / divisors.clamp_min(1)).floor(), values);
  const auto is_new =
      (level_counts > 0) & ((values < 0) | (values >= level_counts) | (values != values.floor()));
  const auto scaled = (values - centres) / widths;
  return at::where(warped > 0, scaled.asinh(), scaled).masked_fill(is_new, NAN);
}

Tensor InputMap::features_of(const Tensor& values) const {
  const auto past = values.index_select(1, parts) - starts;
  const auto risen = at::where(slopes > 0, (past * slopes).clamp(0, 1), (past == 0).type_as(past));
  return at::where(past.isnan(), blanks, risen * heights - means);
}

Tensor InputMap::distances(const Tensor& values) const {
  const auto scaled = (values * scales).nan_to_num(0).clamp(-1e6, 1e6);
  return scaled.square().sum(1, /*keepdim=*/true) - 2 * scaled.mm(landmarks.t()) +
         values.isnan().logical_not().type_as(values).mm(landmarks.square().t());
}

Tensor InputMap::is_outside(const Tensor& x) const {
  const auto values = parts_of(x);
  const auto is_new = values.isnan() & (level_counts > 0) & ~x.index_select(1, columns).isnan();
  return ((values < lows) | (values > highs) | is_new).any(1) | (distances(values).amin(1) > reach);
}

}  // namespace ergon
