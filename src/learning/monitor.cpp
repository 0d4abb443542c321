#include "learning/monitor.hpp"

#include <algorithm>

#include "inference/log_z.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDraws = 12288;
constexpr std::int64_t kTrainingRows = 2048;
constexpr std::int64_t kChains = 1024;

/// Chains lag behind the weights, so the bridge estimate counts only where it is clearly higher.
constexpr double kBridgeSlack = 0.15;

LatentRows first_rows(const PreparedData& data) {
  const auto z = data.training.z.slice(0, 0, kTrainingRows);
  const auto x = data.preprocess->decode(z.to(at::kDouble));
  return {.z = z, .log_jacobian = scalar(data.preprocess->log_jacobian(x).mean())};
}

}  // namespace

Monitor::Monitor(const PreparedData& data, GaussianMixture& proposal, Generator& generator)
    : training_(first_rows(data)),
      validation_(data.validation),
      proposal_(make_target(proposal)),
      draws_(proposal.draw(kDraws, generator)),
      draw_energies_(proposal_->energy(draws_)) {}

CurvePoint Monitor::measure(std::int64_t step, const Target& target, const Tensor& chains) const {
  const auto log_weights = draw_energies_ - target.energy(draws_);
  const auto some = chains.slice(0, 0, kChains);
  const double bridge = bridge_sampling(log_weights, proposal_->energy(some) - target.energy(some));
  const double log_z = std::max(log_mean_weight(log_weights).value, bridge - kBridgeSlack);
  const auto likelihood = [&](const LatentRows& rows) {
    return rows.log_jacobian - scalar(target.energy(rows.z).mean(at::kDouble)) - log_z;
  };
  return {.step = step, .training = likelihood(training_), .validation = likelihood(validation_)};
}

}  // namespace ergon
