#include "core/hash.hpp"
#include "scoring/stand_ins.hpp"
#include "rows/conditional_training.hpp"
#include "rows/inputs/fit.hpp"
#include "rows/table/prepared_data.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFittedRows = 50000;  // Enough to fit the inputs to.
constexpr std::int64_t kMostContextCells = 1 << 28;
constexpr double kFewestInTail = 30;  // Not counting copies.
constexpr std::int64_t kReferences = 1000;

void refuse_unused(const TrainOptions& options) {
  refuse_unconditional_options(options, "target");
  for (const auto& [name, value] :
       {std::pair("time", options.time), std::pair("series", options.series),
        std::pair("init", options.init)}) {
    if (!value.empty()) throw bad_input("`{}` does not work with `target`. Leave one out.", name);
  }
  if (options.potential.value_or("neural") != "neural" && options.potential != "mixture")
    throw bad_input("with `target`, `potential` is neural, or mixture for the base alone.");
  require_within<std::int64_t>("the number of targets", std::ssize(options.targets), 1,
                               TargetMap::kMostTargets);
}

class PredictorTraining {
 public:
  explicit PredictorTraining(const TrainOptions& options)
      : options_(&options), run_(options), summary_(&model_->summary) {}

  TrainResult train(const Tensor& rows) {
    refuse_unused(*options_);
    auto x = usable(rows);
    const bool are_copies =
        x.size(0) > 0 && find_duplicates(x, /*thins=*/options_->weights.empty()).are_copies;
    rows_ = DealtRows(x, are_copies, run_.generator);
    fit_maps();
    run_.reporter.report_notices(summary_->notices);
    train_networks(run_, *options_, rows_, *model_);
    calibrate();
    check_predictor(*model_, rows_, run_.deadline);
    model_->settings = run_.settings;
    run_.reporter.report_notices(summary_->notices);
    return {.model = Model(model_), .summary = *summary_};
  }

 private:
  /// Names the columns, claims the checkpoint, and gives the rows that have a target.
  Tensor usable(const Tensor& rows) {
    auto& model = *model_;
    model.columns = column_names(options_->columns, rows.sizes(), kMostTrainedColumns);
    model.levels = checked_levels(options_->levels, model.columns);
    model.dates = options_->dates;
    model.remember_forms(options_->forms);
    const auto places = require_columns(model.columns, options_->targets, "the table");
    if (std::set(places.begin(), places.end()).size() < places.size())
      throw bad_input("`target` names a column twice.");
    if (places.size() == model.columns.size())
      throw bad_input(
          "every column is a `target`, so there is nothing to predict from. For their "
          "density, leave `target` out.");
    model.targets = at::tensor(std::vector<std::int64_t>(places.begin(), places.end()));
    const auto all = rows.detach().to(at::kCPU, at::kDouble);
    require_cells(all, model.columns, model.levels, "train");
    columns_ = column_specs(model.columns, *options_);
    Preparation how{.columns = columns_};
    if (!options_->weights.empty())
      how.weights = checked_weights(at::tensor(options_->weights), all.size(0));
    claim_checkpoint(all, how.weights);

    const auto lacks_target = [&](const Tensor& x) {
      return x.index_select(1, model.targets).isnan().all(1);
    };
    const auto count = lacks_target(all).sum().item<std::int64_t>();
    if (count > 0)
      summary_->notices.push_back(
          fmt::format("Left out {} of {} rows, which have no target.", count, all.size(0)));
    const auto x = usable_rows(all, how, summary_->notices);
    return x.index({~lacks_target(x)});
  }

  void claim_checkpoint(const Tensor& all, const Tensor& weights) {
    auto& settings = run_.settings;
    settings.update(
        {{"batch", or_null(options_->batch)}, {"learning_rate", or_null(options_->learning_rate)}});
    for (const auto& [name, values] :
         {std::pair("continuous", options_->continuous), std::pair("bounds", options_->bounds)}) {
      if (!values.empty()) settings[name] = values;
    }
    auto identity = settings;
    identity.update({{"target", model_->names_at(model_->targets)},
                     {"hidden", options_->hidden},
                     {"dates", options_->dates},
                     {"levels", std::ranges::count_if(columns_, &ColumnSpec::levels)}});
    if (weights.defined())
      identity["weights"] = hash_rows(weights.unsqueeze(0), 0).item<std::int64_t>();
    run_.checkpoint.claim(identity, model_->columns, all);
  }

  Tensor shuffled(std::int64_t most) {
    return rows_.x.index_select(
        0, at::randperm(rows_.x.size(0), run_.generator, at::kLong).slice(0, 0, most));
  }

  void fit_maps() {
    auto& notices = summary_->notices;
    // Repeats that weights made are no heaps.
    const auto x = options_->weights.empty() ? rows_.x : rows_.x.index_select(0, rows_.firsts);
    std::vector<ColumnSpec> specs;
    for (const auto j : values_of<std::int64_t>(model_->targets)) specs.push_back(columns_[j]);
    model_->target_map = std::make_shared<TargetMap>(
        fit_targets(x.index_select(1, model_->targets), specs, run_.generator, notices));
    const auto inputs = model_->inputs();
    const auto places = values_of<std::int64_t>(inputs);
    model_->input_map =
        fit_inputs(shuffled(kFittedRows), columns_, {places.begin(), places.end()}, notices);
    const auto most = std::max(kMostContextCells / model_->input_map.parts.numel(),
                               2 * rows_.starts[-1].item<std::int64_t>());
    if (rows_.x.size(0) > most) {
      notices.push_back(
          fmt::format("Training uses a sample of {} rows, to bound its memory.", most));
      rows_.x = rows_.x.slice(0, 0, most);
    }
  }

  void calibrate() {
    auto& model = *model_;
    const auto x = rows_.validation();
    const auto energies = model.energies(x, rows_.log_shares());
    summary_->training_rows = rows_.x.size(0);
    summary_->validation_rows = x.size(0);
    summary_->chains.mixed = true;
    summary_->validation_log_likelihood = rows_.mean_of(-energies.select(1, 0));
    if (!std::isfinite(summary_->validation_log_likelihood.value))
      throw run_failed("the model's likelihood is not finite. Check the target for wild values.");
    model.held_out_energies = as_reference(energies.select(1, 0));
    model.misfit_tail =
        fit_tail(energies.select(1, 1),
                 {.share = std::max(TailShape().share, kFewestInTail / rows_.independent())});
    model.references = column_draws(rows_.x.index_select(0, rows_.firsts.slice(0, 0, kFittedRows)),
                                    model.levels, kReferences, run_.generator);
    model.freeze();
  }

  const TrainOptions* options_;
  TrainingRun run_;
  std::shared_ptr<Predictor> model_ = std::make_shared<Predictor>();
  Summary* summary_;
  std::vector<ColumnSpec> columns_;
  DealtRows rows_;
};

}  // namespace

TrainResult train_predictor(const Tensor& rows, const TrainOptions& options) {
  return PredictorTraining(options).train(rows);
}

}  // namespace ergon
