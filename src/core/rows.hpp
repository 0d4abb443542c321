#pragma once

#include <functional>

#include "core/tensor.hpp"
#include "ergon/options.hpp"

// A table's rows as a tensor, where NaN is a missing cell and a category is its level's index.
namespace ergon {

/// The indices of the rows that have a missing cell.
Tensor incomplete_rows(const Tensor& x);

/// The indices of the others.
Tensor complete_rows(const Tensor& x);

/// Applies one function to the complete rows and another to the rest, keeping their order.
Tensor by_completeness(const Tensor& x, const std::function<Tensor(const Tensor&)>& of_complete,
                       const std::function<Tensor(const Tensor&)>& of_incomplete);

/// Throws for an infinity, or a categorical cell that is neither missing nor a level's index. With
/// `allows_unseen`, the index after the last is one too.
void require_cells(const Tensor& x, const std::vector<std::string>& columns, const Levels& levels,
                   std::string_view operation, bool allows_unseen = false);

/// The indices of the columns that have no levels.
Tensor continuous_columns(const Levels& levels);

}  // namespace ergon
