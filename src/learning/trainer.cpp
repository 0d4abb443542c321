#include "learning/trainer.hpp"

#include <cmath>

#include "core/errors.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBatch = 256;
constexpr std::int64_t kMostRollbacks = 6;

/// The fall in training likelihood, in nats a row, that counts as divergence. Overfitting cannot
/// cause one, and the monitor's noise is far smaller.
double divergent_fall(std::int64_t columns) { return 1 + 0.25 * static_cast<double>(columns); }

}  // namespace

Trainer::Trainer(Potential& potential, Sampler& sampler, const Monitor& monitor, Tensor rows,
                 Tensor chains, const TrainerSettings& settings, Generator& generator)
    : potential_(&potential),
      sampler_(&sampler),
      monitor_(&monitor),
      generator_(&generator),
      rows_(std::move(rows)),
      order_(at::empty({0}, at::kLong)),
      chains_(std::move(chains)),
      optimiser_(potential.parameters(), settings.weight_decay),
      schedule_(settings.schedule),
      learning_rate_(settings.learning_rate),
      escape_distance_(1e3 * (1 + scalar(rows_.abs().max()))) {
  if (!validate()) {
    throw run_failed(
        "the likelihood is not finite at the starting weights. Check the potential, "
        "or let Ergon preprocess the columns.");
  }
}

void Trainer::run(const ProgressCallback& progress, Summary& summary) {
  std::optional<StopReason> cut_short;
  while (step_ < schedule_.last_step && !cut_short) {
    std::string notice;
    if (!update() || ((step_ == next_check_ || step_ == schedule_.last_step) && !validate())) {
      notice = summary.notices.emplace_back(roll_back());
      if (rollbacks_ == kMostRollbacks) cut_short = StopReason::diverged;
    }
    if (progress && !progress({.stage = "training",
                               .done = step_,
                               .total = schedule_.last_step,
                               .validation_log_likelihood = best_.point.validation,
                               .notice = notice})) {
      validate();
      cut_short = StopReason::interrupted;
    }
  }
  if (best_.point.step == 0 && cut_short == StopReason::diverged) {
    throw run_failed(
        "training diverged {} times and never improved on its start. Lower the "
        "learning rate or the step size, or use the default sampler.",
        rollbacks_);
  }
  optimiser_.restart(best_.weights);
  summary.steps = step_;
  summary.best_step = best_.point.step;
  summary.rollbacks = rollbacks_;
  summary.stop_reason =
      cut_short.value_or(schedule_.converged ? StopReason::converged : StopReason::step_limit);
  summary.curve = curve_;
}

Tensor Trainer::next_batch() {
  const auto size = std::min(kBatch, rows_.size(0));
  if (order_.size(0) < size) order_ = at::randperm(rows_.size(0), *generator_, at::kLong);
  auto batch = rows_.index_select(0, order_.slice(0, 0, size));
  order_ = order_.slice(0, size);
  return batch;
}

bool Trainer::update() {
  const auto turn = chains_.narrow(0, step_ * kBatch % kChains, kBatch);
  auto synthetic = turn;
  sampler_->adapt(sampler_->advance(*make_target(*potential_), synthetic, *generator_));
  turn.copy_(synthetic);

  const auto batch = next_batch();
  const auto energies = potential_->trainable_energy(at::cat({batch, synthetic}));
  const auto signs = at::cat({at::full({batch.size(0)}, 1.0 / static_cast<double>(batch.size(0))),
                              at::full({kBatch}, -1.0 / kBatch)});
  const auto loss = energies.dot(signs);
  optimiser_.descend(loss, learning_rate_ * schedule_.rate(step_++));
  return std::isfinite(scalar(loss)) && scalar(synthetic.abs().max()) < escape_distance_;
}

bool Trainer::validate() {
  optimiser_.swap_averages();
  const auto point = monitor_->measure(step_, *make_target(*potential_), chains_);
  const bool first = curve_.empty();
  const bool sound =
      std::isfinite(point.training) && std::isfinite(point.validation) &&
      (first || point.training > best_.point.training - divergent_fall(rows_.size(1)));
  if (sound) {
    if (first || point.validation > best_.point.validation) {
      best_ = {.point = point, .weights = optimiser_.snapshot(), .chains = chains_.clone()};
    }
    curve_.push_back(point);
    schedule_.observe(step_, point.validation);
  }
  optimiser_.swap_averages();
  next_check_ = schedule_.next_check(step_);
  return sound;
}

std::string Trainer::roll_back() {
  optimiser_.restart(best_.weights);
  chains_.copy_(best_.chains);
  learning_rate_ /= 3;
  ++rollbacks_;
  next_check_ = schedule_.next_check(step_);
  schedule_.last_gain_step = step_;
  return fmt::format(
      "Training diverged at step {}. It rolled back to the weights of step {}, with "
      "the learning rate cut to {:.2g}.",
      step_, best_.point.step, learning_rate_);
}

}  // namespace ergon
