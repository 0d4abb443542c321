#pragma once

#include <nlohmann/json.hpp>

#include "core/tensor.hpp"
#include "ergon/model.hpp"

namespace ergon::report {

/// The pairs of columns whose joint shares in `draws` are furthest from those in `data`, each with
/// the combination that is most at fault.
nlohmann::json worst_pairs(const Model& model, const Tensor& data, const Tensor& draws);

}  // namespace ergon::report
