#include "rows/fit.hpp"
#include "rows/inputs/fit.hpp"
#include "scoring/stand_ins.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kFittedRows = 50000;          // Enough to fit the inputs to.
constexpr std::int64_t kMostContextCells = 1 << 28;  // A gigabyte in float32.
constexpr double kFewestInTail = 30;                 // Not counting copies.
constexpr std::int64_t kReferences = 1000;
constexpr std::int64_t kCandidates = 15;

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
    columns_ = column_specs(fit_->columns, *options_);
    run_->settings.update(method_.settings);
    run_->settings.update(
        {{"batch", or_null(options_->batch)}, {"learning_rate", or_null(options_->learning_rate)}});
    return {{"target", model_->names_at(model_->targets)},
            {"hidden", options_->hidden},
            {"dates", options_->dates},
            {"levels", std::ranges::count_if(columns_, &ColumnSpec::levels)}};
  }

  void prepare() override {
    auto x = rows_with_targets();
    const bool are_copies =
        x.size(0) > 0 && find_duplicates(x, /*thins=*/!fit_->weights.defined()).are_copies;
    const auto keys = MemberFolds::random_keys(x, are_copies, run_->generator);
    run_->checkpoint.keep("folds", {{"keys", keys}});
    rows_ = MemberFolds(x, keys);
    fit_columns();
    const auto most = std::max(kMostContextCells / model_->context->blank().numel(),
                               2 * rows_.starts[-1].item<std::int64_t>());
    if (rows_.x.size(0) <= most) return;
    summary_->notices.emplace_back(
        "rows_sampled",
        fmt::format("Training uses a sample of {} rows, to bound its memory.", most));
    rows_.x = rows_.x.slice(0, 0, most);
  }

  void train() override { train_networks(*run_, *options_, method_, rows_, *model_); }

  void calibrate() override {
    auto& model = *model_;
    const auto x = rows_.validation_rows();
    model.calibration =
        std::make_shared<Calibration>(Calibration::statistics_for(model.network->shape().outputs));
    const auto energies = model.energies(x, rows_.log_shares());
    summary_->training_rows = rows_.x.size(0);
    summary_->validation_rows = x.size(0);
    summary_->validation_log_likelihood = rows_.mean_of(-energies.select(1, 0));
    model.held_out_energies = as_reference(energies.select(1, 0));
    const TailShape tail{.share = std::max(TailShape().share, kFewestInTail / rows_.independent())};
    model.calibration->fit({Predictor::residuals_in(energies)}, {}, tail, tail);
    model.references = column_draws(rows_.x.index_select(0, rows_.firsts.slice(0, 0, kFittedRows)),
                                    model.levels, kReferences, run_->generator);
  }

  void check() override { check_predictor(*model_, rows_, run_->deadline); }

 private:
  Tensor rows_with_targets() {
    const auto all = fit_->rows();
    const auto lacks_target = [&](const Tensor& x) {
      return x.index_select(1, model_->targets).isnan().all(1);
    };
    if (const auto count = lacks_target(all).sum().item<std::int64_t>(); count > 0)
      summary_->notices.emplace_back(
          "rows_left_out",
          fmt::format("Left out {} of {} rows, which have no target.", count, all.size(0)));
    const auto x = usable_rows(all, columns_, fit_->weights, summary_->notices);
    return x.index({~lacks_target(x)});
  }

  void fit_columns() {
    auto& checkpoint = run_->checkpoint;
    // Repeats that weights made are no heaps.
    const auto x = fit_->weights.defined() ? rows_.x.index_select(0, rows_.firsts) : rows_.x;
    std::vector<ColumnSpec> specs;
    for (const auto j : values_of<std::int64_t>(model_->targets)) specs.push_back(columns_[j]);
    const auto targets =
        fit_targets(x.index_select(1, model_->targets), specs, run_->generator, summary_->notices);
    model_->target_map = std::make_shared<TargetMap>(
        checkpoint.kept("targets", targets).get<TargetMap::Description>());
    const auto order =
        at::randperm(rows_.x.size(0), run_->generator, at::kLong).slice(0, 0, kFittedRows);
    model_->context = Context::fit({.x = rows_.x.index_select(0, order),
                                    .columns = columns_,
                                    .places = model_->input_places()},
                                   /*is_in_time=*/false, checkpoint, summary_->notices);
  }

  const TrainOptions* options_ = &fit_->options();
  ConditionalMethod method_{*options_, kCandidates};
  std::vector<ColumnSpec> columns_;
  MemberFolds rows_;
};

}  // namespace

std::unique_ptr<RowPlan> plan_predictor(RowFit& fit) {
  return std::make_unique<PredictorPlan>(fit);
}

}  // namespace ergon
