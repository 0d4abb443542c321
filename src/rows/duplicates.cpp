#include "rows/duplicates.hpp"

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "columns/profile.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostValidationRows = 20000;
constexpr std::int64_t kMostRepeatedCells = 1 << 24;
constexpr std::int64_t kResampledCopies = 4;
constexpr std::size_t kFewValues = 12;
constexpr double kCommonRowShare = 0.03;

std::int64_t validation_count(std::int64_t rows) {
  return std::min(std::max(rows / 10, std::min<std::int64_t>(rows / 5, 200)), kMostValidationRows);
}

/// For each row: which distinct row it is, and how often that occurs.
std::pair<Tensor, Tensor> multiplicities(const Tensor& keys) {
  const auto [distinct, places, counts] =
      at::_unique2(keys, /*sorted=*/true, /*return_inverse=*/true, /*return_counts=*/true);
  return {places, counts};
}

}  // namespace

Tensor repeated_by_weight(const Tensor& x, const Tensor& weights) {
  const double total = scalar(weights.sum());
  if (total <= 0 || !std::isfinite(total))
    throw bad_input("the weights add up to {}. They need a finite sum above 0.", total);
  const auto most = std::max(x.size(0), kMostRepeatedCells / x.size(1));
  const bool are_counts = weights.equal(weights.round());
  const auto count = std::llround(
      std::min(static_cast<double>(most),
               are_counts ? total : static_cast<double>(kResampledCopies * x.size(0))));
  const auto marks = (at::arange(count, at::kDouble) + 0.5) * (total / static_cast<double>(count));
  return x.index_select(0, at::searchsorted(weights.cumsum(0), marks).clamp_max(x.size(0) - 1));
}

Duplicates find_duplicates(Tensor& x, bool thins) {
  const auto [places, counts] = multiplicities(hash_rows(x, 0));
  if (counts.size(0) == x.size(0)) return {.are_copies = true};
  // How many others a row would equal if the columns were independent. Levels coincide by nature.
  auto chance = static_cast<double>(counts.size(0));
  for (std::int64_t j = 0; j < x.size(1) && chance >= 0.05; ++j) {
    if (const auto distinct = tally(to_vector(x.select(1, j))).size(); distinct > kFewValues)
      chance /= static_cast<double>(distinct);
  }
  if (chance >= 0.05) return {};
  const Duplicates found{
      .are_copies = true,
      .share = 1 - static_cast<double>(counts.size(0)) / static_cast<double>(x.size(0)),
      .factor = counts.median().item<std::int64_t>()};
  if (found.factor == 1 || !thins) return found;
  const auto left = (counts.to(at::kDouble) / found.factor).round().clamp_min(1);
  std::vector<std::int64_t> kept;
  for (std::int64_t row = 0; const auto place : values_of<std::int64_t>(places)) {
    if (values_of(left)[place]-- > 0) kept.push_back(row);
    ++row;
  }
  x = x.index_select(0, at::tensor(kept));
  return found;
}

Split split_rows(const Tensor& x, bool keep_together, Generator& generator, bool splits_common) {
  const auto order = at::randperm(x.size(0), generator, at::kLong);
  const auto count = validation_count(x.size(0));
  if (keep_together) {
    const auto seed = next_seed(generator);
    auto keys = hash_rows(x, seed);
    if (const auto [places, counts] = multiplicities(keys); splits_common) {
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

}  // namespace ergon
