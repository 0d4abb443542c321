#include "rows/table/monitor.hpp"

#include <algorithm>

#include "inference/log_z.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDraws = 12288;
constexpr std::int64_t kFarDraws = 4096;
constexpr std::int64_t kStepsForBlock = 1000;
constexpr std::int64_t kMostBlocks = 10;
constexpr std::int64_t kCompletions = 12;
constexpr std::int64_t kChains = 1024;

/// Chains lag behind the weights, so the bridge estimate counts only where it is clearly higher.
constexpr double kBridgeSlack = 0.15;
constexpr double kDataSlack = 0.5;
constexpr double kNormalisableError = 0.05;

Completions complete(const MonitoredRows& watched, const Completer& completer,
                     Generator& generator) {
  const auto& y = watched.rows.y;
  return completer.propose(y,
                           DrawNoise::independent(y.size(0), kCompletions, y.size(1), generator));
}

}  // namespace

LikelihoodMonitor::FixedRows::FixedRows(const Tensor& rows, const Target& start, const Ranks& ranks)
    : ranks_(ranks),
      own_(ranks.part(rows)),
      fixed_energies_(start.energy(own_) - start.trainable_energy(own_)) {}

Tensor LikelihoodMonitor::FixedRows::energies(const Target& target) const {
  return ranks_.concatenate(fixed_energies_ + target.trainable_energy(own_));
}

LikelihoodMonitor::Watched::Watched(const MonitoredRows& watched, const Completions& drawn,
                                    const Target& start, const Ranks& ranks)
    : complete(watched.rows.complete_z(), start, ranks),
      completions(drawn.z, start, ranks),
      log_offsets(drawn.log_offsets()),
      energy_offset(watched.energy_offset) {}

Tensor LikelihoodMonitor::Watched::energies(const Target& target) const {
  return at::cat({complete.energies(target),
                  -(log_offsets - completions.energies(target).view_as(log_offsets)).logsumexp(1)});
}

LikelihoodMonitor::LikelihoodMonitor(const PreparedData& data, std::unique_ptr<Target> start,
                                     const Density& proposal, const Completer& completer,
                                     const Ranks& ranks, Generator& generator)
    : ranks_(ranks),
      start_(std::move(start)),
      proposal_(&proposal),
      seed_(child_seed(generator)),
      training_(data.some_training, complete(data.some_training, completer, generator), *start_,
                ranks),
      validation_(data.validation, complete(data.validation, completer, generator), *start_, ranks),
      validation_energies_(
          proposal.energy(data.validation.rows.complete_z().slice(0, 0, kChains))) {}

Tensor LikelihoodMonitor::log_weights(const Target& target, std::size_t first, std::size_t end) {
  while (draws_.size() < end) {
    auto generator = seeded_generator(seed_ + draws_.size());
    const auto rows = proposal_->draw(kDraws, generator);
    draws_.push_back(
        {.rows = FixedRows(rows, *start_, ranks_), .proposal_energies = proposal_->energy(rows)});
  }
  std::vector parts{at::empty({0})};
  for (const auto& block : std::span(draws_).subspan(first, end - first))
    parts.push_back(block.proposal_energies - block.rows.energies(target));
  return at::cat(parts);
}

void LikelihoodMonitor::look_far_out() {
  auto generator = seeded_generator(seed_);
  const auto draws = proposal_->draw(kFarDraws, generator);
  const auto stretches = at::logspace(1, 6, kFarDraws, /*base=*/2);
  const auto rows = draws * stretches.unsqueeze(1);
  const auto usual = proposal_->energy(draws);
  // The other draws count what lies within their reach.
  far_draws_ = {
      .rows = FixedRows(rows, *start_, ranks_),
      .proposal_energies = (usual + draws.size(1) * stretches.log())
                               .masked_fill(proposal_->energy(rows) < usual.max(), -HUGE_VAL)};
}

Metrics LikelihoodMonitor::measure(std::int64_t step, const Target& target, const Tensor& chains) {
  const auto weights = log_weights(target, 0, 1);
  const auto training = training_.energies(target);
  const auto validation = validation_.energies(target);
  const auto some = chains.slice(0, 0, std::max(kChains / 4, ranks_.each(kChains))).cpu();
  const double bridge = bridge_sampling(weights, proposal_->energy(some) - target.energy(some));
  // Chains can miss where the data is too, when the network tells data from the base outright.
  const auto rows = validation_energies_.size(0);
  const bool reaches_data =
      rows == 0 || bridge_sampling(weights, validation_energies_ - validation.slice(0, 0, rows)) <
                       bridge + kDataSlack;
  // A long run grows peaks that few draws find, and missing them would flatter it. The draws grow
  // gradually, since a sudden correction would look like the end of the gains.
  const auto sampled = log_mean_weight(at::cat(
      {weights,
       log_weights(target, 1, std::clamp<std::int64_t>(step / kStepsForBlock, 1, kMostBlocks))}));
  const bool is_sampled = sampled.value >= bridge - kBridgeSlack;
  double log_z = std::max(sampled.value, bridge - kBridgeSlack);
  if (far_draws_) {
    const auto far = far_draws_->proposal_energies - far_draws_->rows.energies(target);
    log_z += scalar(at::softplus(far.logsumexp(0) - std::log(kFarDraws) - log_z));
  }
  return {.point = {.step = step,
                    .training = -training_.energy_offset - scalar(training.mean()) - log_z,
                    .validation = -validation_.energy_offset - scalar(validation.mean()) - log_z},
          .is_normalisable = sampled.error < kNormalisableError && is_sampled && reaches_data};
}

}  // namespace ergon
