#include "rows/fit.hpp"

#include "core/hash.hpp"
#include "ergon/train.hpp"
#include "training/checks.hpp"
#include "training/own_potential.hpp"

namespace ergon {
namespace {

std::unique_ptr<RowPlan> choose_plan(RowFit& fit, std::shared_ptr<Potential> own) {
  const auto& options = fit.options();
  if (own && !options.init.empty())
    throw bad_input("a potential of your own does not work with `init`.");
  if (!own && options.over_base)
    throw bad_input(
        "`over_base` is for a potential of your own. The default one is over the base already.");
  check_depth(options.hidden);
  if (!options.targets.empty()) {
    refuse_unused(options, Job::predictor);
    return plan_predictor(fit, std::move(own));
  }
  refuse_unused(options, options.time.empty() ? Job::table : Job::log);
  return options.time.empty() ? plan_table(fit, std::move(own)) : plan_log(fit, std::move(own));
}

void describe_columns(RowFit& fit, RowModel& model) {
  const auto& options = fit.options();
  model.columns = fit.columns =
      column_names(options.columns, fit.start.rows.sizes(), kMostTrainedColumns);
  model.levels = fit.levels = checked_levels(options.levels, fit.columns);
  model.dates = options.dates;
  model.remember_forms(options.forms);
  if (!options.levels.empty()) require_cells(fit.rows(), fit.columns, fit.levels, "train");
  if (!options.weights.empty())
    fit.weights = checked_weights(at::tensor(options.weights), fit.start.rows.size(0));
}

void claim_checkpoint(RowFit& fit, const nlohmann::json& own_identity) {
  const auto& options = fit.options();
  auto& settings = fit.run.settings;
  // A log has no steps or bounds for these to overrule.
  for (const auto& [name, values] :
       {std::pair("continuous", options.continuous), std::pair("bounds", options.bounds)}) {
    if (!values.empty() && options.time.empty()) settings[name] = values;
  }
  auto identity = settings;
  identity.update(own_identity);
  if (fit.weights.defined())
    identity["weights"] = hash_rows(fit.weights.unsqueeze(0), 0).item<std::int64_t>();
  if (!options.init.empty()) identity["init"] = fit.start.checksum;
  fit.run.checkpoint.claim(identity, fit.columns, fit.start.rows);
  if (!options.init.empty()) settings["init"] = options.init;
}

TrainResult fit_rows(const Tensor& rows, const TrainOptions& options,
                     const std::shared_ptr<Potential>& own) {
  RowFit fit(rows, options);
  const auto plan = choose_plan(fit, own);
  const auto model = plan->model();
  auto& summary = model->summary;
  describe_columns(fit, *model);
  auto identity = plan->settle_options();
  if (own) identity["shapes"] = parameter_shapes(*own);
  claim_checkpoint(fit, identity);
  std::ranges::copy(fit.start.notices, std::back_inserter(summary.notices));
  for (const auto stage :
       {&RowPlan::prepare, &RowPlan::train, &RowPlan::calibrate, &RowPlan::check}) {
    std::invoke(stage, plan);
    fit.run.reporter.report_notices(summary.notices);
    if (!std::isfinite(summary.validation_log_likelihood.value))
      throw run_failed("the model's likelihood is not finite. Check the data for wild values.");
  }
  model->settings = fit.run.settings;
  return {.model = Model(model), .summary = summary};
}

}  // namespace

LossKind loss_for_rows(const TrainOptions& options) {
  const auto loss = find_loss(options.objective.value_or(defaults::kObjective));
  if (options.noise && !loss.adds_noise)
    throw bad_input("the objective {} adds no noise to a table. Leave that unset.", loss.name);
  if (loss.is_for_images)
    throw bad_input("the objective {} is for images, and this data is a table.", loss.name);
  return loss;
}

TrainResult train(const at::Tensor& rows, const TrainOptions& options) {
  const AutogradScope autograd;
  return fit_rows(rows, options, nullptr);
}

TrainResult train(const at::Tensor& rows, std::shared_ptr<Potential> potential,
                  const TrainOptions& options) {
  const AutogradScope autograd;
  return fit_rows(rows, options, adopt(std::move(potential)));
}

}  // namespace ergon
