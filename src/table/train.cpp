#include "ergon/train.hpp"

#include "density/mixture_em.hpp"
#include "sampling/sampler.hpp"
#include "table/assessment.hpp"
#include "table/base_fit.hpp"
#include "table/examples.hpp"
#include "table/resolved_options.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

/// Of the proposal, so that it also covers a model that is smoother than the data.
constexpr double kGaussianShare = 0.1;
/// Of a time limit.
constexpr double kBaseShare = 0.25;

/// From the checkpoint, or else fitted and left with it.
MixtureParameters obtain_mixture(TrainingRun& run, const PreparedData& data, Generator generator) {
  auto& kept = run.checkpoint.fitted = run.checkpoint.stored();
  std::erase_if(kept, [](const auto& entry) { return !entry.first.starts_with("mixture."); });
  if (!run.checkpoint.is_open()) {
    const Deadline deadline(kBaseShare * run.deadline.seconds_left());
    const auto report = [&](std::int64_t done, std::int64_t total) {
      if (run.reporter.should_continue({.stage = "fitting the base", .done = done, .total = total}))
        return !run.ranks.any(deadline.seconds_left() <= 0);
      // A mixture that was cut short must not be resumed from, or the run would not repeat.
      run.checkpoint.disable();
      return false;
    };
    const auto [weights, means, covariances] = fit_base_mixture(data, generator, report, run.ranks);
    kept = {{"mixture.weights", weights},
            {"mixture.means", means},
            {"mixture.covariances", covariances}};
  }
  return {.weights = kept.at("mixture.weights"),
          .means = kept.at("mixture.means"),
          .covariances = kept.at("mixture.covariances")};
}

/// Gives the chains at the weights that it leaves, on the CPU.
Tensor train_potential(TrainingRun& run, const ResolvedOptions& options,
                       const TrainerSettings& plan, const PreparedData& data, TableModel& model,
                       Density& base, Sampler& sampler) {
  auto& potential = *model.potential;
  auto& local = run.local_generator();
  potential.to(run.device);
  base.to(run.device);
  check_potential(potential, data.training.z.slice(0, 0, 3).to(run.device));
  const Completer completer(*model.proposal, data.schema->whitening(), at::kFloat);
  LikelihoodMonitor monitor(data, make_target(potential), *model.proposal, completer, run.ranks,
                            run.generator);
  const auto [first, end] = run.ranks.share(data.training.z.size(0));
  TableExamples examples(
      potential, std::move(monitor),
      Batches(data.training.slice(first, end), completer, child_seed(run.generator), run.device));
  const auto& method = options.method;
  const auto count = method.loss.chains == Chains::persistent
                         ? kChainBatches * run.ranks.each(method.loss_settings.batch)
                         : 1024;
  const auto start = options.has_base() ? base.draw(count, local)
                                        : at::randn({count, data.training.z.size(1)}, local,
                                                    at::device(run.device));
  auto chains = run.train(examples, method, sampler, start, plan, model.summary);
  potential.to(at::kCPU);
  base.to(at::kCPU);
  return chains;
}

TrainResult train_table(const Tensor& rows, std::shared_ptr<Potential> own,
                        const TrainOptions& given) {
  TrainingRun run(given);
  const ResolvedOptions options(given, rows.sizes(), own != nullptr);
  auto sampler = make_sampler(options.method.sampler, options.method.sampler_settings);
  run.settings.update(options.settings());
  auto identity = run.settings;
  identity.update({{"potential", options.kind.name}, {"hidden", options.hidden}});
  if (own) identity["shapes"] = parameter_shapes(*own);
  run.checkpoint.claim(identity, options.columns, rows);

  auto data = prepare_data(rows, options.columns, options.preprocess, run.generator);
  std::ranges::copy(options.notices, std::back_inserter(data.notices));
  run.reporter.report_notices(data.notices, "fitting the base");
  run.ranks.require_enough(data.training.z.size(0), "training rows");
  run.ranks.require_same(data.schema->is_linear() ? "linear" : "warped", "preprocessing");

  // The fits have generators of their own, so that a resumed run can skip one.
  const auto seed = child_seed(run.generator);
  const auto mixture = obtain_mixture(run, data, seeded_generator(seed));
  auto base_generator = seeded_generator(seed);
  const auto base =
      options.base.fit(base_rows(data), std::make_shared<GaussianMixture>(mixture), base_generator);
  sampler = with_jumps(std::move(sampler), base, options.jumps);

  const Architecture architecture{.potential = std::string(options.kind.name),
                                  .inputs = data.training.z.size(1),
                                  .hidden = options.hidden};
  const auto model = std::make_shared<TableModel>(
      data.schema,
      own ? std::move(own)
          : options.kind.make(
                {.architecture = architecture, .base = base, .generator = run.generator}),
      std::make_shared<GaussianMixture>(
          blend(mixture, fit_gaussian(base_rows(data)), kGaussianShare)));
  model->columns = options.columns;
  model->levels.resize(options.columns.size());
  model->architecture = architecture;
  model->settings = run.settings;
  auto& summary = model->summary;
  summary.training_rows = data.training.z.size(0);
  summary.validation_rows = data.held_out.size(0);
  summary.baseline = options.base.name;
  summary.notices = data.notices;

  const auto chains = train_potential(run, options, options.plan(given, summary.training_rows),
                                      data, *model, *base, *sampler);

  // From here on each rank works alone.
  const at::NoGradGuard no_grad;
  run.reporter.report({.stage = "normalising"});
  examine_chains(*model, *sampler, chains, data, run.deadline, run.generator);
  // Over a flexible base, earlier weights are still a good model.
  if (!summary.log_z.trusted && options.only_corrects()) {
    if (const auto earlier = run.fall_back(summary))
      examine_chains(*model, *sampler, *earlier, data, run.deadline, run.generator);
  }
  calibrate(*model, *base, data, run.generator);
  run.reporter.report_notices(summary.notices, "normalising");
  return {.model = Model(model), .summary = summary};
}

}  // namespace

TrainResult train(const at::Tensor& rows, const TrainOptions& options) {
  const AutogradScope autograd;
  return train_table(rows, nullptr, options);
}

TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                  const TrainOptions& options) {
  const AutogradScope autograd;
  return train_table(rows, adopt(std::move(potential)), options);
}

}  // namespace ergon
