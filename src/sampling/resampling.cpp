#include "sampling/resampling.hpp"

#include "core/errors.hpp"

namespace ergon {
namespace {

// The excess lies in islands of all sizes, so the copies take steps of several.
constexpr std::array kStepShares{0.5, 0.125, 0.03, 0.004};
constexpr double kCopyCost = 45;  // Of those steps, in the proposal's draws.
constexpr std::int64_t kFewestCandidates = 2048;
constexpr std::int64_t kBlockValues = 1 << 18;
constexpr double kMostDrawsEach = 1e4;

/// What a target has above a bound on its weights. A chain's drift need not be this energy's own.
class Excess final : public Target {
 public:
  Excess(const Target& target, const Density& proposal, double log_bound)
      : target_(&target), proposal_(&proposal), log_bound_(log_bound) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return evaluate(x).energy; }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    auto whole = target_->evaluate(x);
    whole.energy -= (-(log_bound_ + target_->energy_over(*proposal_, x)).expm1()).log();
    return whole;
  }

 private:
  const Target* target_;
  const Density* proposal_;
  double log_bound_;
};

/// Over their mean under the proposal.
Tensor relative_weights(const Tensor& log_weights) {
  return (log_weights + (-log_weights).logsumexp(0)).exp() / log_weights.numel();
}

}  // namespace

double mismatch(const Target& target, const Density& proposal, const Tensor& draws) {
  return scalar(relative_weights(-target.energy_over(proposal, draws).to(at::kDouble)).mean());
}

Resampler::Resampler(const Target& target, const Density& proposal, const Tensor& draws)
    : target_(&target), proposal_(&proposal) {
  const auto log_weights = std::get<0>(
      (-target.energy_over(proposal, draws).to(at::kDouble)).sort(0, /*descending=*/true));
  const auto weights = relative_weights(log_weights);
  // With each weight as the bound, this is the share of the draws that would be copies.
  const auto copies =
      (at::ones_like(weights).cumsum(0) - weights * weights.reciprocal().cumsum(0)) /
      weights.numel();
  const auto cheapest = (weights + kCopyCost * copies).argmin().item<std::int64_t>();
  log_bound_ = scalar(log_weights[cheapest]);
  draws_each_ = scalar(weights[cheapest]);
}

Tensor Resampler::draw(std::int64_t count, Sampler& local, Generator& generator) const {
  std::vector<Tensor> kept;
  std::vector<Tensor> copied;
  const auto block = std::max(kFewestCandidates, kBlockValues / proposal_->layout().width());
  std::int64_t found = 0;
  std::int64_t tried = 0;
  do {
    if (static_cast<double>(tried) >
        kMostDrawsEach * static_cast<double>(count + kFewestCandidates))
      throw run_failed("the model's stored draws do not fit its density. Train it again.");
    const auto wanted = std::clamp<std::int64_t>(
        std::llround(draws_each_ * static_cast<double>(count - found)), kFewestCandidates, block);
    const auto z = proposal_->draw(wanted, generator, at::kFloat);
    const auto copies =
        ((-log_bound_ - target_->energy_over(*proposal_, z)).exp().nan_to_num(0).clamp_max(count) +
         at::rand({wanted}, generator))
            .to(at::kLong);
    found += kept.emplace_back(z.index_select(0, copies.nonzero().flatten())).size(0);
    found +=
        copied.emplace_back(z.index_select(0, at::repeat_interleave((copies - 1).relu()))).size(0);
    tried += wanted;
  } while (found < count);

  ChainState copies{.position = at::cat(copied)};
  const Excess excess(*target_, *proposal_, log_bound_);
  const double usual_step = local.tuning().step_size;
  for (const double share : kStepShares) {
    local.tuning().step_size = share * usual_step;
    if (copies.position.size(0) > 0) local.step(excess, copies, generator);
  }
  local.tuning().step_size = usual_step;
  kept.push_back(copies.position);
  return at::cat(kept).index_select(0,
                                    at::randperm(found, generator, at::kLong).slice(0, 0, count));
}

}  // namespace ergon
