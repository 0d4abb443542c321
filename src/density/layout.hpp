#pragma once

#include <numeric>

#include "core/tensor.hpp"

namespace ergon {

/// A latent row is its continuous coordinates, and then 0/1 indicators. A categorical variable has
/// one for each level but its first, which is all zeros.
struct Layout {
  std::int64_t continuous = 0;
  std::vector<std::int64_t> groups = {};  ///< Each variable's number of indicators.

  [[nodiscard]] bool has_levels() const { return !groups.empty(); }
  [[nodiscard]] std::int64_t indicators() const {
    return std::reduce(groups.begin(), groups.end());
  }
  [[nodiscard]] std::int64_t width() const { return continuous + indicators(); }

  [[nodiscard]] Tensor coordinates_of(const Tensor& rows) const {
    return rows.slice(1, 0, continuous);
  }
  [[nodiscard]] Tensor indicators_of(const Tensor& rows) const { return rows.slice(1, continuous); }

  /// Each indicator's variable.
  [[nodiscard]] Tensor owners() const { return at::repeat_interleave(at::tensor(groups)); }

  /// `[N, indicators]` summed to `[N, variables]`.
  [[nodiscard]] Tensor totals(const Tensor& values) const {
    return values.new_zeros({values.size(0), std::ssize(groups)})
        .index_add_(1, owners().to(values.device()), values);
  }
};

}  // namespace ergon
