#include "sampling/some_chains.hpp"

namespace ergon {
namespace {

class SomeChains final : public SamplerAround {
 public:
  SomeChains(std::unique_ptr<Sampler> local, double share)
      : SamplerAround(std::move(local)), share_(share) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    const auto count = std::max<std::int64_t>(
        1, std::llround(share_ * static_cast<double>(state.position.size(0))));
    ChainState some{.position = state.position.slice(0, 0, count)};
    const auto info = local().step(target, some, generator);
    state.move_to(at::cat({some.position, state.position.slice(0, count)}));
    return info;
  }

 private:
  double share_;
};

}  // namespace

std::unique_ptr<Sampler> on_some_chains(std::unique_ptr<Sampler> local, double share) {
  return std::make_unique<SomeChains>(std::move(local), share);
}

}  // namespace ergon
