#include "scoring/metric.hpp"

#include "core/blocks.hpp"
#include "core/rows.hpp"
#include "density/packing.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kIncompleteRows = 64;

}  // namespace

Metric::Metric(const Tensor& centres, Tensor root)
    : root_(std::move(root)),
      centres_(turned(centres)),
      packed_(values_of(centres_).data(), centres_.size(0), centres_.size(1)) {}

Tensor Metric::of_incomplete(const Tensor& rows, std::int64_t count) const {
  const auto is_hidden = rows.isnan().contiguous();
  const auto filled = rows.nan_to_num(0).contiguous();
  const auto pulls = root_.defined() ? filled.mm(precision_) : filled;
  const auto squares = at::constant_pad_nd(-2 * filled, {0, 1}, 1).mm(centre_pulls_);
  const auto nearest = at::empty({rows.size(0), count}, at::kDouble);
  kernel::find_nearest({.features = packed_.exact.columns,
                        .centres = packed_.exact.rows,
                        .metric = values_of(precision_).data(),
                        .centre_pulls = values_of(centre_pulls_).data(),
                        .is_hidden = values_of<bool>(is_hidden).data(),
                        .pulls = values_of(pulls).data(),
                        .squares = values_of(squares).data()},
                       rows.size(0), count, values_of(nearest).data());
  return nearest + (pulls * filled).sum(1, /*keepdim=*/true);
}

Tensor Metric::nearest_squares(const Tensor& rows, std::int64_t count) const {
  TORCH_CHECK(rows.size(1) == centres_.size(1) && count > 0);
  const auto of_complete = [&](const Tensor& some) {
    const auto x = turned(some);
    auto squares = at::empty({x.size(0), count}, at::kDouble);
    for_chains(x.size(0), [&](kernel::ChainRange range) {
      kernel::find_nearest(packed_, range, values_of(x).data(), count, values_of(squares).data());
    });
    return squares;
  };
  return by_completeness(rows, of_complete, [&](const Tensor& some) {
    std::call_once(is_ready_, [&] {
      const auto root = root_.defined() ? root_ : at::eye(rows.size(1), at::kDouble);
      precision_ = root.mm(root.t());
      centre_pulls_ = at::cat({root.mm(centres_.t()), centres_.square().sum(1).unsqueeze(0)});
    });
    return in_blocks(some, kIncompleteRows,
                     [&](const Tensor& block) { return of_incomplete(block, count); });
  });
}

}  // namespace ergon
