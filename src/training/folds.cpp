#include "training/folds.hpp"

#include "core/hash.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostValidationRows = 20000;  // They give a mean to about 0.01 nats.
constexpr double kCommonRowShare = 0.03;  // A commoner row would be a third of those held out.
constexpr std::int64_t kStretches = 20;   // Their means are far enough apart to be independent.

}  // namespace

Folds Folds::at_random(const Tensor& x, bool keeps_together, Generator& generator,
                       bool splits_common) {
  const auto order = at::randperm(x.size(0), generator, at::kLong);
  const auto count = std::min(std::max(x.size(0) / 10, std::min<std::int64_t>(x.size(0) / 5, 200)),
                              kMostValidationRows);
  if (keeps_together) {
    const auto seed = next_seed(generator);
    auto keys = hash_rows(x, seed);
    if (splits_common) {
      const auto [hashes, places, counts] = at::_unique2(keys, true, true, /*return_counts=*/true);
      const auto is_common = counts.index_select(0, places) >
                             std::max(10.0, kCommonRowShare * static_cast<double>(x.size(0)));
      keys = at::where(is_common, hash_rows(at::arange(x.size(0), at::kDouble).unsqueeze(1), seed),
                       keys);
    }
    keys = keys.index_select(0, order);
    const auto held_out = keys <= std::get<0>(keys.kthvalue(count));
    if (scalar(held_out.sum()) < 1.5 * static_cast<double>(count))
      return {.training = order.masked_select(held_out.logical_not()),
              .validation = order.masked_select(held_out)};
  }
  return {.training = order.slice(0, count), .validation = order.slice(0, 0, count)};
}

Folds Folds::in_time(const Tensor& is_usable) {
  const auto validates = time_blocks(is_usable.numel()) % 4 == 3;
  return {.training = (is_usable & ~validates).nonzero().flatten(),
          .validation = (is_usable & validates).nonzero().flatten(),
          .is_in_time = true};
}

Estimate Folds::mean_of(const Tensor& all) const {
  const auto values = without_nans(all);
  if (values.numel() < 2)
    return {.value = scalar(values.numel() == 0 ? all.sum() : values.sum()), .error = 1e300};
  auto independent = values;
  if (is_in_time) {
    auto stretches = values.tensor_split(std::min(values.numel(), kStretches));
    for (auto& stretch : stretches) stretch = stretch.mean();
    independent = at::stack(stretches);
  }
  return {.value = scalar(values.mean()),
          .error = scalar(independent.std()) /
                   std::sqrt(worth * static_cast<double>(independent.numel()))};
}

}  // namespace ergon
