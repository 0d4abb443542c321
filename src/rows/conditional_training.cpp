#include "rows/conditional_training.hpp"

#include "archive/script_potential.hpp"
#include "models/given_potential.hpp"
#include "rows/correction_bar.hpp"
#include "rows/fit.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// About the error of a validation mean, in nats.
constexpr CorrectionBar kBar{.largest_log_z_error = 0.02, .error_in_gain = 0.2};
constexpr std::int64_t kCheckedContexts = 64;  // Each costs many draws.
constexpr double kWorstRow = 50;  // Nats past the median. One wild row must not choose the step.

// For a user's energy.
constexpr std::int64_t kOwnSteps = 4000;
constexpr std::int64_t kOwnBatch = 64;
constexpr double kOwnRate = 1e-2;
constexpr std::int64_t kOwnWatched = 300;  // Each row costs all of its fixed draws.
constexpr double kOwnBaseShare = 0.3;      // Of a time limit.
constexpr double kDoubtfulLogZ = 0.1;

RowsInContext transformed(const RowsInContext& rows, const BlockCutter& change) {
  const auto changed = [&](const Tensor& part) { return part.defined() ? change(part) : part; };
  return {.z = changed(rows.z),
          .contexts = changed(rows.contexts),
          .offsets = changed(rows.offsets),
          .log_shares = changed(rows.log_shares)};
}

double mean_likelihood(const ConditionalEnergy& energy, const RowsInContext& rows) {
  const auto values = log_densities(energy, rows);
  return scalar((values.maximum(values.median() - kWorstRow) - rows.offsets).mean());
}

double log_z_error(const ConditionalEnergy& energy, const Tensor& contexts, Generator& generator) {
  if (!energy.is_tilted()) return 0;
  const auto errors = energy.log_z_errors(
      contexts.index_select(0, evenly_spaced(contexts.size(0), kCheckedContexts)), generator);
  return std::hypot(scalar(errors.mean()), scalar(errors.std()) / std::sqrt(errors.numel()));
}

std::string log_z_method(const ConditionalEnergy& energy) {
  if (!energy.is_tilted()) return "construction";
  return energy.is_by_ranks() ? "quadrature for each row" : "importance sampling for each row";
}

}  // namespace

RowsInContext RowsInContext::select(const Tensor& rows) const {
  return transformed(*this, [&](const Tensor& part) { return part.index_select(0, rows); });
}

RowsInContext RowsInContext::thinned(std::int64_t most) const {
  return select(evenly_spaced(z.size(0), most).to(z.device()));
}

RowsInContext RowsInContext::on(at::Device device, at::ScalarType type) const {
  return transformed(*this, [&](const Tensor& part) { return part.to(type).to(device); });
}

Tensor log_densities(const ConditionalEnergy& energy, const RowsInContext& rows) {
  return in_blocks(rows.z.size(0), energy.is_tilted() ? 32 : 256, [&](const auto& cut) {
    const auto given = energy.given(cut(rows.contexts), cut(rows.log_shares));
    const auto points = rows.z.dim() == 2 ? cut(rows.z).unsqueeze(1) : cut(rows.z);
    return std::vector{energy.log_density(given, points).logsumexp(1)};
  })[0];
}

ConditionalMethod::ConditionalMethod(const TrainOptions& options, std::int64_t usual_candidates)
    : base(find_in(base_kinds(), options.base.value_or(defaults::kBase), "base")),
      loss(loss_for_rows(options)),
      loss_settings{.noise = options.noise.value_or(defaults::kNoise)},
      candidates(options.jumps.value_or(loss.chains == Chains::persistent ? usual_candidates : 0)),
      // Without resampling, local steps have all of the moving to do.
      sampler_settings{.steps = options.chain_steps.value_or(candidates > 0 ? 3 : 12),
                       .step_size = options.step_size,
                       .adaptive = !options.step_size} {
  const bool has_steps = options.sampler || options.chain_steps || options.step_size;
  if (loss.chains == Chains::none && (has_steps || options.jumps))
    throw bad_input(
        "the objective {} runs no chains. Leave out `sampler`, `chain_steps`, `step_size` and "
        "`jumps`.",
        loss.name);
  // Among several targets a few draws of the base may all miss, where Langevin steps do not.
  if (has_steps || candidates == 0 || (options.targets.size() > 1 && loss.chains != Chains::none))
    sampler =
        find_in(sampler_kinds(), options.sampler.value_or(defaults::kSampler), "sampler").name;
  const auto record = [&](const char* name, const auto& option) {
    if (option) settings[name] = *option;
  };
  record("base", options.base);
  record("objective", options.objective);
  record("noise", options.noise);
  record("sampler", options.sampler);
  record("chain_steps", options.chain_steps);
  record("step_size", options.step_size);
  record("jumps", options.jumps);
  if (options.over_base) settings["over_base"] = true;
}

std::unique_ptr<Sampler> ConditionalMethod::make_sampler() const {
  if (loss.chains == Chains::none) return nullptr;
  return with_resampling(sampler ? ergon::make_sampler(*sampler, sampler_settings) : nullptr,
                         candidates);
}

Tensor ConditionalObjective::correction_loss(const RowsInContext& rows, Generator& generator) {
  GivenPotential potential(*energy_, rows.contexts, rows.log_shares);
  const auto target = make_target(potential);
  const auto data = potential.standardised(rows.z.slice(1, 0, energy_->shape().outputs));
  ChainState chains{.position = data};
  if (sampler_) info_ = warm_up(*sampler_, *target, chains, 1, generator);
  const auto loss = method_->loss.loss({.potential = potential,
                                        .settings = method_->loss_settings,
                                        .target = *target,
                                        .data = data,
                                        .drawn = chains.position,
                                        .generator = generator,
                                        .candidates = chains.candidates});
  // No loss sees the correction's level. Where only its slopes teach it, that would drift until the
  // bound flattened the tails.
  return chains.candidates.defined() ? loss
                                     : loss + potential.trainable_energy(data).mean().square();
}

std::vector<Tensor> ConditionalObjective::gradient(std::int64_t step, Generator& generator) {
  const auto rows = plan_.draw(generator);
  if (!plan_.trains_base) return gradient_of(correction_loss(rows, generator), parameters());
  const auto loss = energy_->base_loss(
      rows.z, rows.contexts, energy_->shape().is_autoregressive && step >= plan_.first_sloped_step);
  return gradient_of(energy_->has_correction() ? loss + correction_loss(rows, generator) : loss,
                     parameters());
}

void ConditionalObjective::describe(Check& check) const {
  check.step_size = sampler_ ? sampler_->tuning().step_size : 0;
  check.acceptance = info_.acceptance;
}

void ConditionalObjective::serialise(Serialiser& state) {
  if (sampler_ && method_->sampler && energy_->is_tilted()) serialise_sampler(*sampler_, state);
}

Metrics ConditionalObjective::measure(std::int64_t step) {
  return {.point = {.step = step,
                    .training = mean_likelihood(*energy_, plan_.training),
                    .validation = mean_likelihood(*energy_, plan_.validation)},
          .is_normalisable = true};
}

void train_base(TrainingRun& run, ConditionalObjective& objective, const ConditionalEnergy& energy,
                TrainerSettings settings, Summary& summary) {
  if (energy.shape().own_cells == 0) {
    run.train(objective, settings, summary);
    return;
  }
  settings.deadline = run.deadline.after_share(kOwnBaseShare);
  settings.ranks = run.ranks;
  settings.stage = "training the base";
  Trainer(objective, settings, run.local_generator()).run(summary, {&run.reporter});
}

void train_own(TrainingRun& run, const TrainOptions& options, const ConditionalMethod& method,
               const OwnPotential& own, const Batches& batches, ConditionalEnergy& energy,
               Summary& summary) {
  energy.add_own(std::make_shared<OwnEnergy>(with_context(own.potential, own.axes.size(0)),
                                             own.axes.to(at::kFloat)));
  energy.to(run.device);
  const auto probe = batches.training.thinned(4);
  const auto rows =
      energy.own()->rows_at(probe.z.unsqueeze(1), probe.contexts.slice(1, energy.shape().contexts));
  check_potential(energy.own()->potential(), rows);
  // The finished model works in float64, which must not fail only then.
  set_type(energy.own()->potential(), at::kDouble);
  check_potential(energy.own()->potential(), rows.to(at::kDouble));
  set_type(energy.own()->potential(), at::kFloat);
  const auto batch = run.ranks.each(options.batch.value_or(kOwnBatch));
  ConditionalObjective objective(energy, method,
                                 {.draw = std::bind_front(batches.draw, batch),
                                  .training = batches.training.thinned(32),
                                  .validation = batches.validation.thinned(kOwnWatched),
                                  .trains_base = false});
  run.train(
      objective,
      {.learning_rate = options.learning_rate.value_or(kOwnRate),
       .schedule = Schedule(options.steps.value_or(options.time_limit ? kMostSteps : kOwnSteps),
                            /*patience=*/options.time_limit ? kOwnSteps : 0)
                       .cooling_for(0.7),
       .tolerated_fall = kBar.largest_log_z_error},
      summary);
}

Estimate settle_correction(ConditionalEnergy& energy, const RowsInContext& rows, const Folds& folds,
                           Summary& summary, Generator& generator) {
  double error = log_z_error(energy, rows.contexts, generator);
  Estimate gain;
  if (energy.own() != nullptr) {
    const auto points = rows.z.dim() == 2 ? rows.z.unsqueeze(1) : rows.z;
    const auto base = energy.base_given(rows.contexts, rows.log_shares).base;
    gain = folds.mean_of(log_densities(energy, rows) - base.log_density(points).logsumexp(1));
  } else if (energy.has_correction()) {
    const auto with = log_densities(energy, rows);
    const auto correction = energy.exchange_correction(nullptr);
    gain = folds.mean_of(with - log_densities(energy, rows));
    if (kBar.is_met(gain, error)) {
      energy.exchange_correction(correction);
    } else {
      gain = {};
      error = log_z_error(energy, rows.contexts, generator);
    }
  }
  summary.log_z = {.error = error, .method = log_z_method(energy), .trusted = true, .doubt = {}};
  if (energy.own() != nullptr && !(error < kDoubtfulLogZ)) {
    summary.log_z.trusted = false;
    summary.log_z.doubt =
        "the potential is too far from the base that it is drawn from, as when it sees large "
        "numbers and does not scale them";
  }
  return gain;
}

void note_unused(const ConditionalMethod& method, Summary& summary) {
  if (summary.stop_reason == StopReason::interrupted) return;
  for (const auto& [name, value] : method.settings.items()) {
    if (name != "base")
      summary.notices.emplace_back(
          "option_unused", fmt::format("`{}` is for the correction, and the model has none: the "
                                       "rows are too few, or it gained too little.",
                                       name));
  }
}

void freeze_network(ConditionalEnergy& energy) {
  energy.to(at::kCPU);
  for (const auto& [name, tensor] : tensors_of(energy)) {
    if (tensor.is_floating_point())
      tensor.set_requires_grad(false).set_data(tensor.to(at::kDouble));
  }
}

}  // namespace ergon
