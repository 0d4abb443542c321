#include "columns/warp.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "columns/schema.hpp"
#include "density/mixture_em.hpp"

namespace ergon {
namespace {

constexpr std::size_t kQuantiles = 1000;

// In units of the column's spread. A narrower warp would turn repeated values into a spike.
constexpr double kNarrowest = 0.02;
constexpr double kWidest = 30;

/// The mean log-likelihood, up to a constant, with the warp's Jacobian.
double likelihood(const std::vector<double>& values, double centre, double width) {
  double sum = 0;
  double squares = 0;
  double log_slopes = 0;
  for (const double value : values) {
    const double y = std::asinh((value - centre) / width);
    sum += y;
    squares += y * y;
    log_slopes -= std::log(std::hypot(value - centre, width));
  }
  const auto count = static_cast<double>(values.size());
  return log_slopes / count - 0.5 * std::log(squares / count - std::pow(sum / count, 2));
}

/// A pattern search over the centre and the log of the width, which need no derivatives.
ColumnWarp search(const std::vector<double>& values) {
  ColumnWarp best;
  double best_likelihood = likelihood(values, best.centre, best.width);
  for (int halvings = 0, moves = 0; halvings < 7 && moves < 100; ++moves) {
    const double stride = std::ldexp(1.0, -halvings);
    const ColumnWarp from = best;
    const double before = best_likelihood;
    for (const int across : {-1, 0, 1}) {
      for (const int wider : {-1, 0, 1}) {
        const ColumnWarp trial{
            .centre = std::clamp(from.centre + across * stride / 2, -kWidest, kWidest),
            .width = std::clamp(from.width * std::exp(wider * stride), kNarrowest, kWidest)};
        const double value = likelihood(values, trial.centre, trial.width);
        if (value > best_likelihood + 1e-5) {
          best_likelihood = value;
          best = trial;
        }
      }
    }
    if (best_likelihood == before) ++halvings;
  }
  best.gain = best_likelihood - likelihood(values, 0, 1e6);
  return best;
}

}  // namespace

ColumnWarp fit_column_warp(std::vector<double> values) {
  std::ranges::sort(values);
  const std::size_t count = values.size();
  const double median = values[count / 2];
  double spread = values[count * 3 / 4] - values[count / 4];
  if (spread == 0) spread = (values.back() - values.front()) / 10;

  std::vector<double> quantiles(std::min(count, kQuantiles));
  for (std::size_t i = 0; i < quantiles.size(); ++i) {
    quantiles[i] = (values[(2 * i + 1) * count / (2 * quantiles.size())] - median) / spread;
  }
  const auto warp = quantiles.front() < quantiles.back() ? search(quantiles) : ColumnWarp{};
  return {.centre = median + warp.centre * spread,
          .width = warp.width * spread,
          .bends = true,
          .gain = warp.gain};
}

namespace {

constexpr std::int64_t kComponents = 8;
constexpr std::int64_t kRowsEach = 50;
constexpr double kClearGain = 0.02;  // Nats a column.

/// The energies of a fifth of the rows, under a mixture that is fitted to the others.
Tensor held_out_energies(const Tensor& rows) {
  Schema whitening(std::vector<Transform>(rows.size(1)));
  whitening.whiten(rows);
  const auto parts =
      whitening.y_to_z(rows).to(at::kFloat).tensor_split(at::IntArrayRef{rows.size(0) / 5});
  auto generator = seeded_generator(0);
  const GaussianMixture mixture(MixtureEm(parts[1]).fit(
      std::clamp<std::int64_t>(rows.size(0) / kRowsEach, 1, kComponents), generator));
  return mixture.energy(parts[0]) - whitening.log_determinant();
}

}  // namespace

bool warps_harm(const Tensor& y, const Tensor& warped) {
  const auto stretches = at::where(warped, y.cosh().log(), 0.0).slice(0, 0, y.size(0) / 5).sum(1);
  const auto gains =
      held_out_energies(y) + stretches - held_out_energies(at::where(warped, y.sinh(), y));
  return scalar(gains.mean() - 3 * gains.std() / std::sqrt(gains.numel())) >
         kClearGain * static_cast<double>(y.size(1));
}

}  // namespace ergon
