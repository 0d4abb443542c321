#pragma once

#include "columns/schema.hpp"
#include "sampling/target.hpp"

// The schema encodes a total as its remainder, which is unknown while one of its terms is missing.
// So the remainder and the other terms are drawn, and that one is solved for.
namespace ergon {

/// `[N]`: whether each row has a total, but not all of its terms.
Tensor has_open_total(const Schema& schema, const Tensor& x);

struct WeightedRows {
  Tensor rows;         ///< `[N, S, columns]`
  Tensor log_weights;  ///< `[N, S]`, whose log-sum is minus the energy of the observed cells.
};

/// `drawn` are `[N, S, columns]` completions of `x` from `proposal`, whose totals are their own.
WeightedRows meet_totals(const Schema& schema, const Target& target, const Conditional& proposal,
                         const Tensor& x, const Tensor& drawn);

}  // namespace ergon
