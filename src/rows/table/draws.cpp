#include "core/blocks.hpp"
#include "core/device.hpp"
#include "inference/chain_run.hpp"
#include "rows/table/model.hpp"
#include "sampling/resampling.hpp"

// How a finished density draws rows.
namespace ergon {
namespace {

constexpr std::int64_t kFewDraws = 256;  // Chains draw these as quickly as resampling does.

// For a sampler that the user names.
constexpr std::int64_t kChains = 128;
constexpr std::int64_t kWarmUp = 150;
constexpr std::int64_t kShortestChain = 300;
constexpr std::int64_t kThinning = 4;
constexpr std::int64_t kChainSteps = 4;

std::unique_ptr<Sampler> local_sampler(const TableModel& model) {
  return make_sampler("mala", {.steps = std::max<std::int64_t>(1, model.drawing.steps),
                               .step_size = model.drawing.step_size,
                               .layout = model.schema->layout()});
}

}  // namespace

SamplingPlan SamplingPlan::tuned(double step_size, double jump_acceptance) {
  SamplingPlan plan{.step_size = step_size};
  const double stay = std::pow(1 - std::clamp(jump_acceptance, 1e-3, 0.9), plan.jumps);
  plan.transitions = std::clamp<std::int64_t>(std::lround(std::log(1e-6) / std::log(stay)), 5, 200);
  return plan;
}

Tensor TableModel::draw_from_pool(const Target& target, std::int64_t count,
                                  Generator& generator) const {
  const auto device = device_of(*potential);
  const auto sampler = make_sampler_for_draws(device);
  auto own_generator = device.is_cpu() ? generator : generator_on(device, child_seed(generator));
  ChainState state{.position = random_rows(pool, count, generator).to(device)};
  for (std::int64_t i = 0; i < drawing.transitions; ++i)
    sampler->step(target, state, own_generator);
  return state.position.cpu();
}

Tensor TableModel::sample_whole(std::int64_t count, Generator& generator) const {
  const auto target = make_target(*potential);
  std::optional<Resampler> resampler;
  if ((exact_ || close_base_) && count > kFewDraws &&
      mismatch(*target, quick_proposal(), pool) < Resampler::kMostMismatch)
    resampler.emplace(*target, quick_proposal(), pool);
  const auto local = local_sampler(*this);
  auto draws = at::empty({count, std::ssize(columns)}, at::kDouble);
  for (const auto& part : draws.split(kDrawBlock)) {
    const auto size = part.size(0);
    if (size == 0) continue;
    const auto z = resampler ? resampler->draw(size, *local, generator)
                             : draw_from_pool(*target, size, generator);
    const auto uniforms = schema->draw_uniforms(size, generator);
    part.copy_(
        in_blocks(size, std::max(kCellsInBlock / z.size(1), kFewestInBlock), [&](const auto& cut) {
          return std::vector{schema->decode(cut(z).to(at::kDouble), cut(uniforms))};
        })[0]);
  }
  return draws;
}

std::shared_ptr<Density> TableModel::proposal_on(at::Device device) const {
  if (device.is_cpu()) return jump_source();
  // A base is with its potential.
  if (jump_source() != proposal) return base();
  return with_tensors_of(*proposal, standard_normal_base(schema->layout()), device);
}

std::unique_ptr<Sampler> TableModel::make_sampler_for_draws(at::Device device) const {
  return with_jumps(drawing.steps == 0 ? nullptr : local_sampler(*this), proposal_on(device),
                    drawing.jumps);
}

Samples TableModel::sample_by(std::string_view sampler, std::int64_t count,
                              const ProgressCallback& progress, Generator& generator) const {
  const auto device = device_of(*potential);
  const auto& layout = schema->layout();
  const auto chains = make_sampler(sampler, {.steps = kChainSteps,
                                             .layout = layout,
                                             .warm_up = kWarmUp,
                                             .reference = proposal_on(device)});
  auto own_generator = generator_on(device, child_seed(generator));
  const auto each = (count + kChains - 1) / kChains;
  const auto length = std::max(kShortestChain, kThinning * each);
  auto samples = run_chains(*chains, *make_target(*potential),
                            random_rows(pool, kChains, generator).to(device), own_generator,
                            {.warm_up = kWarmUp,
                             .draws = length,
                             .thinning = sampler == kTempered ? kTemperedThinning : 1,
                             .progress = progress});
  const auto z = samples.draws.cpu()
                     .slice(0, 0, length, length / std::max<std::int64_t>(each, 1))
                     .flatten(0, 1)
                     .slice(0, 0, count);
  samples.draws = rules().with_gaps(schema->decode(z, schema->draw_uniforms(count, generator)));
  samples.energies.reset();
  return samples;
}

}  // namespace ergon
