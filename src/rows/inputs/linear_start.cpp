#include "rows/inputs/batches.hpp"

namespace ergon {
namespace {

constexpr double kMostWork = 2e10;  // Multiplications.
constexpr std::int64_t kWidestContext = 1500;
constexpr std::array kPenalties{0.01, 0.1, 0.5, 2.0, 8.0, 30.0};
constexpr double kLeastUnit = 0.05;  // A row that lacks an input may be far from the line.
constexpr double kMostUnit = 0.08;   // Where more is left, the networks do better alone.

}  // namespace

std::optional<LinearStart> fit_linear_start(const RowsInContext& all, const MemberFolds& rows) {
  constexpr auto kMembers = MemberFolds::kMembers;
  const auto width = all.contexts.size(1);
  const auto edges = values_of<std::int64_t>(rows.starts);
  const auto is_whole = ~all.z.isnan().any(1, /*keepdim=*/true);
  if (width > kWidestContext || 2 * is_whole.sum().item<std::int64_t>() < all.z.size(0))
    return std::nullopt;
  // The products of features, a 1 and coordinates: for each run, and then for the other rows.
  const auto most = std::llround(kMostWork / static_cast<double>(width * width * (kMembers + 1)));
  std::vector<Tensor> sums;
  for (std::int64_t run = 0; run <= kMembers; ++run) {
    const auto end = run < kMembers ? edges[run + 1] : all.z.size(0);
    const auto cut = [&](const Tensor& part) {
      return part.slice(0, edges[run],
                        std::min<std::int64_t>(end, edges[run] + (run < kMembers ? 1 : 4) * most));
    };
    const auto table =
        (at::cat({cut(all.contexts), cut(is_whole), cut(all.z).nan_to_num(0)}, 1) * cut(is_whole))
            .to(at::kCPU, at::kDouble);
    sums.push_back(table.t().mm(table));
  }
  const auto total = at::stack(sums).sum(0);
  const auto held_by = [&](std::int64_t member) {
    return sums[member] + sums[(member + 1) % kMembers];
  };
  const auto weights_of = [&](std::int64_t member, double penalty) {
    const auto learnt = (total - held_by(member)).slice(0, 0, width + 1);
    auto gram = learnt.slice(1, 0, width + 1).clone();
    gram.diagonal().slice(0, 0, width) += penalty;
    gram[-1][-1] += 1e-9;
    return at::linalg_solve(gram, learnt.slice(1, width + 1));
  };
  // Every second member, between them, holds out each validation row once.
  const auto variances_at = [&](double penalty) {
    auto squares = at::zeros({all.z.size(1)}, at::kDouble);
    double count = 1e-9;
    for (std::int64_t member = 0; member < kMembers; member += 2) {
      const auto errors =
          at::cat({-weights_of(member, penalty), at::eye(all.z.size(1), at::kDouble)});
      squares += (errors * held_by(member).mm(errors)).sum(0);
      count += scalar(held_by(member)[width][width]);
    }
    return (squares / count).clamp_min(1e-12);
  };
  const double penalty = std::ranges::min(
      kPenalties, {}, [&](double one) { return scalar(variances_at(one).log().sum()); });
  const auto units = variances_at(penalty).sqrt();
  const auto fits = units < kMostUnit;
  if (!fits.any().item<bool>()) return std::nullopt;
  std::vector<Tensor> weights;
  weights.reserve(kMembers);
  for (std::int64_t member = 0; member < kMembers; ++member)
    weights.push_back(weights_of(member, penalty) * fits);
  return LinearStart{.weights = at::stack(weights),
                     .units = at::where(fits, units.clamp_min(kLeastUnit), 1.0)};
}

}  // namespace ergon
