#include "sampling/jumps.hpp"

namespace ergon {
namespace {

class JumpingSampler final : public Sampler {
 public:
  JumpingSampler(std::unique_ptr<Sampler> local, std::shared_ptr<GaussianMixture> proposal,
                 std::int64_t jumps)
      : local_(std::move(local)),
        proposal_(std::move(proposal)),

        jumps_(jumps) {}

  Acceptance advance(const Target& target, Tensor& x, Generator& generator) const override {
    const double jumps = target.jump(x, *proposal_, jumps_, generator);
    return {.steps = local_->advance(target, x, generator).steps, .jumps = jumps};
  }

  void adapt(const Acceptance& acceptance) override { local_->adapt(acceptance); }

  [[nodiscard]] double step_size() const override { return local_->step_size(); }

  [[nodiscard]] std::vector<double> tuning() const override { return local_->tuning(); }
  void set_tuning(const std::vector<double>& tuning) override { local_->set_tuning(tuning); }

 private:
  std::unique_ptr<Sampler> local_;
  std::shared_ptr<GaussianMixture> proposal_;

  std::int64_t jumps_;
};

}  // namespace

std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<GaussianMixture> proposal, std::int64_t jumps) {
  if (jumps == 0) return local;
  return std::make_unique<JumpingSampler>(std::move(local), std::move(proposal), jumps);
}

}  // namespace ergon
