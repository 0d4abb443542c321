#include "table/context_training.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockRows = 64;
constexpr std::int64_t kCandidates = 5;
constexpr std::int64_t kWatchedTraining = 512;
constexpr std::int64_t kWatchedValidation = 2048;
constexpr double kWorstRow = 50;  // Nats past the median. One wild row must not choose the step.

double mean_likelihood(const ConditionalEnergy& energy, const RowsInContext& all,
                       std::int64_t most) {
  const auto rows = all.select(at::arange(0, all.z.size(0), 1 + (all.z.size(0) - 1) / most,
                                          all.z.options().dtype(at::kLong)));
  const auto values = evaluate_in_blocks(energy, rows.z, rows.contexts).log_density;
  return scalar((values.maximum(values.median() - kWorstRow) - rows.offsets).mean());
}

}  // namespace

ConditionalEnergy::Evaluation evaluate_in_blocks(const ConditionalEnergy& energy, const Tensor& z,
                                                 const Tensor& contexts) {
  const at::NoGradGuard no_grad;
  std::vector<Tensor> densities;
  std::vector<Tensor> means;
  std::vector<Tensor> deviations;
  for (std::int64_t first = 0; first < z.size(0); first += kBlockRows) {
    const auto block = energy.evaluate(z.slice(0, first, first + kBlockRows),
                                       contexts.slice(0, first, first + kBlockRows));
    densities.push_back(block.log_density);
    means.push_back(block.mean);
    deviations.push_back(block.deviation);
  }
  return {
      .log_density = at::cat(densities), .mean = at::cat(means), .deviation = at::cat(deviations)};
}

std::vector<Tensor> ConditionalObjective::gradient(std::int64_t /*step*/, Generator& generator) {
  const auto& all = data_.training;
  const auto chosen =
      at::randint(all.z.size(0), {batch_}, generator, all.z.options().dtype(at::kLong));
  const auto rows = all.select(chosen);
  return gradient_of(energy_->loss(rows.z + data_.dither(chosen, generator), rows.contexts,
                                   kCandidates, generator),
                     parameters());
}

Metrics ConditionalObjective::measure(std::int64_t step) {
  return {.point = {.step = step,
                    .training = mean_likelihood(*energy_, data_.training, kWatchedTraining),
                    .validation = mean_likelihood(*energy_, data_.validation, kWatchedValidation)},
          .is_normalisable = true};
}

}  // namespace ergon
