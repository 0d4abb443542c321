#include "core/hash.hpp"
#include "scoring/neighbours.hpp"
#include "scoring/stand_ins.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kScatterNeighbours = 5;
constexpr double kScatterFloor = 0.1;
constexpr double kScreeningFloor = 0.01;
constexpr std::int64_t kScatterRows = 2048;
constexpr std::int64_t kCloudRows = 1024 * kFewestRowsInMean;
constexpr std::int64_t kFewestCentres = 3;
constexpr std::int64_t kWidestCloud = 2048;
constexpr std::int64_t kMostLevels = 32;  // Of a column. Its rarer ones look alike.
constexpr std::int64_t kEnoughToCalibrate = 2000;
constexpr std::int64_t kFolds = 5;
constexpr std::int64_t kHurriedRows = 300;
constexpr std::int64_t kScreeningRows = 1000;
constexpr double kLargestFault = 0.06;  // A cluster with more of the rows is normal.
/// Of a date's deviation. A span that varies more, as an age does, would drift in later rows.
constexpr double kWidestSpan = 0.5;

/// For each column: the earlier of the `dates` that it follows most closely, or −1.
Tensor origins_of(const Tensor& x, std::span<const std::size_t> dates) {
  auto origins = at::full({x.size(1)}, -1, at::kLong);
  const auto column = [&](std::size_t i) {
    return x.select(1, static_cast<std::int64_t>(dates[i]));
  };
  for (std::size_t i = 1; i < dates.size(); ++i) {
    double narrowest = kWidestSpan * scalar(column(i).std());
    for (std::size_t earlier = 0; earlier < i; ++earlier) {
      const double spread = scalar((column(i) - column(earlier)).std());
      if (spread == 0 || !(spread < narrowest)) continue;
      narrowest = spread;
      values_of<std::int64_t>(origins)[dates[i]] = static_cast<std::int64_t>(dates[earlier]);
    }
  }
  return origins;
}

Neighbours::Features choose_features(const Tensor& x, const Levels& levels, const Tensor& is_used,
                                     std::span<const std::size_t> dates = {}) {
  std::vector<std::int64_t> columns;
  std::vector<double> chosen;
  const auto origins = origins_of(x, dates);
  const auto varies = (x != x[0]).any(0) & (is_used | (origins >= 0));
  for (const auto all = varies.nonzero().flatten(); const auto j : values_of<std::int64_t>(all)) {
    auto own = at::full({1}, -1);
    if (!levels[j].empty())
      own = x.select(1, j)
                .to(at::kLong)
                .bincount()
                .argsort(/*stable=*/true, 0, /*descending=*/true)
                .slice(0, 0, kMostLevels);
    std::ranges::copy(to_vector(own), std::back_inserter(chosen));
    columns.resize(chosen.size(), j);
  }
  Neighbours::Features features{
      .columns = at::tensor(columns), .levels = at::tensor(chosen), .means = {}, .scales = {}};
  if ((origins >= 0).any().item<bool>()) features.origins = origins.take(features.columns);
  const auto cells = features.unscaled(x);
  const auto is_number = features.levels < 0;
  features.means = cells.mean(0) * is_number;
  features.scales =
      at::where(is_number, (cells - features.means).square().mean(0).sqrt().clamp_min(1e-300), 1.0);
  return features;
}

/// `floor` is the share of the mean variance that a direction gets if it never varies.
Tensor scatter_of(const Tensor& rows, double floor) {
  const auto nearest =
      std::get<1>(squared_distances(rows, rows)
                      .fill_diagonal_(INFINITY)
                      .topk(std::min(kScatterNeighbours, rows.size(0) - 1), 1, /*largest=*/false));
  const auto differences = (rows.index({nearest}) - rows.unsqueeze(1)).flatten(0, 1);
  auto scatter = differences.t().mm(differences) / differences.size(0);
  scatter.diagonal() += floor * scalar(scatter.diagonal().mean()) + 1e-8;
  return scatter;
}

Tensor in_units_of(const Tensor& scatter, const Tensor& rows) {
  return at::linalg_solve_triangular(at::linalg_cholesky(scatter), rows.t(), /*upper=*/false).t();
}

Neighbours::Cloud fit_cloud(const Tensor& all) {
  const auto rows = all.slice(0, 0, kCloudRows);
  const auto scatter = scatter_of(rows.slice(0, 0, kScatterRows), kScatterFloor);
  // Float32's digits are enough, and halve a header.
  return {.centres = group_means(rows, in_units_of(scatter, rows)).to(at::kFloat).to(at::kDouble),
          .scatter = scatter,
          .nearest = 1};
}

/// Faults among the rows, scattered or in a small cluster, would pass for normal neighbours.
Tensor find_suspects(const Tensor& x, const NeighbourSettings& settings) {
  // Where most rows have one value, any other is far.
  const auto is_spread = (x == std::get<0>(x.median(0))).mean(0, false, at::kDouble) < 0.5;
  const auto smooth = choose_features(x, settings.levels, settings.is_smooth & is_spread).of(x);
  const auto far = [](const Tensor& points) {
    const auto others = points.slice(0, 0, kScreeningRows);
    const auto rank = 2 + std::llround(kLargestFault * static_cast<double>(others.size(0)));
    return suspects_among(
        std::get<0>(squared_distances(points, others).kthvalue(rank, 1)).relu().sqrt());
  };
  const auto scatter = scatter_of(smooth.slice(0, 0, kScreeningRows), kScreeningFloor);
  return far(smooth) | far(in_units_of(scatter, smooth));
}

/// `[N, 2]` distances, each from a cloud that lacks its row.
Tensor cross_fitted_distances(const Tensor& features, const NeighbourSettings& settings) {
  // Copies of a row must not vouch for each other.
  auto folds = at::arange(features.size(0)).remainder(kFolds);
  if (const auto by_value = hash_rows(features, 0).remainder(kFolds);
      settings.has_copies &&
      3 * scalar(by_value.bincount().max()) < 2 * scalar(by_value.bincount().sum()))
    folds = by_value;
  std::vector distances{features.new_empty({0, 2})};
  for (std::int64_t fold = 0; fold < kFolds && (fold < 2 || !settings.deadline.has_passed());
       ++fold) {
    const auto cloud = fit_cloud(features.index({folds != fold}));
    if (cloud.centres.size(0) > 0)
      distances.push_back(cloud.distances(features.index({folds == fold})));
  }
  return at::cat(distances);
}

}  // namespace

FittedNeighbours fit_neighbours(const Tensor& x, const NeighbourSettings& settings) {
  const auto some = settings.deadline.has_passed() ? x.slice(0, 0, kHurriedRows) : x;
  const auto suspects = find_suspects(some, settings);
  const auto rows = some.index({~suspects});
  const auto features =
      choose_features(rows, settings.levels, settings.is_measured, settings.dates);
  if (!(features.levels < 0).any().item<bool>() || features.columns.numel() > kWidestCloud)
    return {};
  const auto points = features.of(rows);
  const auto cloud = fit_cloud(points);
  if (cloud.centres.size(0) < kFewestCentres) return {};
  const bool has_spare = points.size(0) >= kCloudRows + kEnoughToCalibrate && !settings.has_copies;
  const auto distances = has_spare ? cloud.distances(points.slice(0, kCloudRows))
                                   : cross_fitted_distances(points, settings);
  return {
      .neighbours = std::make_shared<Neighbours>(
          features, cloud, fit_joint_tails(distances, {}, {}), at::tensor(settings.energy_knee)),
      .suspect_share = scalar(suspects.mean(at::kDouble))};
}

}  // namespace ergon
