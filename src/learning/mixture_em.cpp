#include "learning/mixture_em.hpp"

#include <limits>

// A Gaussian's log-density is linear in the products of the entries of (1, x), and their weighted
// sums are all that the M-step needs. So each step of EM is two matrix multiplications.
namespace ergon {
namespace {

constexpr int kMostIterations = 60;
constexpr double kTolerance = 3e-4;      // Nats a row.
constexpr double kVarianceFloor = 1e-6;  // As a share of the column's variance.
constexpr std::int64_t kBlockValues = 1 << 16;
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

MixtureEm::MixtureEm(const Tensor& rows)
    : rows_(rows.to(at::kDouble)),
      floor_(variance_floor(rows_)),
      pairs_(at::triu_indices(rows.size(1) + 1, rows.size(1) + 1)) {
  for (const auto& block :
       rows_.split(std::clamp<std::int64_t>(kBlockValues / pairs_.size(1), 256, 1024))) {
    blocks_.push_back(at::cat({at::ones({1, block.size(0)}, at::kDouble), block.t()}));
  }
}

Tensor MixtureEm::features(const Tensor& block) const {
  return block.index_select(0, pairs_[0]).mul_(block.index_select(0, pairs_[1]));
}

Tensor MixtureEm::seed_statistics(std::int64_t components, Generator& generator) const {
  const auto candidates = random_rows(rows_, kSeedRows, generator);
  auto distances = at::full({kSeedRows}, 1e30, at::kDouble);
  std::vector<Tensor> chosen;
  for (std::int64_t k = 0; k < components; ++k) {
    const auto cumulative = distances.cumsum(0);
    const auto at = at::rand({1}, generator, at::kDouble) * cumulative[-1];
    chosen.push_back(candidates.index_select(0, at::searchsorted(cumulative, at)));
    distances = distances.minimum((candidates - chosen.back()).square().sum(1));
  }
  const auto centres = at::cat(chosen);
  const auto closeness = at::cat({-0.5 * centres.square().sum(1, /*keepdim=*/true), centres}, 1);
  auto statistics = at::zeros({components, pairs_.size(1)}, at::kDouble);
  for (const auto& block : blocks_) {
    statistics.index_add_(0, block.t().mm(closeness.t()).argmax(1), features(block).t());
  }
  return statistics;
}

/// `[K, F]` coefficients of the features in each component's weighted log-density, less a constant.
Tensor MixtureEm::natural_parameters(const MixtureParameters& mixture) const {
  const auto roots = at::linalg_cholesky(mixture.covariances);
  const auto identity = at::eye(roots.size(1), at::kDouble).expand_as(roots);
  const auto whitening = at::linalg_solve_triangular(
      roots, at::cat({-mixture.means.unsqueeze(2), identity}, 2), /*upper=*/false);
  const auto quadratic = whitening.transpose(1, 2).bmm(whitening);
  const auto coefficients =
      quadratic.flatten(1).index_select(1, pairs_[0] * quadratic.size(1) + pairs_[1]) *
      (0.5 * (pairs_[0] == pairs_[1]) - 1);
  coefficients.select(1, 0) += mixture.weights.log() - roots.diagonal(0, 1, 2).log().sum(1);
  return coefficients;
}

MixtureParameters MixtureEm::maximise(const Tensor& statistics) const {
  const auto size = rows_.size(1) + 1;
  const auto flat = at::empty({statistics.size(0), size * size}, at::kDouble);
  flat.index_copy_(1, pairs_[0] * size + pairs_[1], statistics);
  flat.index_copy_(1, pairs_[1] * size + pairs_[0], statistics);
  const auto moments = flat.view({-1, size, size});

  const auto counts = flat.select(1, 0).view({-1, 1, 1}) + 1e-9;
  const auto sums = moments.slice(1, 1).slice(2, 0, 1);
  const auto scatters = moments.slice(1, 1).slice(2, 1) - sums * sums.transpose(1, 2) / counts;
  const auto average = scatters.sum(0) / rows_.size(0);
  const auto prior_rows = 1 + rows_.size(1);
  return {.weights = ((counts + 1) / (counts + 1).sum()).flatten(),
          .means = (sums / counts).squeeze(2),
          .covariances = (scatters + prior_rows * average) / (counts + prior_rows) + floor_};
}

MixtureParameters MixtureEm::fit(std::int64_t components, Generator& generator) const {
  auto mixture = maximise(seed_statistics(components, generator));
  double previous = -std::numeric_limits<double>::infinity();
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const auto coefficients = natural_parameters(mixture);
    auto statistics = at::zeros_like(coefficients);
    double likelihood = 0;
    for (const auto& block : blocks_) {
      const auto products = features(block);
      const auto log_terms = coefficients.mm(products);
      const auto log_shares = log_terms.log_softmax(0);
      likelihood += scalar((log_terms[0] - log_shares[0]).sum() / rows_.size(0));
      // The clamp keeps the shares out of the slow subnormal range.
      statistics.addmm_(log_shares.clamp_min_(-60).exp_(), products.t());
    }
    mixture = maximise(statistics);
    if (likelihood - previous < kTolerance) break;
    previous = likelihood;
  }
  return mixture;
}

}  // namespace ergon
