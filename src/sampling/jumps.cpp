#include "sampling/jumps.hpp"

#include <limits>

namespace ergon {
namespace {

/// The proposals do not depend on the state, so one call weighs all of them.
double jump(const Target& target, GaussianMixture& proposal, const Target& proposal_energy,
            std::int64_t jumps, Tensor& x, Generator& generator) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const auto chains = x.size(0);
  const auto candidates = at::cat({x, proposal.draw(chains * jumps, generator)});
  const auto log_weights = (proposal_energy.energy(candidates) - target.energy(candidates))
                               .nan_to_num(kNever, kNever, kNever)
                               .view({-1, chains});
  const auto thresholds =
      log_weights.slice(0, 1) - at::rand({jumps, chains}, generator, x.options()).log();

  const auto indices = at::arange(candidates.size(0), at::kLong).view({-1, chains});
  auto chosen = indices[0];
  auto log_weight = log_weights[0];
  auto accepted = at::zeros({}, at::kLong);
  for (std::int64_t next = 1; next <= jumps; ++next) {
    const auto moves = log_weight < thresholds[next - 1];
    chosen = at::where(moves, indices[next], chosen);
    log_weight = at::where(moves, log_weights[next], log_weight);
    accepted += moves.sum();
  }
  x = candidates.index_select(0, chosen);
  return scalar(accepted) / static_cast<double>(chains * jumps);
}

class JumpingSampler final : public Sampler {
 public:
  JumpingSampler(std::unique_ptr<Sampler> local, std::shared_ptr<GaussianMixture> proposal,
                 std::int64_t jumps)
      : local_(std::move(local)),
        proposal_(std::move(proposal)),
        proposal_energy_(make_target(*proposal_)),
        jumps_(jumps) {}

  Acceptance advance(const Target& target, Tensor& x, Generator& generator) const override {
    const double jumps = jump(target, *proposal_, *proposal_energy_, jumps_, x, generator);
    return {.steps = local_->advance(target, x, generator).steps, .jumps = jumps};
  }

  void adapt(const Acceptance& acceptance) override { local_->adapt(acceptance); }

  [[nodiscard]] double step_size() const override { return local_->step_size(); }

  [[nodiscard]] std::vector<double> tuning() const override { return local_->tuning(); }
  void set_tuning(const std::vector<double>& tuning) override { local_->set_tuning(tuning); }

 private:
  std::unique_ptr<Sampler> local_;
  std::shared_ptr<GaussianMixture> proposal_;
  std::unique_ptr<Target> proposal_energy_;
  std::int64_t jumps_;
};

}  // namespace

double jump(const Target& target, GaussianMixture& proposal, std::int64_t jumps, Tensor& x,
            Generator& generator) {
  return jump(target, proposal, *make_target(proposal), jumps, x, generator);
}

std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<GaussianMixture> proposal, std::int64_t jumps) {
  if (jumps == 0) return local;
  return std::make_unique<JumpingSampler>(std::move(local), std::move(proposal), jumps);
}

}  // namespace ergon
