#include "learning/trainer.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "store/summary_json.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBatch = 256;
constexpr std::size_t kMostRollbacks = 6;

/// Diagnostics, log Z and saving take about as long as this many updates.
constexpr double kFinishingSteps = 300;

/// The fall in training likelihood, in nats a row, that counts as divergence. Overfitting cannot
/// cause one, and the monitor's noise is far smaller.
double divergent_fall(std::int64_t columns) { return 1 + 0.25 * static_cast<double>(columns); }

}  // namespace

Trainer::Trainer(Potential& potential, Sampler& sampler, Monitor monitor, Batches batches,
                 Tensor chains, const TrainerSettings& settings, Generator& generator)
    : potential_(&potential),
      sampler_(&sampler),
      generator_(&generator),
      monitor_(std::move(monitor)),
      batches_(std::move(batches)),
      chains_(std::move(chains)),
      optimiser_(potential.parameters(), settings.weight_decay),
      schedule_(settings.schedule),
      learning_rate_(settings.learning_rate),
      escape_distance_(1e3 * (1 + scalar(batches_.rows().norm(INFINITY)))),
      deadline_(settings.deadline) {
  if (!validate()) {
    throw run_failed(
        "the likelihood is not finite at the starting weights. Check the potential, or let Ergon "
        "preprocess the columns.");
  }
  started_ = Deadline::now();
}

bool Trainer::is_done() const {
  return step_ >= schedule_.last_step() || rollbacks_.size() == kMostRollbacks;
}

Progress Trainer::advance() {
  const double rate = learning_rate_ * schedule_.rate(step_);
  const auto checks = curve_.size();
  Progress progress{.stage = "training"};
  if (!update() || ((step_ == next_check_ || step_ == schedule_.last_step()) && !validate())) {
    roll_back();
    progress.notice = rollbacks_.back();
  }
  plan_for_deadline();
  progress.done = step_;
  progress.total = schedule_.last_step();
  progress.validation_log_likelihood = best_.point.validation;
  if (curve_.size() > checks) {
    progress.check = {.likelihoods = curve_.back(),
                      .learning_rate = rate,
                      .step_size = sampler_->step_size(),
                      .acceptance = acceptance_.steps,
                      .jump_acceptance = acceptance_.jumps};
  }
  return progress;
}

Tensor Trainer::finish(Summary& summary) {
  const bool gave_up = rollbacks_.size() == kMostRollbacks;
  if (gave_up && best_.point.step == 0) {
    throw run_failed(
        "training diverged {} times and never improved on its start. Lower the learning rate or "
        "the step size, or use the default sampler.",
        rollbacks_.size());
  }
  summary.stop_reason = is_done() ? schedule_.stop_reason() : StopReason::interrupted;
  if (gave_up) summary.stop_reason = StopReason::diverged;
  if (curve_.back().step < step_ && !gave_up) validate();
  optimiser_.restart(best_.weights);
  summary.steps = step_;
  summary.best_step = best_.point.step;
  summary.rollbacks = std::ssize(rollbacks_);
  summary.curve = curve_;
  summary.notices.insert(summary.notices.end(), rollbacks_.begin(), rollbacks_.end());
  return best_.chains;
}

std::optional<Tensor> Trainer::retreat(Summary& summary) {
  if (surest_.point.step == best_.point.step) return std::nullopt;
  optimiser_.restart(surest_.weights);
  summary.best_step = surest_.point.step;
  summary.notices.push_back(fmt::format(
      "The weights of step {} could not be normalised reliably, so those of step {} were kept.",
      best_.point.step, surest_.point.step));
  return surest_.chains;
}

bool Trainer::update() {
  const auto target = make_target(*potential_);
  const auto turn = chains_.narrow(0, step_ * kBatch % kChains, kBatch);
  auto synthetic = turn;
  acceptance_ = sampler_->advance(*target, synthetic, *generator_);
  sampler_->adapt(acceptance_);
  turn.copy_(synthetic);

  const auto batch = batches_.at_step(step_, kBatch, *target, *generator_);
  const auto energies = potential_->trainable_energy(at::cat({batch, synthetic}));
  const auto signs = at::cat({at::full({batch.size(0)}, 1.0 / static_cast<double>(batch.size(0))),
                              at::full({kBatch}, -1.0 / kBatch)});
  const auto loss = energies.dot(signs);
  optimiser_.descend(loss, learning_rate_ * schedule_.rate(step_++));
  return std::isfinite(scalar(loss)) && scalar(synthetic.abs().max()) < escape_distance_;
}

bool Trainer::validate() {
  optimiser_.swap_averages();
  const auto [point, is_sure] = monitor_.measure(step_, *make_target(*potential_), chains_);
  const bool first = curve_.empty();
  const bool sound =
      std::isfinite(point.training) && std::isfinite(point.validation) &&
      (first || point.training > best_.point.training - divergent_fall(chains_.size(1)));
  if (sound) {
    const auto keep_if_better = [&](Best& kept) {
      if (!first && point.validation <= kept.point.validation) return;
      kept = {.point = point,
              .weights = optimiser_.snapshot(),
              .chains = chains_.clone(),
              .tuning = sampler_->tuning()};
    };
    keep_if_better(best_);
    if (first || is_sure) keep_if_better(surest_);
    curve_.push_back(point);
    schedule_.observe(step_, point.validation);
  }
  optimiser_.swap_averages();
  next_check_ = Schedule::next_check(step_);
  return sound;
}

void Trainer::roll_back() {
  optimiser_.restart(best_.weights);
  chains_.copy_(best_.chains);
  sampler_->set_tuning(best_.tuning);
  learning_rate_ /= 3;
  next_check_ = Schedule::next_check(step_);
  schedule_.restart(step_);
  rollbacks_.push_back(
      fmt::format("Training diverged at step {}. It rolled back to the weights of step {}, with "
                  "the learning rate cut to {:.2g}.",
                  step_, best_.point.step, learning_rate_));
}

void Trainer::plan_for_deadline() {
  const double left = deadline_.seconds_left();
  // The first updates are slow, and say little about the pace.
  if (std::isinf(left) || (++timed_steps_ < 10 && left > 0)) return;
  const double pace = (Deadline::now() - started_) / static_cast<double>(timed_steps_);
  schedule_.end_by(step_ + std::llround(std::clamp(left / pace - kFinishingSteps, 0.0, 1e15)));
}

void Trainer::Best::exchange(const std::string& name, State& state) {
  state.exchange_value(name, point);
  state.exchange(name + ".weights", weights);
  state.exchange(name + ".chains", chains);
  state.exchange_value(name + ".tuning", tuning);
}

void Trainer::exchange(State& state) {
  auto tuning = sampler_->tuning();
  const auto random = generator_->get_state();
  state.exchange_value("tuning", tuning);
  state.exchange("generator", random);
  sampler_->set_tuning(tuning);
  generator_->set_state(random);

  optimiser_.exchange(state);
  schedule_.exchange(state);
  batches_.exchange(state);
  state.exchange("chains", chains_);
  best_.exchange("best", state);
  surest_.exchange("surest", state);
  state.exchange_value("step", step_);
  state.exchange_value("next_check", next_check_);
  state.exchange_value("learning_rate", learning_rate_);
  state.exchange_value("curve", curve_);
  state.exchange_value("rollbacks", rollbacks_);
}

}  // namespace ergon
