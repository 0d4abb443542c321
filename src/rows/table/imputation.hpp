#pragma once

#include "columns/schema.hpp"
#include "core/tensor.hpp"

namespace ergon {

/// `[N, columns, 4]`: for each cell of `x` its estimate, the ends of an interval that holds
/// `level`, and a level's probability. `draws` are `[N, S, columns]` completions with `[N, S]`
/// `weights`.
///
/// An estimate is a valid cell: the mean of a continuous column, the value nearest to the mean of a
/// rounded one, the median where there are heaps or few values, and a category's likeliest level.
Tensor summarise_draws(const Tensor& x, const Tensor& draws, const Tensor& weights,
                       const Schema& schema, double level);

}  // namespace ergon
