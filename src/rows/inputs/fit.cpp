#include "rows/fit.hpp"
#include "columns/relations.hpp"
#include "core/hash.hpp"
#include "legacy/checkpoints.hpp"
#include "rows/inputs/checks.hpp"
#include "rows/methods.hpp"
#include "rows/prediction_scores.hpp"
#include "scoring/stand_ins.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFittedRows = 50000;          // Enough to fit the inputs to.
constexpr std::int64_t kSummedRows = 4000;           // And to see an exact sum.
constexpr std::int64_t kMostContextCells = 1 << 28;  // A gigabyte in float32.
constexpr double kFewestInTail = 30;                 // Not counting copies.
constexpr std::int64_t kReferences = 1000;
constexpr std::int64_t kCandidates = 15;
constexpr std::int64_t kMostValidating = 10000;
constexpr double kShareBeforeTrials = 0.5;  // Of a time limit.

/// A row for each level of a column, and any that have none.
Tensor one_of_each(const Tensor& x, std::int64_t column) {
  const auto [levels, order] = x.select(1, column).sort(/*stable=*/std::optional(true), 0);
  const auto firsts = order.masked_select(at::constant_pad_nd(levels.diff() != 0, {1, 0}, 1));
  return x.index_select(0, std::get<0>(firsts.sort()));
}

/// A density of the targets, whose context comes from the other columns.
class PredictorPlan final : public PlanFor<Predictor> {
 public:
  using PlanFor::PlanFor;

  nlohmann::json settle_options() override {
    if (options_->potential.value_or("neural") != "neural" && options_->potential != "mixture")
      throw bad_input("with `target`, `potential` is neural, or mixture for the base alone.");
    require_within<std::int64_t>("the number of targets", std::ssize(options_->targets), 1,
                                 TargetMap::kMostTargets);
    const auto places = require_columns(fit_->columns, options_->targets, "the table");
    if (std::set(places.begin(), places.end()).size() < places.size())
      throw bad_input("`target` names a column twice.");
    if (places.size() == fit_->columns.size())
      throw bad_input(
          "every column is a `target`, so there is nothing to predict from. For their "
          "density, leave `target` out.");
    model_->targets = at::tensor(std::vector<std::int64_t>(places.begin(), places.end()));
    task_.columns = column_specs(fit_->columns, *options_);
    check_validation();
    run_->settings.update(task_.method.settings);
    run_->settings.update(
        {{"batch", or_null(options_->batch)}, {"learning_rate", or_null(options_->learning_rate)}});
    return {{"target", model_->names_at(model_->targets)},
            {"hidden", options_->hidden},
            {"dates", options_->dates},
            {"levels", std::ranges::count_if(task_.columns, &ColumnSpec::levels)}};
  }

  void prepare() override {
    choose_rows();
    rows_ = task_.deal(all_, *run_);
    if (!began_before_format_3(run_->checkpoint)) mark_sums();
    fit_target_map();
    task_.fit_context(*model_, rows_, *run_);
  }

  void train() override {
    const auto& arrangement = task_.arrangement;
    const auto whole = run_->deadline;
    if (options_->validation_rows == 0 &&
        (arrangement.is_ordered() || (all_.groups.defined() && !task_.folds_groups())))
      run_->deadline = whole.after_share(kShareBeforeTrials);
    train_networks(*run_, task_, rows_, *model_);
    run_->deadline = whole;
  }

  void calibrate() override {
    auto& model = *model_;
    model.calibration =
        std::make_shared<Calibration>(Calibration::statistics_for(model.network->shape().outputs));
    const auto x = rows_.validation_rows();
    const auto energies = model.energies(x, rows_.log_shares());
    summary_->training_rows = rows_.x.size(0);
    summary_->validation_rows = x.size(0);
    summary_->validation_log_likelihood = rows_.mean_of(-energies.select(1, 0));
    model.held_out_energies = as_reference(energies.select(1, 0));
    const TailShape tail{.share = std::max(TailShape().share, kFewestInTail / rows_.independent())};
    model.calibration->fit({Predictor::residuals_in(energies)}, {}, tail, tail);
    model.references = column_draws(without_repeats(rows_).slice(0, 0, kFittedRows), model.levels,
                                    kReferences, run_->generator);
    // Last, since a drift is for new rows, and would make these seem all too likely.
    validate();
    if (run_->reporter.is_stopped()) summary_->stop_reason = StopReason::interrupted;
  }

  void check() override { check_predictor(*model_, rows_, trial_, run_->deadline); }

 private:
  void check_validation() {
    const auto count = fit_->start.rows.size(0);
    const auto& options = *options_;
    if (options.validation_rows < 0 || options.validation_rows >= count)
      throw bad_input("{} of {} rows are for `validation`. Some must be left to learn from.",
                      options.validation_rows, count);
    if (options.validation_rows > 0 && !options.order.empty() && options.order != "none")
      throw bad_input("`validation` says which rows validate, so leave out `order`.");
    if (!options.groups.empty() && std::ssize(options.groups) != count)
      throw bad_input("there are {} rows, but {} groups. Give one for each row.", count,
                      options.groups.size());
    if (!options.order.empty()) run_->settings["order"] = options.order;
    if (!options.group.empty() && options.groups.empty()) run_->settings["group"] = options.group;
    if (options.validation_rows > 0) run_->settings["validation_rows"] = options.validation_rows;
  }

  void choose_rows() {
    const auto table = fit_->rows();
    const auto count = table.size(0) - options_->validation_rows;
    const auto has_target = [&](const Tensor& x) {
      return ~x.index_select(1, model_->targets).isnan().all(1);
    };
    if (const auto lacking = (~has_target(table)).sum().item<std::int64_t>(); lacking > 0)
      summary_->notices.emplace_back(
          "rows_left_out",
          fmt::format("Left out {} of {} rows, which have no target.", lacking, table.size(0)));
    given_validation_ = table.slice(0, count).index({has_target(table.slice(0, count))});
    if (options_->validation_rows > 0)
      require_rows(given_validation_, "validation rows with a target");

    // Each row keeps its number, as a last column that nothing screens.
    auto columns = task_.columns;
    columns.push_back({.name = {}, .levels = 1});
    const auto usable = usable_rows(
        at::column_stack({table.slice(0, 0, count), at::arange(count, at::kDouble)}), columns,
        fit_->weights.defined() ? fit_->weights.slice(0, 0, count) : Tensor(), summary_->notices);
    const auto numbered = usable.index({has_target(usable)});
    all_.x = numbered.slice(1, 0, -1).contiguous();
    require_rows(all_.x, "rows with a target");
    const auto& arrangement = task_.arrangement =
        find_arrangement(all_.x, task_.columns, *model_, *options_);
    if (arrangement.group_name.empty()) return;
    const auto numbers = numbered.select(1, -1).to(at::kLong);
    const auto groups = arrangement.group_input >= 0 ? all_.x.select(1, arrangement.group_input)
                                                     : at::tensor(options_->groups).take(numbers);
    // A row with no group is one by itself.
    all_.groups = at::where(groups.isnan(), groups.nan_to_num(0).max() + 1 + numbers, groups);
  }

  void mark_sums() {
    const auto x = without_repeats(rows_);
    const auto sample = x.index_select(0, evenly_spaced(x.size(0), kSummedRows));
    for (const auto j : find_straight(sample, task_.columns, model_->targets))
      task_.columns[j].is_straight = true;
  }

  void fit_target_map() {
    // Repeats that weights made are no heaps.
    const auto x = fit_->weights.defined() ? without_repeats(rows_) : rows_.x;
    std::vector<ColumnSpec> specs;
    for (const auto j : values_of<std::int64_t>(model_->targets)) specs.push_back(task_.columns[j]);
    const auto targets =
        fit_targets(x.index_select(1, model_->targets), specs,
                    /*is_linear=*/own_ != nullptr, run_->generator, summary_->notices);
    model_->target_map = std::make_shared<TargetMap>(
        run_->checkpoint.kept("targets", targets).get<TargetMap::Description>());
    if (!own_) return;
    const auto inputs = x.index_select(1, model_->inputs());
    const auto means =
        model_->target_map->values_from(at::zeros({1, std::ssize(specs)}, at::kDouble));
    // A mean of the rows gives none of them away, and a category needs a level.
    model_->own_cells =
        at::cat({means[0], inputs.nanmean(0).nan_to_num(0) *
                               (level_counts(model_->levels).take(model_->inputs()) == 0)});
  }

  static Tensor without_repeats(const MemberFolds& rows) {
    if (!rows.is_grouped) return rows.x.index_select(0, rows.firsts);
    return rows.x.index({at::constant_pad_nd(hash_rows(rows.x, 0).diff() != 0, {1, 0}, 1)});
  }

  /// Tries the model as it will be used, and gives it the drift that it then needs.
  void validate() {
    if (options_->validation_rows > 0) {
      const auto some = evenly_spaced(given_validation_.size(0), kMostValidating);
      std::vector<HeldOut> held{{.model = &*model_,
                                 .learnt = rows_.x,
                                 .judged = given_validation_.index_select(0, some)}};
      fit_drift(held, Extrapolation::kAlways);
      trial_ = Trial::on(held[0]);
      model_->held_out_energies = as_reference(model_->marginal_energy(trial_.x));
      trial_.rows = fmt::format("the {} rows that were given for it", given_validation_.size(0));
      return;
    }
    auto& arrangement = task_.arrangement;
    if (options_->order.empty() && !arrangement.is_ordered())
      find_order_in_residuals(arrangement, *model_, all_.x, all_.groups);
    auto within = Trial::in_folds(*model_, rows_);
    within.rows = rows_.is_grouped
                      ? fmt::format("{} whole groups by {}",
                                    (rows_.firsts < rows_.starts[-1]).sum().item<std::int64_t>(),
                                    in_quotes(arrangement.group_name))
                      : fmt::format("{} rows at random", within.x.size(0));
    const auto beyond = try_on_new_rows(*model_, task_, all_, start_, *run_);
    trial_ = beyond.value_or(within);
    if (beyond) {
      PredictionScores scores(*model_, /*has_curves=*/true);
      scores.add(within.x, within.model);
      summary_->notices.emplace_back(
          "new_rows",
          fmt::format("The verdict is for {}, as new rows will be. The model then learnt from "
                      "all rows. On {}, {} has {}. `order` and `group` change this.",
                      beyond->rows, within.rows, in_quotes(scores.result()[0].column),
                      scores_line(scores.result()[0])));
    } else if (arrangement.is_ordered() || (all_.groups.defined() && !rows_.is_grouped)) {
      summary_->notices.emplace_back(
          "new_rows_untried",
          "The rows are in order or in groups, but there were too few whole ones, or too little "
          "time, to try the model on later rows or new groups. It may do worse on those.");
    }
  }

  const TrainOptions* options_ = &fit_->options();
  PredictorTask task_{.options = *options_, .method = {*options_, kCandidates}, .own = own_};
  OwnStart start_{own_};
  LabelledRows all_;
  Tensor given_validation_;
  MemberFolds rows_;
  Trial trial_;
};

}  // namespace

MemberFolds PredictorTask::deal(const LabelledRows& rows, TrainingRun& run) const {
  auto x = rows.x;
  Tensor keys;
  if (folds_groups()) {
    // A group's first row must be any of its rows, and its copies must stand together.
    const auto order = hash_rows(x, 0).argsort(/*stable=*/true, 0);
    x = x.index_select(0, order);
    keys = MemberFolds::random_keys(rows.groups.take(order).unsqueeze(1), /*are_copies=*/true,
                                    run.generator);
  } else {
    const bool are_copies = find_duplicates(x, /*thins=*/options.weights.empty()).are_copies;
    keys = MemberFolds::random_keys(x, are_copies, run.generator);
  }
  run.checkpoint.keep("folds", {{"keys", keys}});
  return {x, keys, folds_groups(), /*validates_few=*/own != nullptr};
}

void PredictorTask::fit_context(Predictor& model, MemberFolds& rows, TrainingRun& run) const {
  auto& notices = model.summary.notices;
  const auto order =
      at::randperm(rows.x.size(0), run.generator, at::kLong).slice(0, 0, kFittedRows);
  auto independent = rows.x.index_select(0, rows.firsts.slice(0, 0, kFittedRows));
  if (!rows.is_grouped && arrangement.group_input >= 0)
    independent = one_of_each(independent, arrangement.group_input);
  model.context = Context::fit({.x = rows.x.index_select(0, order),
                                .columns = columns,
                                .places = model.input_places(),
                                .calendar = arrangement.calendar(columns),
                                .group = arrangement.group_input,
                                .independent = independent,
                                .are_groups = !arrangement.group_name.empty(),
                                .takes_values = !began_before_format_3(run.checkpoint)},
                               /*is_in_time=*/false, run.checkpoint, notices);
  const auto most = std::max(kMostContextCells / model.context->blank().numel(),
                             2 * rows.starts[-1].item<std::int64_t>());
  if (rows.x.size(0) <= most) return;
  notices.emplace_back(
      "rows_sampled", fmt::format("Training uses a sample of {} rows, to bound its memory.", most));
  rows.x = rows.x.slice(0, 0, most);
  rows.firsts = rows.firsts.masked_select(rows.firsts < most);
}

std::unique_ptr<RowPlan> plan_predictor(RowFit& fit, std::shared_ptr<Potential> own) {
  return std::make_unique<PredictorPlan>(fit, std::move(own));
}

}  // namespace ergon
