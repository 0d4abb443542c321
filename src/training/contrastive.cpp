#include "training/contrastive.hpp"

namespace ergon {

std::pair<std::int64_t, std::int64_t> Contrastive::rows_at(std::int64_t step) const {
  const auto size = batch_size();
  const auto first = step % ((chains_.size(0) + size - 1) / size) * size;
  return {first, first + size};
}

std::vector<Tensor> Contrastive::gradient(std::int64_t step, Generator& generator) {
  const auto [first, end] = rows_at(step);
  const auto slot = chains_.slice(0, first, end);
  ChainBatch batch{.step = step, .first = first, .states = slot};
  const auto target = target_for(batch);
  move(*target, batch.states, generator);
  slot.copy_(batch.states);
  return contrast(batch, *target, generator);
}

void Contrastive::move(const Target& target, Tensor& states, Generator& generator) {
  acceptance_ = sampler_->advance(target, states, generator);
  sampler_->adapt(acceptance_);
}

ChainSnapshot Contrastive::snapshot_chains() const {
  return {.states = chains_.clone(), .tuning = sampler_->tuning()};
}

void Contrastive::restore(const ChainSnapshot& state) {
  chains_.copy_(state.states);
  sampler_->set_tuning(state.tuning);
}

void Contrastive::describe(Check& check) const {
  check.step_size = sampler_->step_size();
  check.acceptance = acceptance_.steps;
  check.jump_acceptance = acceptance_.jumps;
}

void Contrastive::serialise(Serialiser& state) {
  auto tuning = sampler_->tuning();
  state.serialise_local("tuning", tuning);
  sampler_->set_tuning(tuning);
  state.serialise_local("chains", chains_);
}

}  // namespace ergon
