#include "density/mixture_em.hpp"

#include <cmath>

#include "core/limits.hpp"
#include "density/packing.hpp"
#include "density/shrinkage.hpp"
#include "kernels/fitting.hpp"

namespace ergon {
namespace {

constexpr int kMostIterations = 60;
constexpr double kTolerance = 3e-4;      // Nats a row.
constexpr double kVarianceFloor = 1e-6;  // As a share of the column's variance.
constexpr std::int64_t kFewRows = 50000;
constexpr std::int64_t kSeedRows = 4096;

constexpr std::int64_t kRowsInPart = 1536;
constexpr std::int64_t kMostParts = 8;
constexpr std::int64_t kManyComponents = 64;

Layout layout_of(const Tensor& rows, const std::vector<std::int64_t>& groups) {
  return {.continuous = rows.size(1) - Layout{.groups = groups}.indicators(), .groups = groups};
}

double shrinkage_for(const Tensor& x) {
  if (x.size(1) == 0) return 0;
  return correlation_shrinkage((x - x.mean(0)) / x.std(0, /*unbiased=*/false).clamp_min(1e-12));
}

/// With half a row added to each level.
Tensor level_shares(const Tensor& counts, const Tensor& rows, const Layout& layout) {
  return (counts + 0.5) /
         (rows + 0.5 * (1 + at::tensor(layout.groups)).index_select(0, layout.owners()));
}

Tensor variance_floor(const Tensor& rows) {
  if (rows.size(1) == 0) return rows.new_zeros({0, 0});
  return (kVarianceFloor * rows.var(0, /*unbiased=*/false).clamp_min(1e-12)).diag();
}

/// The mean of a component that a row or two hold up would give them away. The weights are as
/// `maximise` leaves them, with a row added to each.
MixtureParameters without_small_components(MixtureParameters mixture, std::int64_t rows) {
  const auto counts = mixture.weights * (rows + mixture.weights.numel()) - 1;
  const auto kept = (counts >= counts.max().clamp_max(kFewestRowsInMean)).nonzero().flatten();
  for (auto* part : {&mixture.weights, &mixture.means, &mixture.covariances, &mixture.chances})
    *part = part->index_select(0, kept);
  mixture.weights /= mixture.weights.sum();
  return mixture;
}

}  // namespace

MixtureParameters fit_gaussian(const Tensor& rows, const std::vector<std::int64_t>& groups) {
  const auto layout = layout_of(rows, groups);
  const auto x = layout.coordinates_of(rows).to(at::kDouble);
  const auto centred = x - x.mean(0);
  return {.weights = at::ones({1}, at::kDouble),
          .means = x.mean(0).unsqueeze(0),
          .covariances =
              (shrunk(centred.t().mm(centred) / x.size(0), shrinkage_for(x)) + variance_floor(x))
                  .unsqueeze(0),
          .chances = level_shares(layout.indicators_of(rows).sum(0, /*keepdim=*/true, at::kDouble),
                                  at::tensor(x.size(0)), layout),
          .groups = groups};
}

BaseKind gaussian_base() {
  return {.name = "gaussian",
          .make = standard_normal_base,
          .fit = [](const BaseInputs& inputs) -> std::shared_ptr<Density> {
            return std::make_shared<GaussianMixture>(
                fit_gaussian(inputs.rows, inputs.mixture->layout().groups));
          },
          .components = 1,
          .takes_levels = true};
}

MixtureEm::MixtureEm(const Tensor& rows, const std::vector<std::int64_t>& groups,
                     const Ranks& ranks)
    : rows_(as_floats(rows)),
      layout_(layout_of(rows, groups)),
      level_prior_(rows_, layout_),
      ranks_(ranks) {
  const auto some = layout_.coordinates_of(rows).slice(0, 0, kFewRows).to(at::kDouble);
  floor_ = variance_floor(some);
  shrinkage_ = shrinkage_for(some);
}

/// Narrow, equal components, so that each row goes to its nearest centre.
MixtureForm MixtureEm::seed(std::int64_t components, Generator& generator) const {
  const auto candidates = random_rows(rows_, kSeedRows, generator).t().contiguous();
  // Among many clusters, one draw often falls in a cluster that has a centre already.
  const std::int64_t trials = components > kManyComponents && layout_.continuous > 0 ? 4 : 1;
  auto distances = at::full({kSeedRows}, 1e30, at::kDouble);
  std::vector<Tensor> chosen;
  for (std::int64_t k = 0; k < components; ++k) {
    const auto cumulative = distances.cumsum(0);
    const auto at = at::rand({trials}, generator, at::kDouble) * cumulative[-1];
    const auto tried =
        candidates.index_select(1, at::searchsorted(cumulative, at).clamp_max(kSeedRows - 1));
    const auto after = distances.minimum((candidates - tried.t().unsqueeze(2)).square().sum(1));
    const auto best = after.sum(1).argmin().item<std::int64_t>();
    chosen.push_back(tried.select(1, best));
    distances = after[best];
  }
  const auto centres = at::stack(chosen);
  const auto levels = layout_.indicators_of(centres);
  const double sharpness =
      layout_.continuous == 0 ? 1 : std::sqrt(1e4 * kVarianceFloor / scalar(floor_.diag().mean()));
  return {.log_scales = -sharpness * sharpness * levels.sum(1),
          .factors = sharpness * at::eye(layout_.continuous).expand({components, -1, -1}),
          .offsets = -sharpness * layout_.coordinates_of(centres),
          .level_weights = 2 * sharpness * sharpness * levels,
          .groups = layout_.groups};
}

MixtureEm::Expectation MixtureEm::expect(const MixtureForm& mixture, std::int64_t count) const {
  const auto components = pack_components(mixture);
  const auto own = ranks_.part(rows_.slice(0, 0, count));
  const auto width = layout_.continuous + 1;
  const auto side = static_cast<std::int64_t>(kernel::padded(width));
  const auto size = mixture.log_scales.size(0) * side * side;
  const auto count_of = mixture.log_scales.size(0);
  const auto parts = std::clamp<std::int64_t>(own.size(0) / kRowsInPart, 1, kMostParts);
  const auto sums = at::zeros({parts, size + 1 + count_of * layout_.indicators()}, at::kDouble);
  for_parts(own.size(0), parts, [&](std::int64_t part, kernel::ChainRange range) {
    const auto mine = values_of(sums).subspan(part * sums.size(1));
    mine[size] += kernel::add_statistics(components, range, own.const_data_ptr<float>(),
                                         mine.data(), mine.data() + size + 1);
  });
  const auto total = sums[0];
  for (std::int64_t part = 1; part < parts; ++part) total.add_(sums[part]);
  ranks_.sum(total);
  const auto lower =
      total.slice(0, 0, size).view({-1, side, side}).slice(1, 0, width).slice(2, 0, width);
  return {.statistics = lower.tril() + lower.tril(-1).mT(),
          .level_counts = total.slice(0, size + 1).view({count_of, layout_.indicators()}),
          .energy = values_of(total)[size] / static_cast<double>(count)};
}

MixtureParameters MixtureEm::maximise(const Expectation& expected) const {
  const auto& statistics = expected.statistics;
  const auto counts = statistics.slice(1, 0, 1).slice(2, 0, 1) + 1e-9;
  const auto sums = statistics.slice(1, 1).slice(2, 0, 1);
  const auto scatters = statistics.slice(1, 1).slice(2, 1) - sums * sums.mT() / counts;
  const auto average = shrunk(scatters.sum(0) / counts.sum(), shrinkage_) + floor_;
  // Components may differ a thousandfold in size, so the prior takes on each one's own.
  const auto traces = scatters.flatten(1).mv(average.inverse().flatten()).view_as(counts);
  const auto sizes = (traces / std::max<std::int64_t>(1, layout_.continuous) + 1) / (counts + 1);
  const auto prior_rows = 1 + layout_.continuous;

  return {.weights = ((counts + 1) / (counts + 1).sum()).flatten(),
          .means = (sums / counts).squeeze(2),
          .covariances = (scatters + prior_rows * sizes * average) / (counts + prior_rows) + floor_,
          .chances = level_prior_.chances(expected.level_counts, counts.squeeze(2)),
          .groups = layout_.groups};
}

void MixtureEm::iterate(MixtureParameters& mixture, std::int64_t count, int most, double tolerance,
                        const std::function<bool()>& go_on) const {
  double previous = HUGE_VAL;
  for (int iteration = 0; iteration < most && go_on(); ++iteration) {
    const auto expected = expect(mixture.form(), count);
    mixture = maximise(expected);
    if (previous - expected.energy < tolerance) break;
    previous = expected.energy;
  }
}

MixtureParameters MixtureEm::fit(std::int64_t components, Generator& generator,
                                 const std::function<bool()>& go_on) const {
  auto mixture = maximise(expect(seed(components, generator), rows_.size(0)));
  iterate(mixture, rows_.size(0), kMostIterations, kTolerance, go_on);
  return without_small_components(mixture, rows_.size(0));
}

MixtureParameters MixtureEm::grow(const MixtureParameters& smaller, std::int64_t components,
                                  Generator& generator, const std::function<bool()>& go_on) const {
  const auto marks = (at::arange(components, at::kDouble) + 0.5) / components;
  const auto parents = at::searchsorted(smaller.weights.cumsum(0), marks);
  const auto covariances = smaller.covariances.index_select(0, parents);
  const auto roots = at::linalg_cholesky(covariances);
  const auto dimension = roots.size(1);
  // Each child's shape is its parent's, as a few draws would estimate it.
  const auto draws =
      roots.bmm(at::randn({components, dimension, 8 * dimension}, generator, at::kDouble));
  const auto scales = (0.2 * (1 - 2 * (at::arange(components) % 2))).exp().view({-1, 1, 1});
  MixtureParameters mixture{
      .weights = at::full({components}, 1.0 / static_cast<double>(components), at::kDouble),
      .means = smaller.means.index_select(0, parents) + draws.mean(2),
      .covariances = scales * draws.bmm(draws.mT()) / draws.size(2),
      .chances = smaller.chances.index_select(0, parents),
      .groups = layout_.groups};
  // Early iterations move far, and need few of the rows. More gain less than a larger size does.
  iterate(mixture, rows_.size(0) / 4, 12, 0, go_on);
  iterate(mixture, rows_.size(0), 4, 0, go_on);
  return without_small_components(mixture, rows_.size(0));
}

}  // namespace ergon
