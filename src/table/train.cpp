#include "ergon/train.hpp"

#include <span>

#include "archive/parts.hpp"
#include "core/errors.hpp"
#include "sampling/jumps.hpp"
#include "table/assessment.hpp"
#include "table/base_fit.hpp"
#include "table/examples.hpp"
#include "table/resolved_options.hpp"
#include "training/checkpoint.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"
#include "training/potential_objective.hpp"

namespace ergon {
namespace {

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;

/// Of a time limit.
constexpr double kBaseShare = 0.25;

/// One run, from the user's rows to a finished model.
class TableRun {
 public:
  TableRun(const Tensor& rows, std::shared_ptr<Potential> own, const TrainOptions& options)
      : deadline_(options.time_limit ? Deadline(options.time_limit->count()) : Deadline()),
        options_(options, rows.sizes(), own != nullptr),
        reporter_(options.progress, options.team),
        generator_(seeded_generator(options.seed)),
        sampler_(make_sampler(options_.sampler, options_.sampler_settings)),
        checkpoint_(options, options_.identity(own.get()), options_.columns, rows) {
    data_ = prepare_data(rows, options_.columns, options_.preprocess, generator_);
    std::ranges::copy(options_.notices, std::back_inserter(data_.notices));
    for (const auto& notice : data_.notices)
      reporter_.report({.stage = "fitting the base", .notice = notice});
    options_.ranks.require_enough(data_.training.z.size(0), "training rows");
    options_.ranks.require_same(data_.preprocess->is_linear() ? "linear" : "warped",
                                "preprocessing");
    // The fit has a generator of its own, so that a resumed run can skip it.
    const auto seed = next_seed(generator_);
    mixture_ = checkpoint_.is_open() ? stored_mixture() : fit_mixture(seeded_generator(seed));
    assemble(std::move(own));
  }

  TrainResult finish() {
    const Completer completer(*model_->proposal, *data_.preprocess, at::kFloat);
    auto own_generator = options_.ranks.own_generator(generator_, options_.device);
    move_to(options_.device);
    auto examples = make_examples(completer);
    PotentialObjective objective(examples, options_.loss, options_.loss_settings, *sampler_,
                                 starting_chains(own_generator));
    Trainer trainer(objective, options_.trainer_settings(data_.training.z.size(0), deadline_),
                    own_generator);
    // A mixture that was cut short must not be resumed from, or the run would not repeat.
    if (mixture_is_whole_)
      checkpoint_.follow(trainer, reporter_,
                         {{"mixture.weights", mixture_.weights},
                          {"mixture.means", mixture_.means},
                          {"mixture.covariances", mixture_.covariances}});

    const at::NoGradGuard no_grad;
    auto& summary = model_->summary;
    const auto examine = [&](const Tensor& chains) {
      examine_chains(*model_, *sampler_, chains, data_, deadline_, generator_);
    };
    reporter_.report({.stage = "normalising"});
    const auto chains = trainer.finish(summary);
    // From here on each rank works alone.
    move_to(at::kCPU);
    const auto told = summary.notices.size();
    examine(chains);
    // Over a mixture, earlier weights are still a good model.
    if (!summary.log_z.trusted && options_.corrects_mixture()) {
      if (const auto earlier = trainer.fall_back(summary)) examine(*earlier);
    }
    calibrate(*model_, *base_, data_, generator_);
    for (const auto& notice : std::span(summary.notices).subspan(told))
      reporter_.report({.stage = "normalising", .notice = notice});
    return {.model = Parts::into<Model>(model_), .summary = summary};
  }

 private:
  [[nodiscard]] MixtureParameters stored_mixture() const {
    const auto& tensors = checkpoint_.stored();
    return {.weights = tensors.at("mixture.weights"),
            .means = tensors.at("mixture.means"),
            .covariances = tensors.at("mixture.covariances")};
  }

  MixtureParameters fit_mixture(Generator generator) {
    const Deadline deadline(kBaseShare * deadline_.seconds_left());
    const auto report = [&](std::int64_t done, std::int64_t total) {
      mixture_is_whole_ =
          reporter_.should_continue({.stage = "fitting the base", .done = done, .total = total});
      return mixture_is_whole_ && !options_.ranks.any(deadline.seconds_left() <= 0);
    };
    return fit_base_mixture(data_, generator, report, options_.ranks);
  }

  void assemble(std::shared_ptr<Potential> own) {
    const bool on_mixture = options_.has_base() && options_.base == "mixture";
    const auto gaussian = fit_base_gaussian(data_);
    const auto& base = on_mixture ? mixture_ : gaussian;
    base_ = std::make_shared<GaussianMixture>(base);
    sampler_ = with_jumps(std::move(sampler_), base_, options_.jumps);

    const Architecture architecture{.potential = std::string(options_.kind.name),
                                    .inputs = data_.training.z.size(1),
                                    .hidden = options_.hidden};
    model_ = std::make_shared<TableModel>(
        data_.preprocess, own ? std::move(own) : options_.kind.make(architecture, base, generator_),
        std::make_shared<GaussianMixture>(blend(mixture_, gaussian, kGaussianShare)));
    model_->columns = options_.columns;
    model_->levels.resize(options_.columns.size());
    model_->architecture = architecture;
    model_->settings = options_.settings();
    model_->summary.training_rows = data_.training.z.size(0);
    model_->summary.validation_rows = data_.held_out.size(0);
    model_->summary.baseline = on_mixture ? "mixture" : "gaussian";
    model_->summary.notices = data_.notices;
  }

  void move_to(at::Device device) {
    model_->potential->to(device);
    base_->to(device);
  }

  TableExamples make_examples(const Completer& completer) {
    auto& potential = *model_->potential;
    check_potential(potential, data_.training.z.slice(0, 0, 3).to(options_.device));
    LikelihoodMonitor monitor(data_, make_target(potential), *model_->proposal, completer,
                              options_.ranks, generator_);
    const auto [first, end] = options_.ranks.share(data_.training.z.size(0));
    Batches batches(data_.training.slice(first, end), completer, next_seed(generator_),
                    options_.device);
    return {potential, std::move(monitor), std::move(batches)};
  }

  Tensor starting_chains(Generator& generator) const {
    const auto count = options_.loss.chains == Chains::persistent
                           ? kChainBatches * options_.loss_settings.batch
                           : 1024;
    return options_.has_base() ? base_->draw(count, generator)
                               : at::randn({count, data_.training.z.size(1)}, generator,
                                           at::device(options_.device));
  }

  Deadline deadline_;
  ResolvedOptions options_;
  ProgressReporter reporter_;
  Generator generator_;
  std::unique_ptr<Sampler> sampler_;
  Checkpoint checkpoint_;
  PreparedData data_;
  MixtureParameters mixture_;
  std::shared_ptr<GaussianMixture> base_;
  std::shared_ptr<TableModel> model_;

  bool mixture_is_whole_ = true;
};

}  // namespace

TrainResult train(const at::Tensor& rows, const TrainOptions& options) {
  const AutogradScope autograd;
  return TableRun(rows, nullptr, options).finish();
}

TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                  const TrainOptions& options) {
  const AutogradScope autograd;
  return TableRun(rows, adopt(std::move(potential)), options).finish();
}

}  // namespace ergon
