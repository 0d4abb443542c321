#include "learning/mixture_em.hpp"

#include <cmath>

#include "sampling/kernels/fitting.hpp"
#include "sampling/packing.hpp"

namespace ergon {
namespace {

constexpr int kMostIterations = 60;
constexpr double kTolerance = 3e-4;      // Nats a row.
constexpr double kVarianceFloor = 1e-6;  // As a share of the column's variance.
constexpr std::int64_t kFewRows = 50000;
static double knob(const char* n, double d) { return getenv(n) ? atof(getenv(n)) : d; }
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

MixtureEm::MixtureEm(const Tensor& rows, const Ranks& ranks)
    : rows_(as_floats(rows)), ranks_(ranks), floor_(variance_floor(rows.slice(0, 0, kFewRows).to(at::kDouble))) {
  const auto index = at::arange(rows.size(1) + 1);
  const auto row = index.unsqueeze(1).maximum(index);
  unpacking_ = ((row * (row + 1)).floor_divide(2) + index.unsqueeze(1).minimum(index)).flatten();
}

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
  const auto size = mixture.log_scales.size(0) * (own.size(1) + 1) * (own.size(1) + 2) / 2;
  const auto sums = at::zeros({at::get_num_threads(), size + 1}, at::kDouble);
  for_chains(own.size(0), [&](kernel::ChainRange range) {
    const auto mine = values_of(sums).subspan(at::get_thread_num() * (size + 1));
    mine[size] += kernel::add_statistics(components, range, own.const_data_ptr<float>(), mine.data());
  });
  const auto total = sums.size(0) == 1 ? sums[0] : sums.sum(0);
  ranks_.sum(total);
  return {.statistics = total.slice(0, 0, size).view({mixture.log_scales.size(0), -1}),
          .energy = values_of(total)[size] / static_cast<double>(count)};
}

MixtureParameters MixtureEm::maximise(const Tensor& statistics) const {
  const auto size = rows_.size(1) + 1;
  const auto moments = statistics.index_select(1, unpacking_).view({-1, size, size});
  const auto counts = statistics.select(1, 0).view({-1, 1, 1}) + 1e-9;
  const auto sums = moments.slice(1, 1).slice(2, 0, 1);
  const auto scatters = moments.slice(1, 1).slice(2, 1) - sums * sums.transpose(1, 2) / counts;
  const auto average = scatters.sum(0) / counts.sum() + floor_;
  // Components may differ a thousandfold in size, so the prior takes on each one's own.
  const double nu = knob("NU", 1) * (getenv("NUD") ? size : 1);
  const auto sizes = (scatters.flatten(1).mv(average.inverse().flatten()).view_as(counts) / (size - 1) + nu) / (counts + nu);
  const double pr = knob("PR", 1) * size;
  return {.weights = ((counts + 1) / (counts + 1).sum()).flatten(),
          .means = (sums / counts).squeeze(2),
          .covariances = (scatters + pr * sizes * average) / (counts + pr) + floor_};
}

MixtureParameters MixtureEm::fit(std::int64_t components, Generator& generator, const std::function<bool()>& go_on) const {
  // Early iterations move far, and need few rows. Each stage has four times those of the last.
  std::vector counts{rows_.size(0)};
  while (counts.back() > 2 * kFewRows) counts.push_back(counts.back() / 4);
  auto mixture = maximise(expect(seed(components, generator), counts.back()).statistics);
  for (int most = counts.size() > 1 ? knob("MOST", 30) : kMostIterations; !counts.empty(); counts.pop_back(), most /= 2) {
    double previous = HUGE_VAL;
    for (int iteration = 0; iteration < most; ++iteration) {
      const auto [statistics, energy] = expect(mixture.form(), counts.back());
      mixture = maximise(statistics);
      if (getenv("VV")) fmt::print(stderr, "K {} n {} it {} {}\n", components, counts.back(), iteration, energy);
      if (rows_.size(0) > kFewRows && go_on && !go_on()) return mixture;
      if (previous - energy < knob("TOL", kTolerance) * (getenv("TOLD") ? rows_.size(1) : 1)) break;
      previous = energy;
    }
  }
  return mixture;
}

}  // namespace ergon
