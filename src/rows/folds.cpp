#include "rows/folds.hpp"

#include "core/blocks.hpp"
#include "core/hash.hpp"
#include "rows/table/prepared_data.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kRunsInAll = 16;
constexpr std::int64_t kLongestRun = 400;  // In distinct rows.
constexpr std::int64_t kMostJudged = 4000;

}  // namespace

DealtRows::DealtRows(const Tensor& rows, bool are_copies, Generator& generator) {
  require_rows(rows, "rows with a target");
  const auto keys = hash_rows(
      are_copies ? rows : at::arange(rows.size(0), at::kDouble).unsqueeze(1), next_seed(generator));
  const auto [sorted, order] = keys.sort(/*stable=*/std::optional(true), 0);
  x = rows.index_select(0, order);
  firsts = at::constant_pad_nd(sorted.diff() != 0, {1, 0}, 1).nonzero().flatten();
  require_rows(firsts, "distinct rows with a target");
  const auto run = std::min(distinct() / kRunsInAll, kLongestRun);
  const auto validating = firsts.slice(0, 0, kMembers * run + 1);
  starts = validating.slice(0, 0, std::nullopt, run).clone();
  const auto end = starts[-1].item<std::int64_t>();
  judged = evenly_spaced(end, kMostJudged);
  const auto copies = validating.diff().to(at::kDouble);
  worth = std::min(1.0, scalar(copies.sum().square() / copies.square().sum() / judged.numel()));
}

Tensor DealtRows::log_shares() const {
  const auto runs = (judged.unsqueeze(1) >= starts.slice(0, 1)).sum(1, /*keepdim=*/true);
  const auto is_new = (runs - at::arange(kMembers)).remainder(kMembers) < 2;
  return (is_new.to(at::kDouble) / 2).log();
}

Tensor DealtRows::draw(std::int64_t count, Generator& generator) const {
  const auto edges = values_of<std::int64_t>(starts);
  const auto end = edges.back();
  const auto lots = at::randint(INT64_MAX, {kMembers, count}, generator,
                                at::dtype(at::kLong).device(generator.device()))
                        .cpu();
  for (std::int64_t member = 0; member < kMembers; ++member) {
    // Seen from the start of a member's first run, the rows that it may not have come first.
    const auto barred = (edges[(member + 2) % kMembers] - edges[member] + end) % end;
    for (auto& lot : values_of<std::int64_t>(lots).subspan(member * count, count)) {
      lot = barred + lot % (x.size(0) - barred);
      if (lot < end) lot = (lot + edges[member]) % end;
    }
  }
  return lots.to(generator.device());
}

Estimate DealtRows::mean_of(const Tensor& all) const {
  const auto values = all.masked_select(~all.isnan());
  if (values.numel() < 2) return {.error = 1e300};
  return {.value = scalar(values.mean()),
          .error = scalar(values.std()) / std::sqrt(worth * static_cast<double>(values.numel()))};
}

}  // namespace ergon
