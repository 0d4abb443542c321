#include "learning/monitor.hpp"

#include <algorithm>

#include "inference/log_z.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDraws = 12288;
constexpr std::int64_t kCompletions = 12;
constexpr std::int64_t kChains = 1024;

/// Chains lag behind the weights, so the bridge estimate counts only where it is clearly higher.
constexpr double kBridgeSlack = 0.15;
constexpr double kDataSlack = 0.5;
constexpr double kSureError = 0.05;

}  // namespace

Monitor::Rows::Rows(const WatchedRows& watched, const Completer& completer, Generator& generator)
    : complete(watched.rows.complete_z()),
      incomplete(completer.propose(watched.rows.y,
                                   DrawNoise::independent(watched.rows.y.size(0), kCompletions,
                                                          complete.size(1), generator))),
      energy_offset(watched.energy_offset) {}

double Monitor::Rows::mean_energy(const Target& target) const {
  const auto energies =
      at::cat({target.energy(complete), -incomplete.log_weights(target).logsumexp(1)});
  return energy_offset + scalar(energies.mean());
}

Monitor::Monitor(const PreparedData& data, GaussianMixture& proposal, const Completer& completer,
                 Generator& generator)
    : training_(data.some_training, completer, generator),
      validation_(data.validation, completer, generator),
      proposal_(make_target(proposal)),
      draws_(proposal.draw(kDraws, generator)),
      draw_energies_(proposal_->energy(draws_)) {}

Reading Monitor::measure(std::int64_t step, const Target& target, const Tensor& chains) const {
  const auto log_weights = draw_energies_ - target.energy(draws_);
  const auto some = chains.slice(0, 0, kChains);
  const double bridge = bridge_sampling(log_weights, proposal_->energy(some) - target.energy(some));
  // Chains can miss where the data is too, when the network tells data from the base outright.
  const auto rows = validation_.complete.slice(0, 0, kChains);
  const bool reaches_data =
      rows.size(0) == 0 ||
      bridge_sampling(log_weights, proposal_->energy(rows) - target.energy(rows)) <
          bridge + kDataSlack;
  const auto sampled = log_mean_weight(log_weights);
  const double log_z = std::max(sampled.value, bridge - kBridgeSlack);
  return {.point = {.step = step,
                    .training = -training_.mean_energy(target) - log_z,
                    .validation = -validation_.mean_energy(target) - log_z},
          .is_sure = sampled.error < kSureError && log_z == sampled.value && reaches_data};
}

}  // namespace ergon
