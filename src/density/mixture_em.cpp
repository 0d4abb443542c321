#include "density/mixture_em.hpp"

#include <cmath>

#include "density/packing.hpp"
#include "kernels/fitting.hpp"

namespace ergon {
namespace {

constexpr int kMostIterations = 60;
constexpr double kTolerance = 3e-4;      // Nats a row.
constexpr double kVarianceFloor = 1e-6;  // As a share of the column's variance.
constexpr std::int64_t kFewRows = 50000;
constexpr std::int64_t kSeedRows = 4096;

Tensor variance_floor(const Tensor& rows) {
  return (kVarianceFloor * rows.var(0, /*unbiased=*/false).clamp_min(1e-12)).diag();
}

}  // namespace

MixtureParameters fit_gaussian(const Tensor& rows) {
  const auto x = rows.to(at::kDouble);
  const auto centred = x - x.mean(0);
  return {.weights = at::ones({1}, at::kDouble),
          .means = x.mean(0).unsqueeze(0),
          .covariances = (centred.t().mm(centred) / x.size(0) + variance_floor(x)).unsqueeze(0)};
}

BaseKind gaussian_base() {
  return {.name = "gaussian",
          .fit = [](const Tensor& rows, const std::shared_ptr<Density>&,
                    Generator&) -> std::shared_ptr<Density> {
            return std::make_shared<GaussianMixture>(fit_gaussian(rows));
          }};
}

MixtureEm::MixtureEm(const Tensor& rows, const Ranks& ranks)
    : rows_(as_floats(rows)),
      ranks_(ranks),
      floor_(variance_floor(rows.slice(0, 0, kFewRows).to(at::kDouble))) {}

/// Narrow, equal components, so that each row goes to its nearest centre.
MixtureForm MixtureEm::seed(std::int64_t components, Generator& generator) const {
  const auto candidates = random_rows(rows_, kSeedRows, generator).t().contiguous();
  auto distances = at::full({kSeedRows}, 1e30, at::kDouble);
  std::vector<Tensor> chosen;
  for (std::int64_t k = 0; k < components; ++k) {
    const auto cumulative = distances.cumsum(0);
    const auto at = at::rand({1}, generator, at::kDouble) * cumulative[-1];
    chosen.push_back(candidates.index_select(1, at::searchsorted(cumulative, at)));
    distances = distances.minimum((candidates - chosen.back()).square().sum(0));
  }
  const double sharpness = std::sqrt(1e4 * kVarianceFloor / scalar(floor_.diag().mean()));
  return {.log_scales = at::zeros({components}),
          .factors = sharpness * at::eye(rows_.size(1)).expand({components, -1, -1}),
          .offsets = -sharpness * at::cat(chosen, 1).t()};
}

MixtureEm::Expectation MixtureEm::expect(const MixtureForm& mixture, std::int64_t count) const {
  const auto components = pack_components(mixture);
  const auto own = ranks_.part(rows_.slice(0, 0, count));
  const auto width = own.size(1) + 1;
  const auto side = static_cast<std::int64_t>(kernel::padded(width));
  const auto size = mixture.log_scales.size(0) * side * side;
  const auto sums = at::zeros({at::get_num_threads(), size + 1}, at::kDouble);
  for_chains(own.size(0), [&](kernel::ChainRange range) {
    const auto mine = values_of(sums).subspan(at::get_thread_num() * (size + 1));
    mine[size] +=
        kernel::add_statistics(components, range, own.const_data_ptr<float>(), mine.data());
  });
  const auto total = sums.size(0) == 1 ? sums[0] : sums.sum(0);
  ranks_.sum(total);
  const auto lower =
      total.slice(0, 0, size).view({-1, side, side}).slice(1, 0, width).slice(2, 0, width);
  return {.statistics = lower.tril() + lower.tril(-1).mT(),
          .energy = values_of(total)[size] / static_cast<double>(count)};
}

MixtureParameters MixtureEm::maximise(const Tensor& statistics) const {
  const auto counts = statistics.slice(1, 0, 1).slice(2, 0, 1) + 1e-9;
  const auto sums = statistics.slice(1, 1).slice(2, 0, 1);
  const auto scatters = statistics.slice(1, 1).slice(2, 1) - sums * sums.mT() / counts;
  const auto average = scatters.sum(0) / counts.sum() + floor_;
  // Components may differ a thousandfold in size, so the prior takes on each one's own.
  const auto traces = scatters.flatten(1).mv(average.inverse().flatten()).view_as(counts);
  const auto sizes = (traces / rows_.size(1) + 1) / (counts + 1);
  const auto prior_rows = 1 + rows_.size(1);
  return {
      .weights = ((counts + 1) / (counts + 1).sum()).flatten(),
      .means = (sums / counts).squeeze(2),
      .covariances = (scatters + prior_rows * sizes * average) / (counts + prior_rows) + floor_};
}

void MixtureEm::iterate(MixtureParameters& mixture, std::int64_t count, int most, double tolerance,
                        const std::function<bool()>& go_on) const {
  double previous = HUGE_VAL;
  for (int iteration = 0; iteration < most && go_on(); ++iteration) {
    const auto [statistics, energy] = expect(mixture.form(), count);
    mixture = maximise(statistics);
    if (previous - energy < tolerance) break;
    previous = energy;
  }
}

MixtureParameters MixtureEm::fit(std::int64_t components, Generator& generator) const {
  auto mixture = maximise(expect(seed(components, generator), rows_.size(0)).statistics);
  iterate(mixture, rows_.size(0), kMostIterations, kTolerance, [] { return true; });
  return mixture;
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
      .covariances = scales * draws.bmm(draws.mT()) / draws.size(2)};
  // Early iterations move far, and need few of the rows. More gain less than a larger size does.
  iterate(mixture, rows_.size(0) / 4, 12, 0, go_on);
  iterate(mixture, rows_.size(0), 4, 0, go_on);
  return mixture;
}

}  // namespace ergon
