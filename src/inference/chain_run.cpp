#include "inference/chain_run.hpp"

#include "core/device.hpp"
#include "core/limits.hpp"
#include "core/options.hpp"
#include "core/user_code.hpp"
#include "inference/diagnostics.hpp"
#include "sampling/tempering.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFewestDraws = 8;
constexpr double kMixedRHat = 1.05;

void judge_mixing(Samples& samples) {
  auto& chains = samples.chains;
  const auto length = samples.draws.size(0);
  auto draws = at::cat({samples.draws, samples.energies.unsqueeze(2)}, 2).cpu();
  // A column can be nearly certain of its level, and then has too few changes to judge by. Not if
  // one chain keeps to another level, though.
  const auto changes = (draws != std::get<0>(draws.flatten(0, 1).median(0))).sum(0);
  const auto is_judged = (changes.sum(0) > length) | (2 * changes.amax(0) > length);
  draws = draws.index_select(2, is_judged.nonzero().flatten());
  if (draws.numel() > 0) measure_mixing(draws, chains);
  if (draws.numel() == 0) chains.r_hat = 1;
  chains.mixed =
      judged_r_hat(chains) < kMixedRHat && chains.acceptance + chains.jump_acceptance > 0;

  samples.notices = sampler_doubts(chains);
  if (!chains.mixed)
    samples.notices.emplace_back(
        "not_mixed",
        fmt::format(
            "The chains have not mixed (R-hat is up to {:.3g}), so the draws may not follow the "
            "density.{}",
            judged_r_hat(chains),
            chains.swap_rates.empty() ? " If it has separate modes, try `sampler = tempered`."
                                      : ""));
}

void check_problem(const Energy& energy, const Tensor& starts, const SampleOptions& options) {
  if (!starts.defined() || starts.dim() != 2 || starts.numel() == 0 ||
      (starts.scalar_type() != at::kFloat && starts.scalar_type() != at::kDouble))
    throw bad_input("the starts must be [chains, D], in float32 or float64.");
  check_options(options);
  if (options.draws > kMostDrawValues / starts.numel())
    throw bad_input("{} draws of each chain would be past the limit of {} values.", options.draws,
                    kMostDrawValues);
  if (!energy) throw bad_input("the energy is null.");
  const auto first = call_users("the energy", energy, starts.detach().clone().requires_grad_());
  if (!first.defined() || first.sizes() != at::IntArrayRef{starts.size(0)})
    throw bad_input("the energy must give one value for each of the {} rows, as [N].",
                    starts.size(0));
  if (!first.requires_grad())
    throw bad_input("the energy has no gradient: autograd must lead back to its rows.");
  if (!(first + starts.sum(1)).isfinite().all().item<bool>())
    throw bad_input(
        "a start or its energy is not finite. Start each chain where the density is above 0.");
}

}  // namespace

Samples run_chains(Sampler& sampler, const Target& target, const Tensor& x, Generator& generator,
                   const ChainPlan& plan) {
  const auto tell = [&](std::int64_t done) {
    if (plan.progress &&
        !plan.progress({.stage = "sampling", .done = done, .total = plan.warm_up + plan.draws}))
      throw Error(Error::Kind::interrupted, "interrupted.");
  };
  ChainState state{.position = x};
  for (std::int64_t i = 0; i < plan.warm_up && !plan.deadline.has_passed(); ++i) {
    tell(i);
    warm_up(sampler, target, state, 1, generator);
  }
  ChainDiagnostics chains{.step_size = sampler.tuning().step_size};
  std::vector<Tensor> states;
  while (std::ssize(states) < plan.draws &&
         (std::ssize(states) < kFewestDraws || !plan.deadline.has_passed())) {
    tell(plan.warm_up + std::ssize(states));
    for (std::int64_t i = 0; i < plan.thinning; ++i) {
      const auto info = sampler.step(target, state, generator);
      chains.acceptance += info.acceptance;
      chains.jump_acceptance += info.jump_acceptance;
    }
    states.push_back(state.position);
  }
  const auto length = std::ssize(states);
  chains.draws = length * x.size(0);
  chains.acceptance /= static_cast<double>(length * plan.thinning);
  chains.jump_acceptance /= static_cast<double>(length * plan.thinning);
  sampler.describe(chains);
  const auto draws = at::stack(states);
  Samples samples{.draws = draws,
                  .energies = target.energy(draws.flatten(0, 1)).view({length, -1}),
                  .chains = chains};
  judge_mixing(samples);
  return samples;
}

Samples draw_samples(const Energy& energy, const Tensor& starts, const SampleOptions& options) {
  const AutogradScope autograd;
  check_problem(energy, starts, options);
  const auto x = starts.detach().clone();
  // No warm-up at all would mean that the target keeps changing.
  const auto sampler =
      make_sampler(options.sampler, {.steps = options.chain_steps,
                                     .step_size = options.step_size,
                                     .adaptive = !options.step_size,
                                     .warm_up = std::max<std::int64_t>(1, options.warm_up),
                                     .reference = round_gaussian(x.mean(0), options.spread)});
  const AutogradTarget target(
      [&](const Tensor& rows) { return call_users("the energy", energy, rows); });
  auto generator = generator_on(x.device(), options.seed);
  return run_chains(
      *sampler, target, x, generator,
      {.warm_up = options.warm_up, .draws = options.draws, .progress = options.progress});
}

}  // namespace ergon
