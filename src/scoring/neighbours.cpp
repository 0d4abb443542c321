#include "scoring/neighbours.hpp"

#include <numeric>

#include "core/blocks.hpp"
#include "core/rows.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockCells = 1 << 14;
constexpr std::int64_t kComparedCentres = 512;

Tensor metric_of(const Tensor& scatter) {
  return at::linalg_solve_triangular(at::linalg_cholesky(scatter),
                                     at::eye(scatter.size(0), scatter.options()), /*upper=*/false)
      .t()
      .contiguous();
}

Tensor mean_distances(const Tensor& squares) {
  return (squares.relu() + Neighbours::kSoftening).sqrt().mean(1);
}

Tensor both_distances(const Metric& plain, const Metric& local, const Tensor& features,
                      std::int64_t nearest, std::int64_t skipped) {
  const auto in = [&](const Metric& metric) {
    return mean_distances(metric.nearest_squares(features, skipped + nearest).slice(1, skipped));
  };
  return at::stack({in(plain), in(local)}, 1);
}

/// From `[R, 2]` squared distances.
Tensor upper_tails(const Tensor& squares) {
  auto tails = at::empty({2, 2}, at::kDouble);
  const auto all = to_vector(squares);
  std::vector<double> own(all.size() / 2);
  for (std::size_t j = 0; j < 2; ++j) {
    for (std::size_t i = 0; i < own.size(); ++i)
      own[i] = std::sqrt(std::max(all[2 * i + j], Neighbours::kSoftening));
    const double place = 0.9 * static_cast<double>(own.size() - 1);
    const auto below = own.begin() + static_cast<std::ptrdiff_t>(place);
    std::ranges::nth_element(own, below);
    const double start =
        std::lerp(*below, *std::min_element(below + 1, own.end()), place - std::floor(place));
    const double excess = std::transform_reduce(below + 1, own.end(), 0.0, std::plus(),
                                                [&](double value) { return value - start; });
    values_of(tails)[j] = start;
    values_of(tails)[2 + j] = 10 * excess / static_cast<double>(own.size()) + 0.05 * start;
  }
  return tails;
}

std::int64_t block_rows(const Tensor& rows) {
  return std::max<std::int64_t>(64, kBlockCells / rows.size(1));
}

}  // namespace

Tensor squared_distances(const Tensor& rows, const Tensor& centres) {
  return at::addmm(centres.square().sum(1), rows, centres.t(), 1, -2) +
         rows.square().sum(1, /*keepdim=*/true);
}

Tensor Neighbours::Features::unscaled(const Tensor& x) const {
  auto cells = x.index_select(1, columns);
  if (origins.defined())
    cells = cells - at::where(origins < 0, 0, x.index_select(1, origins.relu()));
  return at::where(levels < 0, cells, (cells == levels) + 0 * cells);
}

Tensor Neighbours::Cloud::distances(const Tensor& features) const {
  return both_distances(Metric(centres), Metric(centres, metric_of(scatter)), features, nearest, 0);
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
      local_centres_(register_buffer("local_centres", cloud.centres.mm(local_metric_))),
      plain_(cloud.centres),
      local_(cloud.centres, local_metric_) {
  register_buffer("nearest", at::tensor(cloud.nearest));
  if (features.origins.defined()) features_.origins = register_buffer("origins", features.origins);
}

std::shared_ptr<Neighbours> Neighbours::rebuild(const NamedTensors& tensors,
                                                const std::string& prefix, std::int64_t columns) {
  const auto stored = [&](const std::string& name) { return tensors.at(prefix + name); };
  const Cloud cloud{.centres = stored("centres"),
                    .scatter = stored("scatter"),
                    .nearest = stored("nearest").item<std::int64_t>()};
  TORCH_CHECK(cloud.nearest > 0 && cloud.nearest < cloud.centres.size(0) &&
              stored("tails").size(0) == 3);
  auto rebuilt = std::make_shared<Neighbours>(
      Features{.columns = stored("columns"),
               .levels = stored("levels"),
               .means = stored("means"),
               .scales = stored("scales"),
               .origins = tensors.contains(prefix + "origins") ? stored("origins") : Tensor()},
      cloud, stored("tails"), stored("energy_knee").view({1}));
  std::ignore = rebuilt->surprise(at::zeros({1, columns}, at::kDouble));
  return rebuilt;
}

Tensor Neighbours::surprise(const Tensor& x) const {
  const auto features = features_.of(x);
  const auto local = features.mm(local_metric_);
  // Both products are with the plain centres, so that an export holds no others.
  const auto to = [&](const Tensor& rows, const Tensor& centres, const Tensor& pulls) {
    const auto squares = at::addmm(centres.square().sum(1), pulls, cloud_.centres.t(), 1, -2) +
                         rows.square().sum(1, /*keepdim=*/true);
    return mean_distances(std::get<0>(squares.topk(cloud_.nearest, 1, /*largest=*/false)));
  };
  return joint_surprises(tails_, at::stack({to(features, cloud_.centres, features),
                                            to(local, local_centres_, local.mm(local_metric_.t()))},
                                           1));
}

Tensor Neighbours::distances(const Tensor& features, std::int64_t skipped) const {
  return both_distances(plain_, local_, features, cloud_.nearest, skipped);
}

PatternReferences::Recipe Neighbours::usual_distances() const {
  return {.rows = [this](const Tensor&) { return cloud_.centres.slice(0, 0, kComparedCentres); },
          .statistics = [this](const Tensor& centres) { return distances(centres, 1).square(); },
          .summarise = upper_tails};
}

Tensor Neighbours::surprise_of_incomplete(const Tensor& features) const {
  // Fewer columns leave rows closer, so distances are put on the scale of whole rows'.
  const auto own = at::stack(usual_.summaries(features)).unbind(1);
  const auto whole = usual_.summaries(cloud_.centres.slice(0, 0, 1))[0];
  const auto found = distances(features);
  return joint_surprises(tails_,
                         at::where(found > own[0], whole[0] + (found - own[0]) * whole[1] / own[1],
                                   found * whole[0] / own[0]))
      .masked_fill(features.isnan().all(1), 0);
}

Tensor Neighbours::marginal_surprise(const Tensor& x) const {
  return by_completeness(
      x,
      [&](const Tensor& rows) {
        return in_blocks(rows, block_rows(rows), [&](const Tensor& block) {
          return joint_surprises(tails_, distances(features_.of(block)));
        });
      },
      [&](const Tensor& rows) {
        auto blocks = rows.split(PatternReferences::kBlockRows);
        for (auto& block : blocks) block = surprise_of_incomplete(features_.of(block));
        return at::cat(blocks);
      });
}

Tensor Neighbours::shares_of_cells(const Tensor& x) const {
  return in_blocks(x, 64, [&](const Tensor& block) {
    const auto features = features_.of(block).nan_to_num(0);
    const auto local = features.mm(local_metric_);
    const auto gaps =
        local - local_centres_.index_select(0, squared_distances(local, local_centres_).argmin(1));
    return at::zeros_like(block).index_add_(
        1, features_.columns, gaps.mm(local_metric_.t()).square() / local_metric_.square().sum(1));
  });
}

}  // namespace ergon
