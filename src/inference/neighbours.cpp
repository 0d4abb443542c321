#include "inference/neighbours.hpp"

#include <torch/csrc/jit/frontend/tracer.h>

#include "core/rows.hpp"
#include "inference/tail.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockRows = 64;
constexpr std::int64_t kComparedCentres = 512;

Tensor metric_of(const Tensor& scatter) {
  return at::linalg_solve_triangular(at::linalg_cholesky(scatter),
                                     at::eye(scatter.size(0), scatter.options()), /*upper=*/false)
      .t()
      .contiguous();
}

/// Of each row, in order. For so few, one pass is several times as quick as `topk`.
Tensor smallest_of(const Tensor& values, std::int64_t count) {
  if (torch::jit::tracer::isTracing()) return std::get<0>(values.topk(count, 1, /*largest=*/false));
  auto smallest = values.new_full({values.size(0), count}, INFINITY);
  for (std::int64_t row = 0; row < values.size(0); ++row) {
    const auto kept = values_of(smallest).subspan(row * count, count);
    double bar = INFINITY;
    for (const double value : values_of(values).subspan(row * values.size(1), values.size(1))) {
      if (value >= bar) [[likely]]
        continue;
      kept.back() = value;
      std::ranges::rotate(std::ranges::upper_bound(kept.first(count - 1), value), kept.end() - 1,
                          kept.end());
      bar = kept.back();
    }
  }
  return smallest;
}

/// The mean over the `nearest` centres that come after the first `skipped`.
Tensor mean_distances(const Tensor& rows, const Tensor& centres, std::int64_t nearest,
                      std::int64_t skipped = 0) {
  const auto squares =
      smallest_of(at::addmm(centres.square().sum(1), rows, centres.t(), 1, -2), skipped + nearest) +
      rows.square().sum(1, /*keepdim=*/true);
  return (squares.slice(1, skipped).relu() + Neighbours::kSoftening).sqrt().mean(1);
}

Tensor in_blocks(const Tensor& rows, const std::function<Tensor(const Tensor&)>& work) {
  auto blocks = rows.split(std::max(kBlockRows, 2 * rows.size(1)));
  for (auto& block : blocks) block = work(block);
  return at::cat(blocks);
}

Tensor both_distances(const Neighbours::Cloud& cloud, const Tensor& features,
                      std::int64_t skipped) {
  const auto metric = metric_of(cloud.scatter);
  const auto local = cloud.centres.mm(metric);
  return in_blocks(features, [&](const Tensor& block) {
    return at::stack({mean_distances(block, cloud.centres, cloud.nearest, skipped),
                      mean_distances(block.mm(metric), local, cloud.nearest, skipped)},
                     1);
  });
}

}  // namespace

Tensor squared_distances(const Tensor& rows, const Tensor& centres) {
  return at::addmm(centres.square().sum(1), rows, centres.t(), 1, -2) +
         rows.square().sum(1, /*keepdim=*/true);
}

Tensor Neighbours::Features::of(const Tensor& x) const {
  const auto cells = x.index_select(1, columns);
  const auto values = at::where(levels < 0, cells, (cells == levels) + 0 * cells);
  return ((values - means) / scales).clamp(-kFurthest, kFurthest);
}

Tensor Neighbours::Cloud::distances(const Tensor& features) const {
  return both_distances(*this, features, 0);
}

Neighbours::Neighbours(const Features& features, const Cloud& cloud, const Tensor& tails,
                       const Tensor& energy_knee)
    : features_{.columns = register_buffer("columns", features.columns),
                .levels = register_buffer("levels", features.levels),
                .means = register_buffer("means", features.means),
                .scales = register_buffer("scales", features.scales)},
      cloud_{.centres = register_buffer("centres", cloud.centres),
             .scatter = register_buffer("scatter", cloud.scatter),
             .nearest = cloud.nearest},
      tails_(register_buffer("tails", tails)),
      energy_knee_(register_buffer("energy_knee", energy_knee)),
      local_metric_(register_buffer("local_metric", metric_of(cloud.scatter))),
      local_centres_(register_buffer("local_centres", cloud.centres.mm(local_metric_))) {
  register_buffer("nearest", at::tensor(cloud.nearest));
}

std::shared_ptr<Neighbours> Neighbours::rebuild(
    const std::function<Tensor(const std::string&)>& stored, std::int64_t columns) {
  const Cloud cloud{.centres = stored("centres"),
                    .scatter = stored("scatter"),
                    .nearest = stored("nearest").item<std::int64_t>()};
  TORCH_CHECK(cloud.nearest > 0 && cloud.nearest < cloud.centres.size(0) &&
              stored("tails").size(0) == 3);
  auto rebuilt =
      std::make_shared<Neighbours>(Features{.columns = stored("columns"),
                                            .levels = stored("levels"),
                                            .means = stored("means"),
                                            .scales = stored("scales")},
                                   cloud, stored("tails"), stored("energy_knee").view({1}));
  std::ignore = rebuilt->surprise(at::zeros({1, columns}, at::kDouble));
  return rebuilt;
}

Tensor Neighbours::surprise(const Tensor& x) const {
  const auto features = features_.of(x);
  return joint_surprises(
      tails_,
      at::stack({mean_distances(features, cloud_.centres, cloud_.nearest),
                 mean_distances(features.mm(local_metric_), local_centres_, cloud_.nearest)},
                1));
}

Tensor Neighbours::observed_features(const Tensor& hidden) const {
  return (~hidden.index_select(0, features_.columns)).nonzero().flatten();
}

Neighbours::Cloud Neighbours::without(const Tensor& hidden) const {
  const auto kept = observed_features(hidden);
  return {.centres = cloud_.centres.index_select(1, kept),
          .scatter = cloud_.scatter.index_select(0, kept).index_select(1, kept),
          .nearest = cloud_.nearest};
}

Tensor Neighbours::usual_distances(const Tensor& hidden) const {
  const auto cloud = without(hidden);
  const auto distances = both_distances(cloud, cloud.centres.slice(0, 0, kComparedCentres), 1);
  const auto start = distances.quantile(0.9, 0);
  return at::stack({start, 10 * (distances - start).relu().mean(0) + 0.05 * start});
}

Tensor Neighbours::marginal_surprise(const Tensor& x) const {
  const auto of_pattern = [&](const Tensor& rows, const Tensor& hidden) {
    const auto kept = observed_features(hidden);
    if (kept.numel() == 0) return at::zeros({rows.size(0)}, at::kDouble);
    // Fewer columns leave rows closer, so distances are put on the scale of whole rows'.
    const auto own = usual_(hidden);
    const auto whole = usual_(at::zeros_like(hidden));
    const auto distances = without(hidden).distances(features_.of(rows).index_select(1, kept));
    return joint_surprises(
        tails_, at::where(distances > own[0], whole[0] + (distances - own[0]) * whole[1] / own[1],
                          distances * whole[0] / own[0]));
  };
  return by_completeness(
      x,
      [&](const Tensor& rows) {
        return in_blocks(rows, std::bind_front(&Neighbours::surprise, this));
      },
      [&](const Tensor& rows) {
        return by_pattern(rows, [&](const Tensor& some, const Tensor& hidden) {
          return of_pattern(rows.index_select(0, some), hidden);
        });
      });
}

Tensor Neighbours::shares_of_cells(const Tensor& x) const {
  return in_blocks(x, [&](const Tensor& block) {
    const auto features = features_.of(block).nan_to_num(0);
    const auto local = features.mm(local_metric_);
    const auto gaps =
        local - local_centres_.index_select(0, squared_distances(local, local_centres_).argmin(1));
    return at::zeros_like(block).index_add_(
        1, features_.columns, gaps.mm(local_metric_.t()).square() / local_metric_.square().sum(1));
  });
}

}  // namespace ergon
