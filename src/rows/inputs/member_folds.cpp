#include "rows/inputs/member_folds.hpp"

#include "core/blocks.hpp"
#include "core/errors.hpp"
#include "core/hash.hpp"
#include "rows/usable_rows.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kRunsInAll = 16;
constexpr std::int64_t kManyRuns = 24;
constexpr std::int64_t kLongestRun = 400;  // In distinct rows.
constexpr std::int64_t kMostJudged = 4000;

}  // namespace

Tensor MemberFolds::random_keys(const Tensor& rows, bool are_copies, Generator& generator) {
  require_rows(rows, "rows with a target");
  return hash_rows(are_copies ? rows : at::arange(rows.size(0), at::kDouble).unsqueeze(1),
                   next_seed(generator));
}

MemberFolds::MemberFolds(const Tensor& rows, const Tensor& keys, bool grouped, bool validates_few)
    : is_grouped(grouped) {
  const auto [sorted, order] = keys.sort(/*stable=*/std::optional(true), 0);
  x = rows.index_select(0, order);
  firsts = at::constant_pad_nd(sorted.diff() != 0, {1, 0}, 1).nonzero().flatten();
  if (!grouped) require_rows(firsts, "distinct rows with a target");
  if (firsts.numel() < kFewestGroups)
    throw bad_input("there are {} groups, and validation needs at least {}. Pass `group = none`.",
                    firsts.numel(), kFewestGroups);
  // Groups are fewer than rows, so more of them must validate.
  const auto fewest_runs = grouped ? kFewestGroups : kRunsInAll;
  const auto runs = validates_few ? kManyRuns : fewest_runs;
  const auto run = std::clamp<std::int64_t>(firsts.numel() / runs, 1, kLongestRun);
  const auto validating = firsts.slice(0, 0, kMembers * run + 1);
  starts = validating.slice(0, 0, std::nullopt, run).clone();
  const auto end = starts[-1].item<std::int64_t>();
  training = at::arange(end, x.size(0));  // Those that every member learns from.
  validation = evenly_spaced(end, kMostJudged);
  const auto copies = validating.diff().to(at::kDouble);
  worth = std::min(1.0, scalar(copies.sum().square() / copies.square().sum() / validation.numel()));
}

Tensor MemberFolds::log_shares() const {
  const auto runs = (validation.unsqueeze(1) >= starts.slice(0, 1)).sum(1, /*keepdim=*/true);
  const auto is_new = (runs - at::arange(kMembers)).remainder(kMembers) < 2;
  return (is_new.to(at::kDouble) / 2).log();
}

Tensor MemberFolds::draw(std::int64_t count, Generator& generator) const {
  const auto edges = values_of<std::int64_t>(starts);
  const auto end = edges.back();
  const auto places = at::randint(INT64_MAX, {kMembers, count}, generator,
                                  at::dtype(at::kLong).device(generator.device()))
                          .cpu();
  for (std::int64_t member = 0; member < kMembers; ++member) {
    // Seen from the start of a member's first run, the rows that it may not have come first.
    const auto barred = (edges[(member + 2) % kMembers] - edges[member] + end) % end;
    for (auto& place : values_of<std::int64_t>(places).subspan(member * count, count)) {
      place = barred + place % (x.size(0) - barred);
      if (place < end) place = (place + edges[member]) % end;
    }
  }
  return places.to(generator.device());
}

}  // namespace ergon
