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

Tensor by_pattern(const Tensor& x,
                  const std::function<Tensor(const Tensor& rows, const Tensor& hidden)>& work) {
  const auto [patterns, pattern_of, counts] =
      at::unique_dim(x.isnan(), 0, /*sorted=*/true, /*return_inverse=*/true);
  const auto order = pattern_of.argsort(/*stable=*/true);
  std::vector<Tensor> results;
  for (const auto& rows : order.split_with_sizes(
           at::IntArrayRef(counts.const_data_ptr<std::int64_t>(), counts.numel())))
    results.push_back(work(rows, patterns[std::ssize(results)]));
  return at::cat(results).index_select(0, order.argsort());
}

Tensor PatternCache::operator()(const Tensor& hidden) const {
  const std::string key(static_cast<const char*>(hidden.const_data_ptr()), hidden.numel());
  const std::scoped_lock lock(mutex_);
  if (cache_.size() == kMostCached && !cache_.contains(key)) cache_.clear();
  auto& result = cache_[key];
  if (!result.defined()) result = compute_(hidden);
  return result;
}

}  // namespace ergon
