#include "training/trainer.hpp"

#include <cmath>

#include "archive/summary_json.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::string_view kRolledBack = "rolled_back";
constexpr std::size_t kMostRollbacks = 6;
constexpr std::int64_t kFewestSteps = 60;
constexpr double kOverfittingFall = 0.1;  // Nats a row, while the training rows gain.

constexpr double kFinishingShare = 0.05;  // Of the time, besides the finishing steps.

}  // namespace

Trainer::Trainer(Objective& objective, const TrainerSettings& settings, Generator generator)
    : objective_(&objective),
      settings_(settings),
      generator_(std::move(generator)),
      optimiser_(objective.parameters(), settings.weight_decay, settings.kernel_pace) {
  if (!validate()) {
    throw run_failed(
        "the likelihood is not finite at the starting weights. Check the potential, or let Ergon "
        "preprocess the columns.");
  }
  // Its own copy, since resuming overwrites the best one's tensors.
  first_ = {.point = best_.point,
            .weights = optimiser_.snapshot(),
            .chains = objective.snapshot_chains()};
  started_ = Deadline::now();
}

Tensor Trainer::run(Summary& summary, const std::vector<TrainingHook*>& hooks) {
  for (auto* hook : hooks) hook->on_start(*this);
  while (!is_done() &&
         std::ranges::all_of(hooks, [&](auto* hook) { return hook->before_update(*this); })) {
    const auto progress = advance();
    for (auto* hook : hooks) hook->after_update(progress);
  }
  for (auto* hook : hooks) hook->on_end(*this);
  return finish(summary);
}

bool Trainer::is_done() const {
  return step_ >= settings_.schedule.last_step() || rollbacks_.size() == kMostRollbacks;
}

Progress Trainer::advance() {
  const double rate = settings_.learning_rate * settings_.schedule.rate(step_);
  const auto checks = curve_.size();
  Progress progress{.stage = settings_.stage};
  if (!update() ||
      ((step_ == next_check_ || step_ == settings_.schedule.last_step()) && !validate())) {
    roll_back();
    progress.notice = rollbacks_.back();
    progress.notice_code = kRolledBack;
  }
  plan_for_deadline();
  progress.done = step_;
  // A time limit leaves the total open until the pace is known.
  progress.total = settings_.schedule.last_step() < kMostSteps ? settings_.schedule.last_step() : 0;
  if (settings_.reports_metric) progress.validation_log_likelihood = best_.point.validation;
  if (curve_.size() > checks) {
    objective_->describe(
        progress.check.emplace(Check{.likelihoods = curve_.back(), .learning_rate = rate}));
    if (energies_)
      std::tie(progress.check->data_energy, progress.check->sample_energy) = *energies_;
  }
  return progress;
}

Tensor Trainer::finish(Summary& summary) {
  const bool gave_up = rollbacks_.size() == kMostRollbacks;
  if (gave_up && best_.point.step == 0) {
    throw run_failed(
        "training diverged {} times and never improved on its start. Lower `learning_rate` or "
        "`step_size`.",
        rollbacks_.size());
  }
  summary.stop_reason = is_done() ? settings_.schedule.stop_reason() : StopReason::interrupted;
  if (gave_up) summary.stop_reason = StopReason::diverged;
  if (curve_.back().step < step_ && !gave_up) validate();
  optimiser_.restart(best_.weights);
  summary.steps = step_;
  summary.best_step = best_.point.step;
  summary.rollbacks = std::ssize(rollbacks_);
  if (!settings_.keeps_last) summary.curve = curve_;
  for (const auto& text : rollbacks_) summary.notices.emplace_back(kRolledBack, text);
  return best_.chains.states.cpu();
}

std::optional<Tensor> Trainer::fall_back(Summary& summary, bool to_start) {
  const auto& earlier = to_start ? first_ : best_normalisable_;
  if (earlier.point.step == summary.best_step) return std::nullopt;
  optimiser_.restart(earlier.weights);
  summary.notices.emplace_back("fell_back",
                               fmt::format("The weights of step {} could not be normalised "
                                           "reliably, so training went back to step {}.",
                                           summary.best_step, earlier.point.step));
  summary.best_step = earlier.point.step;
  return earlier.chains.states.cpu();
}

bool Trainer::update() {
  objective_->foresee(settings_.schedule.last_step());
  auto gradient = objective_->gradient(step_, generator_);
  settings_.ranks.average(gradient);
  const double rate = settings_.learning_rate * settings_.schedule.rate(step_++);
  if (!std::ranges::all_of(gradient,
                           [](const Tensor& part) { return std::isfinite(scalar(part.sum())); }))
    return false;
  optimiser_.step(std::move(gradient), rate * objective_->pace());
  return true;
}

bool Trainer::validate() {
  optimiser_.swap_averages();
  const auto metrics = objective_->measure(step_);
  const CurvePoint point{.step = step_,
                         .training = settings_.ranks.mean(metrics.point.training),
                         .validation = settings_.ranks.mean(metrics.point.validation)};
  const bool is_normalisable = !settings_.ranks.any(!metrics.is_normalisable);
  energies_ = metrics.energies;
  const bool first = curve_.empty();
  const bool sound =
      std::isfinite(point.training) && std::isfinite(point.validation) &&
      (first || point.training > best_.point.training - objective_->divergence_threshold());
  if (sound) {
    const bool is_near_peak = std::ranges::all_of(curve_, [&](const CurvePoint& earlier) {
      return point.validation > earlier.validation - settings_.tolerated_fall;
    });
    const auto keep_if_better = [&](Best& kept) {
      if (!is_near_peak && !settings_.keeps_last && point.validation <= kept.point.validation)
        return;
      kept = {.point = point,
              .weights = optimiser_.snapshot(),
              .chains = objective_->snapshot_chains()};
    };
    keep_if_better(best_);
    if (first || is_normalisable) keep_if_better(best_normalisable_);
    curve_.push_back(point);
    settings_.schedule.observe(step_, point.validation);
    if (step_ >= std::max(kFewestSteps, 2 * best_.point.step) &&
        point.training > best_.point.training &&
        point.validation < best_.point.validation - kOverfittingFall)
      settings_.schedule.abandon(step_);
  }
  optimiser_.swap_averages();
  next_check_ = Schedule::next_check(step_);
  return sound;
}

void Trainer::roll_back() {
  optimiser_.restart(best_.weights);
  objective_->restore(best_.chains);
  settings_.learning_rate /= 3;
  next_check_ = Schedule::next_check(step_);
  settings_.schedule.restart(step_);
  rollbacks_.push_back(
      fmt::format("Training diverged at step {}. It rolled back to the weights of step {}, with "
                  "the learning rate cut to {:.2g}.",
                  step_, best_.point.step, settings_.learning_rate));
}

void Trainer::plan_for_deadline() {
  if (std::isinf(settings_.deadline.seconds_left())) return;
  // Rank 0's clock decides.
  const double left = settings_.ranks.first(settings_.deadline.seconds_left());
  // The first updates are slow, and say little about the pace.
  if (++timed_steps_ < 10 && left > 0) return;
  const double spent = settings_.ranks.first(Deadline::now() - started_);
  const double pace = spent / static_cast<double>(timed_steps_);
  const double spare = left - kFinishingShare * (spent + left);
  settings_.schedule.end_by(
      step_ + std::llround(std::clamp(spare / pace - settings_.finishing_steps, 0.0, 1e15)));
}

void Trainer::Best::serialise(const std::string& name, Serialiser& state) {
  state.serialise_value(name, point);
  state.serialise(name + ".weights", weights);
  state.serialise_local(name + ".chains", chains.states);
  state.serialise_local(name + ".tuning", chains.step_size);
}

void Trainer::serialise(Serialiser& state) {
  const auto random = generator_.get_state();
  state.serialise_local("generator", random);
  generator_.set_state(random);

  optimiser_.serialise(state);
  settings_.schedule.serialise(state);
  objective_->serialise(state);

  best_.serialise("best", state);
  best_normalisable_.serialise("surest", state);  // Its key in checkpoints.
  state.serialise_value("step", step_);
  state.serialise_value("next_check", next_check_);
  state.serialise_value("learning_rate", settings_.learning_rate);
  state.serialise_value("curve", curve_);
  state.serialise_value("rollbacks", rollbacks_);
}

}  // namespace ergon
