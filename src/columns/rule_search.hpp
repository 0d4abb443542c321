#pragma once

#include "columns/rules.hpp"
#include "columns/transform_choice.hpp"

namespace ergon {

/// The rules that hold in every row of `x`, and that chance would not explain.
Rules find_rules(const Tensor& x, const std::vector<ColumnSpec>& specs,
                 const std::vector<Transform>& transforms);

}  // namespace ergon
