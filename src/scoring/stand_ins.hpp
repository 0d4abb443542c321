#pragma once

#include <functional>

#include "core/limits.hpp"
#include "core/rows.hpp"

// What a model stores where it would otherwise need rows of its data.
namespace ergon {

/// The means of separate groups of `size` different rows, which lie close together in `places`.
/// What is left over after the last whole group is not used.
Tensor group_means(const Tensor& rows, const Tensor& places, std::int64_t size = kFewestRowsInMean);

/// Rows whose columns are drawn apart, each from a smoothed copy of its values in `x`.
Tensor column_draws(const Tensor& x, const Levels& levels, std::int64_t count,
                    Generator& generator);

/// A model is surer of its own draws than of real rows. So this adds noise to the columns that
/// `moves` marks, until each draw is as unlikely as the real row of its rank. `real_energies` rise.
Tensor widened_draws(const Tensor& draws, const Tensor& moves,
                     const std::function<Tensor(const Tensor&)>& energy,
                     const Tensor& real_energies, Generator& generator);

}  // namespace ergon
