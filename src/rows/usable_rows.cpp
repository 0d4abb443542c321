#include "rows/usable_rows.hpp"

#include "columns/outliers.hpp"
#include "columns/profile.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestRows = 20;
constexpr std::int64_t kMostRepeatedCells = 1 << 24;
constexpr std::int64_t kResampledCopies = 4;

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
  const auto [hashes, places, counts] = at::_unique2(
      hash_rows(x, 0), /*sorted=*/true, /*return_inverse=*/true, /*return_counts=*/true);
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

Tensor usable_rows(const Tensor& rows, const std::vector<ColumnSpec>& columns,
                   const Tensor& weights, Notices& notices) {
  auto x = rows.detach().to(at::kCPU, at::kDouble);
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), &ColumnSpec::name);
  const auto refuse = [&](const Tensor& is_bad, std::string_view fault) {
    const auto cells = is_bad.nonzero();
    if (cells.size(0) == 0) return;
    throw bad_input("row {}, column {:?}: the value is {}. Fix it or drop the row.",
                    cells[0][0].item<std::int64_t>() + 1, names[cells[0][1].item<std::int64_t>()],
                    fault);
  };
  auto ranges = column_ranges(x);
  const bool has_large = std::ranges::any_of(ranges, [](const ColumnRange& range) {
    return std::max(range.highest, -range.lowest) > kLargestValue;
  });
  if (has_large) refuse(x.isinf(), "infinite");
  // A level's index is never far, and a value past a stated bound is an error.
  for (std::size_t j = 0; j < names.size(); ++j) {
    if (columns[j].levels > 0 || columns[j].bounds) ranges[j] = {};
  }
  x = without_outliers(x, ranges, names, notices);
  if (has_large) refuse(x.abs() > kLargestValue, fmt::format("beyond ±{}", kLargestValue));
  if (weights.defined()) x = repeated_by_weight(x, weights);
  if (const auto empty = x.isnan().all(1); empty.any().item<bool>())
    x = x.index_select(0, empty.logical_not().nonzero().flatten());
  return x;
}

void require_rows(const Tensor& x, std::string_view kind) {
  if (x.size(0) < kFewestRows)
    throw bad_input("there are {} {}, and a model needs at least {}. Add rows.", x.size(0), kind,
                    kFewestRows);
}

}  // namespace ergon
