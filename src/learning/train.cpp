#include "ergon/train.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "inference/diagnostics.hpp"
#include "inference/log_z.hpp"
#include "learning/base_fit.hpp"
#include "learning/mixture_em.hpp"
#include "learning/recipe.hpp"
#include "sampling/jumps.hpp"
#include "store/table_model.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDiagnosticChains = 32;
constexpr std::int64_t kPoolSize = 1024;
constexpr std::int64_t kPoolTransitions = 20;

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;

Estimate mean_of(const Tensor& values, double other_error) {
  const double error = scalar(values.std()) / std::sqrt(values.numel());
  return {.value = scalar(values.mean()), .error = std::hypot(error, other_error)};
}

void check_potential(Potential& potential, const Tensor& rows) {
  const auto probe = rows.slice(0, 0, 3);
  const auto energy = potential.forward(probe);
  if (energy.sizes() != at::IntArrayRef{probe.size(0)}) {
    throw bad_input("the potential must give one energy a row, but {} rows gave {}.",
                    c10::str(probe.sizes()), c10::str(energy.sizes()));
  }
  if (!energy.requires_grad()) {
    throw bad_input("the potential has nothing to train. Register its parameters.");
  }
}

/// One run, from the user's rows to a finished model.
class TableRun {
 public:
  TableRun(const Tensor& rows, std::shared_ptr<Potential> own, const TrainOptions& options)
      : recipe_(options, rows.sizes(), own != nullptr),
        progress_(options.progress),
        generator_(seeded_generator(options.seed)),
        sampler_(make_sampler(recipe_.sampler, recipe_.sampler_settings)),
        data_(prepare_data(rows, recipe_.columns, recipe_.preprocess, generator_)) {
    for (const auto& notice : data_.notices)
      report({.stage = "fitting the base", .notice = notice});
    const auto mixture =
        fit_base_mixture(data_.training.z, data_.validation.z, generator_,
                         [&](std::int64_t done, std::int64_t total) {
                           report({.stage = "fitting the base", .done = done, .total = total});
                         });
    const bool on_mixture = recipe_.has_base() && recipe_.base == "mixture";
    const auto gaussian = fit_gaussian(data_.training.z);
    const auto& base = on_mixture ? mixture : gaussian;
    base_ = std::make_shared<GaussianMixture>(base);
    sampler_ = with_jumps(std::move(sampler_), base_, recipe_.jumps);

    model_ = std::make_shared<TableModel>(
        data_.preprocess,
        own ? std::move(own) : recipe_.kind.make(recipe_.architecture, base, generator_),
        std::make_shared<GaussianMixture>(blend(mixture, gaussian, kGaussianShare)));
    model_->columns = recipe_.columns;
    model_->architecture = recipe_.architecture;
    model_->settings = recipe_.settings();
    model_->summary.training_rows = data_.training.z.size(0);
    model_->summary.validation_rows = data_.validation.z.size(0);
    model_->summary.baseline = on_mixture ? "mixture" : "gaussian";
    model_->summary.notices = data_.notices;
  }

  TrainResult finish() {
    const auto chains = follow_gradient();
    const at::NoGradGuard no_grad;
    if (progress_) progress_({.stage = "normalising", .done = 0, .total = 1});
    examine(chains);
    if (progress_) progress_({.stage = "normalising", .done = 1, .total = 1});
    calibrate();
    return {.model = Model(model_), .summary = model_->summary};
  }

 private:
  void report(const Progress& progress) const {
    if (progress_ && !progress_(progress)) {
      throw Error(Error::Kind::interrupted, "interrupted before training began.");
    }
  }

  /// Returns the persistent chains.
  Tensor follow_gradient() {
    const auto& rows = data_.training.z;
    check_potential(*model_->potential, rows);
    const Monitor monitor(data_, *model_->proposal, generator_);
    auto chains = recipe_.has_base() ? base_->draw(Trainer::kChains, generator_)
                                     : at::randn({Trainer::kChains, rows.size(1)}, generator_);
    Trainer trainer(*model_->potential, *sampler_, monitor, rows, std::move(chains),
                    recipe_.trainer_settings(rows.size(0)), generator_);
    trainer.run(progress_, model_->summary);
    return trainer.best_chains();
  }

  /// Diagnoses the chains, settles the pool that draws start from, and estimates log Z.
  void examine(const Tensor& chains) {
    const auto target = make_target(*model_->potential);
    const auto& rows = data_.training.z;
    model_->summary.chains = diagnose_chains(
        *sampler_, *target, random_rows(rows, kDiagnosticChains, generator_), generator_);

    // An overfitted potential hides mass at the training rows, and a diverged one where its chains
    // went. Starting from both lets the pool find either.
    auto pool =
        at::cat({chains.slice(0, 0, kPoolSize / 2), random_rows(rows, kPoolSize / 2, generator_)});
    model_->drawing.step_size = std::min(sampler_->step_size(), 1.0);
    const auto sampler = model_->make_drawing_sampler();
    const auto acceptance = warm_up(*sampler, *target, pool, kPoolTransitions, generator_);
    model_->drawing = DrawingPlan::tuned(sampler->step_size(), acceptance.jumps);
    warm_up(*sampler, *target, pool, model_->drawing.transitions, generator_);
    model_->pool.set_data(pool);
    model_->summary.log_z = estimate_log_z(*target, *model_->proposal, pool, generator_);
  }

  /// Fixes the model in float64 and scores the validation rows with it.
  void calibrate() {
    const auto energies_under = [&](GaussianMixture& mixture) {
      return make_target(mixture)->energy(data_.validation.z) - data_.preprocess->log_jacobian(data_.held_out);
    };
    const auto base_energies = energies_under(*base_);
    const auto mixture_energies = energies_under(*model_->proposal);
    model_->freeze();
    const auto energies = model_->target().energy(data_.held_out);
    model_->held_out_energies.set_data(std::get<0>(energies.sort()));

    auto& summary = model_->summary;
    const auto log_densities = -energies - summary.log_z.value;
    summary.validation_log_likelihood = mean_of(log_densities, summary.log_z.error);
    summary.gain = mean_of(log_densities + base_energies, summary.log_z.error);
    if (!std::isfinite(summary.gain.value + summary.gain.error)) {
      throw run_failed("the trained model's likelihood is not finite. Try the default options.");
    }
    const auto shortfall = mean_of(-mixture_energies - log_densities, summary.log_z.error);
    if (shortfall.value > 0.05 + 3 * shortfall.error) {
      const auto& notice = summary.notices.emplace_back(fmt::format(
          "A plain Gaussian mixture fits {:.2f} nats a row better than this model. The default options start from that mixture.", shortfall.value));
      if (progress_) progress_({.stage = "normalising", .notice = notice});
    }
  }

  Recipe recipe_;
  ProgressCallback progress_;
  Generator generator_;
  std::unique_ptr<Sampler> sampler_;
  PreparedData data_;
  std::shared_ptr<GaussianMixture> base_;
  std::shared_ptr<TableModel> model_;
};

}  // namespace

TrainResult train(const at::Tensor& rows, const TrainOptions& options) {
  const AutogradScope autograd;
  return TableRun(rows, nullptr, options).finish();
}

TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                  const TrainOptions& options) {
  if (!potential) throw bad_input("the potential is null.");
  const AutogradScope autograd;
  potential->to(at::kFloat);
  return TableRun(rows, std::move(potential), options).finish();
}

}  // namespace ergon
