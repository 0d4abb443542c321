#pragma once

#include "columns/input_map.hpp"

// An input map's work in one pass over rows that are `suits_exact_kernel`. LibTorch takes twenty.
namespace ergon {

Tensor parts_by_loop(const InputMap& map, const Tensor& x);
Tensor features_by_loop(const InputMap& map, const Tensor& values);

/// The places of all rows of parts but those that are whole, within range and near a centroid.
Tensor rows_in_doubt(const InputMap& map, const Tensor& values);

}  // namespace ergon
