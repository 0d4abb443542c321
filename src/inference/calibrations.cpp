#include "inference/calibrations.hpp"

namespace ergon {
namespace {

constexpr std::size_t kMostCached = 4096;

}  // namespace

Tensor as_reference(const Tensor& energies) {
  const double slack = energies.dtype() == at::kDouble ? 1e-9 : 1e-5;
  return std::get<0>((energies + slack * (1 + energies.abs())).sort());
}

Tensor share_as_high(const Tensor& sorted, const Tensor& energies) {
  const auto total = sorted.size(0) + 1;
  const auto as_high = total - at::searchsorted(sorted, energies);
  return at::where(energies.isnan(), energies, as_high.type_as(energies) / total);
}

Tensor Calibrations::sorted_energies(const Tensor& hidden) const {
  const std::string key(static_cast<const char*>(hidden.const_data_ptr()), hidden.numel());
  const std::scoped_lock lock(mutex_);
  if (cache_.size() == kMostCached && !cache_.contains(key)) cache_.clear();
  auto& energies = cache_[key];
  if (!energies.defined()) energies = std::get<0>(reference_(hidden).sort());
  return energies;
}

Tensor Calibrations::p_values(const Tensor& x, const Tensor& energies) const {
  const auto [patterns, pattern_of, counts] =
      at::unique_dim(x.isnan(), 0, /*sorted=*/true, /*return_inverse=*/true);
  auto shares = at::empty_like(energies);
  for (std::int64_t i = 0; i < patterns.size(0); ++i) {
    const auto rows = (pattern_of == i).nonzero().flatten();
    // The slack lets equal rows tie, whatever the rounding in their batches.
    shares.index_copy_(
        0, rows,
        share_as_high(sorted_energies(patterns[i]), energies.index_select(0, rows) - 1e-5));
  }
  return shares;
}

}  // namespace ergon
