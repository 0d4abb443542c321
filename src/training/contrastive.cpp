#include "training/contrastive.hpp"

#include "sampling/sampler.hpp"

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
  ChainState state{.position = states};
  info_ = warm_up(*sampler_, target, state, 1, generator);
  states = state.position;
}

ChainSnapshot Contrastive::snapshot_chains() const {
  return {.states = chains_.clone(), .step_size = sampler_->tuning().step_size};
}

void Contrastive::restore(const ChainSnapshot& state) {
  chains_.copy_(state.states);
  sampler_->tuning().step_size = state.step_size;
}

void Contrastive::describe(Check& check) const {
  check.step_size = sampler_->tuning().step_size;
  check.acceptance = info_.acceptance;
  check.jump_acceptance = info_.jump_acceptance;
}

void Contrastive::serialise(Serialiser& state) {
  state.serialise_local("chains", chains_);
  serialise_sampler(*sampler_, state);
}

void serialise_sampler(Sampler& sampler, Serialiser& state) {
  state.serialise_local("tuning", sampler.tuning().step_size);
  if (const auto memory = sampler.memory()) {
    state.serialise_resized("sampler", *memory);
    sampler.recall(*memory);
  }
}

}  // namespace ergon
