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
  Turn turn{.step = step, .first = first, .states = slot};
  const auto target = target_for(turn);
  move(*target, turn.states, generator);
  slot.copy_(turn.states);
  return contrast(turn, *target, generator);
}

void Contrastive::move(const Target& target, Tensor& states, Generator& generator) {
  acceptance_ = sampler_->advance(target, states, generator);
  sampler_->adapt(acceptance_);
}

ChainState Contrastive::chain_state() const {
  return {.states = chains_.clone(), .tuning = sampler_->tuning()};
}

void Contrastive::restore(const ChainState& state) {
  chains_.copy_(state.states);
  sampler_->set_tuning(state.tuning);
}

void Contrastive::describe(Check& check) const {
  check.step_size = sampler_->step_size();
  check.acceptance = acceptance_.steps;
  check.jump_acceptance = acceptance_.jumps;
}

void Contrastive::exchange(State& state) {
  auto tuning = sampler_->tuning();
  state.exchange_own("tuning", tuning);
  sampler_->set_tuning(tuning);
  state.exchange_own("chains", chains_);
}

}  // namespace ergon
