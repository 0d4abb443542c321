#include "density/level_prior.hpp"

namespace ergon {
namespace {

// It is small, since an average of fits smooths too.
constexpr double kPriorRows = 0.1;
// How often two levels that exclude each other would be together, if they were independent.
constexpr double kExpectedRows = 30;
constexpr double kExpectedShare = 0.05;
constexpr double kKeptShare = 1e-4;  // The least that an excluded level keeps of its chance.
constexpr double kNegligibleMass = 0.002;
constexpr std::int64_t kEnoughComponents = 16;  // Fewer may have to share.
constexpr std::int64_t kMostPairs = 64;

constexpr std::int64_t kMostComparedLevels = 256;

}  // namespace

LevelPrior::LevelPrior(const Tensor& rows, Layout layout)
    : layout_(std::move(layout)),
      owners_(at::cat({layout_.owners(), at::arange(std::ssize(layout_.groups))})) {
  if (layout_.groups.size() < 2 || owners_.size(0) > kMostComparedLevels) return;
  const auto levels = with_first_levels(layout_.indicators_of(rows), rows.new_ones({1}));
  const auto together = levels.t().mm(levels);
  const auto expected = at::outer(together.diag(), together.diag()) / rows.size(0);
  exclusions_ =
      ((together == 0) &
       (expected > std::max(kExpectedRows, kExpectedShare * static_cast<double>(rows.size(0)))) &
       (owners_ != owners_.unsqueeze(1)))
          .nonzero()
          .t()
          .contiguous();
}

Tensor LevelPrior::with_first_levels(const Tensor& counts, const Tensor& rows) const {
  return at::cat({counts, (rows - layout_.totals(counts)).clamp_min(0)}, 1);
}

Tensor LevelPrior::chances(const Tensor& counts, const Tensor& rows) const {
  const auto all = with_first_levels(counts, rows);
  auto smoothed = all + kPriorRows * (all.sum(0) + 0.5) / rows.sum();
  if (exclusions_.numel() > 0) {
    // A component keeps to the commoner level of each pair, and leaves the other's rows to the
    // rest.
    const auto rivals = at::zeros_like(all).scatter_reduce(
        1, exclusions_[0].expand({all.size(0), -1}), all.index_select(1, exclusions_[1]), "amax");
    const double firmness = all.size(0) < kEnoughComponents ? 1 : 8;
    smoothed = smoothed * (smoothed / rivals).pow(firmness).clamp(kKeptShare, 1);
  }
  // The floor keeps a first level's chance, which is what the others leave, clear of rounding.
  smoothed = smoothed.maximum(1e-11 * rows);

  const auto totals = smoothed.new_zeros({all.size(0), std::ssize(layout_.groups)})
                          .index_add_(1, owners_, smoothed);
  return (smoothed / totals.index_select(1, owners_)).slice(1, 0, layout_.indicators());
}

Tensor LevelPrior::learnt_exclusions(const MixtureParameters& mixture) const {
  const auto count = layout_.indicators();
  if (exclusions_.numel() == 0) return at::empty({count + 1, 0}, at::kDouble);
  const auto pairs =
      exclusions_.index_select(1, (exclusions_[0] < exclusions_[1]).nonzero().flatten());
  const auto all = with_first_levels(mixture.chances, at::ones({1}, at::kDouble));
  const auto [masses, order] =
      mixture.weights.matmul(all.index_select(1, pairs[0]) * all.index_select(1, pairs[1])).sort();
  const auto kept = order.masked_select(masses.cumsum(0) < kNegligibleMass).slice(0, 0, kMostPairs);
  const auto levels = pairs.index_select(1, kept).t().flatten();
  const auto is_first = (levels >= count).unsqueeze(0);
  const auto reads = at::where(is_first, layout_.owners().unsqueeze(1) == levels - count,
                               at::arange(count).unsqueeze(1) == levels);
  return at::cat({reads, ~is_first}).to(at::kDouble);
}

}  // namespace ergon
