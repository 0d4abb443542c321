#include "learning/base_fit.hpp"

#include <algorithm>

#include "learning/mixture_em.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kLargestMixture = 64;
constexpr std::int64_t kMostComponents = 128;  // Every Langevin step pays for each of them.
constexpr std::int64_t kMostMembers = 8;
constexpr std::int64_t kMostFits = 6 + kMostMembers;
constexpr std::int64_t kMostRows = 50000;
constexpr std::int64_t kFewestRowsEach = 20;
constexpr double kWorthwhileGain = 0.001;  // Nats a row.
constexpr double kBroadWeight = 1e-3;
constexpr double kBroadVariance = 9;

std::int64_t size_of(const MixtureParameters& mixture) { return mixture.weights.size(0); }

}  // namespace

MixtureParameters fit_base_mixture(const Tensor& training, const Tensor& validation,
                                   Generator& generator,
                                   const std::function<void(std::int64_t, std::int64_t)>& report) {
  const auto gaussian = fit_gaussian(training);
  auto broad = gaussian;
  broad.covariances = gaussian.covariances * kBroadVariance;
  const auto judge = [&](const MixtureParameters& mixture) {
    GaussianMixture density(blend(mixture, broad, kBroadWeight));
    // One wild row must not choose the base.
    const auto energies = make_target(density)->energy(validation);
    return -scalar(energies.minimum(energies.median() + 100).mean());
  };

  const auto rows = training.slice(0, 0, kMostRows);
  const MixtureEm em(rows);
  std::int64_t fits = 0;
  const auto fit = [&](std::int64_t components) {
    report(fits++, kMostFits);
    return em.fit(components, generator);
  };

  // Single fits to a small table are noisy, and an average of them is far better than any. So a
  // size is judged in the company of the one before, and may be past the best for a single fit.
  auto best = gaussian;
  auto previous = gaussian;
  double best_likelihood = judge(best);
  std::int64_t members = 1;
  std::int64_t size = 1;
  const auto largest = std::min(kLargestMixture, rows.size(0) / kFewestRowsEach);
  for (std::int64_t components = 2; components <= largest && components <= 8 * size;
       components *= 2) {
    const auto fitted = fit(components);
    for (const std::int64_t count : {1, 2}) {
      const auto candidate = count == 1 ? fitted : blend(previous, fitted, 0.5);
      if (const double likelihood = judge(candidate);
          likelihood > best_likelihood + kWorthwhileGain) {
        best = candidate;
        best_likelihood = likelihood;
        members = count;
        size = components;
      }
    }
    previous = fitted;
  }

  for (std::int64_t trial = members; size > 1 && trial < kMostMembers; ++trial) {
    size = std::min(size, kMostComponents - size_of(best));
    if (size < size_of(best) / kMostMembers) break;
    const auto candidate = blend(best, fit(size), 1.0 / static_cast<double>(members + 1));
    const double likelihood = judge(candidate);
    if (likelihood < best_likelihood + kWorthwhileGain) break;
    best = candidate;
    best_likelihood = likelihood;
    ++members;
  }
  return blend(best, broad, kBroadWeight);
}

}  // namespace ergon
