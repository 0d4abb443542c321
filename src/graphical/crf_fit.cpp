#include "graphical/fit_problem.hpp"

#include "core/hash.hpp"
#include "core/text/names.hpp"
#include "graphical/crf_model.hpp"
#include "graphical/crf_objective.hpp"
#include "graphical/exact/log_linear.hpp"
#include "graphical/notation/cliques.hpp"
#include "inference/log_z.hpp"
#include "optimise/convex/penalised.hpp"
#include "scoring/stand_ins.hpp"
#include "training/checks.hpp"
#include "training/trainer.hpp"

namespace ergon {
namespace {

/// Exact inference is repeated for every row, so it is worth far fewer cells than a field's.
constexpr double kQuickCells = 1 << 12;
constexpr std::int64_t kSweeps = 3;
constexpr double kScoringCells = 1e10;  // Over all rows, for a likelihood without annealing.
constexpr std::int64_t kReferenceRows = 1000;
constexpr std::int64_t kFewReferenceRows = 100;

Tensor label_places(const FitProblem& problem) {
  const auto& variables = problem.variables;
  if (problem.options->labels.empty())
    throw bad_input("a CRF over a table needs its label columns. Name them.");
  const auto places = require_columns(variables.names, problem.options->labels, "the table");
  for (const auto v : places) {
    if (const auto count = std::ssize(variables.levels[v]);
        count > 30 && 2 * count > problem.x.size(0))
      throw bad_input(
          "the label {} has {} levels in {} rows, so it looks like a measurement. Put it in "
          "classes.",
          in_quotes(variables.names[v]), count, problem.x.size(0));
    if (variables.is_continuous(v))
      throw bad_input("the label {} must be categorical.", in_quotes(variables.names[v]));
  }
  if (places.size() == variables.names.size())
    throw bad_input("every column is a label, so there are no features. Use fit mrf.");
  return at::tensor(std::vector<std::int64_t>(places.begin(), places.end()));
}

Tensor choose_inputs(const FitProblem& problem, const Tensor& labels) {
  const auto places = values_of<std::int64_t>(labels);
  std::vector<double> inputs;
  for (std::int64_t j = 0; j < problem.x.size(1); ++j) {
    if (std::ranges::count(places, j) > 0) continue;
    const auto column = static_cast<double>(j);
    for (std::size_t k = 0; k < problem.variables.levels[j].size(); ++k)
      inputs.insert(inputs.end(), {column, static_cast<double>(k), 0, 1});
    if (!problem.variables.is_continuous(j)) continue;
    const auto values = problem.x.select(1, j);
    const auto shares = problem.weights * values.isfinite();
    const auto mean = (shares * values).nansum() / shares.sum();
    const double deviation =
        scalar(((shares * (values - mean).square()).nansum() / shares.sum()).sqrt());
    const bool varies = deviation > 1e-12 * std::abs(scalar(mean));
    if (std::isinf(deviation))
      throw bad_input("the column {} has values too large to square. Scale it down.",
                      in_quotes(problem.variables.names[j]));
    if (varies) inputs.insert(inputs.end(), {column, -1, scalar(mean), deviation});
  }
  if (static_cast<double>(problem.x.size(0)) * static_cast<double>(inputs.size()) / 4 >
      kMostCellsInMemory)
    throw bad_input(
        "the features would take more than the limit of {} cells. Leave out columns with many "
        "levels.",
        kMostCellsInMemory);
  return at::tensor(inputs).view({std::ssize(inputs) / 4, 4});
}

class CrfFit {
 public:
  CrfFit(FitProblem& problem, Generator& generator)
      : problem_(&problem),
        options_(problem.options),
        generator_(&generator),
        ranks_(problem.reporter.ranks()),
        penalty_(options_->penalty.value_or(Penalty())) {
    model_->columns = problem.variables.names;
    model_->levels = problem.variables.levels;
    model_->targets = label_places(problem);
    const auto variables = model_->variables();
    model_->field.graph =
        graphs::LogLinear(variables.sizes(),
                          notation::parse_cliques(options_->cliques.value_or(defaults::kCliques),
                                                  variables.names))
            .graph();
    plan_ = graphs::plan_elimination(model_->field.graph);
    method_ = choose_field_method(options_->method, plan_,
                                  penalty_.c1 > 0 ? kQuickTreeCells : kQuickCells);

    check_penalty(penalty_, method_.name == "sml");

    problem.keep_rows(problem.x.index_select(1, model_->targets).isnan().any(1).logical_not(),
                      summary_.notices);
    if (problem.x.isnan().any().item<bool>())
      summary_.notices.emplace_back(
          "missing_features",
          "A missing feature counts as its column's mean, or as none of its levels.");
    model_->inputs = choose_inputs(problem, model_->targets);
    auto order = at::randperm(problem.x.size(0), generator, at::kLong);
    order = order.masked_select(problem.weights.index_select(0, order) > 0);
    row_count_ = order.size(0);
    ranks_.require_enough(row_count_, "rows");
    ranks_.require_same(
        fmt::format("{} {} {} {} {} {} {}",
                    hash_rows(at::cat({problem.x, problem.weights.unsqueeze(1)}, 1), 0)
                        .sum()
                        .item<std::int64_t>(),
                    options_->labels, model_->field.graph.cells(), penalty_.c1, penalty_.c2,
                    options_->steps.value_or(0), options_->seed) +
            method_.name,
        "data or options");
    order = ranks_.part(order);
    const auto x = problem.x.index_select(0, order);
    rows_ = {.graph = &model_->field.graph,
             .design = model_->design(x),
             .labels = x.index_select(1, model_->targets).to(at::kInt),
             .weights = problem.weights.index_select(0, order)};
    if (std::cmp_greater(rows_.size(), kMostFeatures))
      throw bad_input(
          "there would be {} features, and the limit is {}. Leave out columns with many levels.",
          rows_.size(), kMostFeatures);
  }

  std::shared_ptr<CrfModel> run() {
    if (!method_.reason.empty())
      problem_->reporter.notice("method", method_.announcement(), "fitting");
    const Penalised exact{.loss =
                              [&](std::span<const double> w, std::span<double> gradient) {
                                return ranks_.sum(rows_.exact_loss(plan_, w, gradient), gradient);
                              },
                          .penalty = penalty_};
    const double cells = plan_.cells * static_cast<double>(row_count_);
    std::vector<double> w(rows_.size());
    if (method_.name == "sml") {
      w = fit_stochastically();
      if (100 * cells <= kScoringCells / 10) exact.check(w, summary_);
    } else {
      exact.minimise(
          w, options_->steps.value_or(defaults::kExactSteps),
          [&](std::int64_t step, double objective, auto) {
            return problem_->reporter.should_continue(
                {.stage = "fitting", .done = step, .objective = objective});
          },
          summary_);
    }
    model_->field.tables = rows_.tables(w);
    model_->weights = rows_.matrix(w);

    problem_->reporter.report({.stage = "normalising"});
    const auto count =
        plan_.cells * kReferenceRows <= kScoringCells / 100 ? kReferenceRows : kFewReferenceRows;
    const auto rows = problem_->resample(count, *generator_);
    model_->calibrate_on(rows, model_->marginal_energy(rows));
    const auto inputs = column_draws(problem_->x, model_->levels, count, *generator_);
    model_->references =
        model_->completions(inputs.index_fill(1, model_->targets, NAN), 1, *generator_).squeeze(1);
    summary_.log_z = judge_normalisation();

    auto& fit = problem_->fit;
    const bool is_exact =
        method_.name == "exact" || (cells <= kScoringCells && plan_.cells <= kQuickTreeCells);
    fit.log_likelihood = is_exact ? -exact.loss_at(w) / problem_->total_weight()
                                  : -scalar(model_->held_out_energies.mean());
    if (!is_exact)
      summary_.notices.emplace_back(
          "estimated_likelihood",
          fmt::format("The likelihood and the objective are estimates from {} rows.", count));
    fit.estimate = penalty_.c1 + penalty_.c2 > 0 ? "map" : "mle";
    fit.method = method_.name;
    fit.reason = method_.reason;
    fit.free_parameters = rows_.size();
    fit.objective = exact.penalty_at(w) - fit.log_likelihood * problem_->total_weight();
    model_->summary = summary_;
    return model_;
  }

 private:
  std::vector<double> fit_stochastically() {
    const auto sampler = make_gibbs(kSweeps);
    CrfContrast objective(rows_, penalty_.c2 / static_cast<double>(ranks_.size()), *sampler);
    const Schedule schedule(options_->steps.value_or(std::max<std::int64_t>(
                                3000, 50 * ranks_.each(row_count_) / Contrastive::kBatch)),
                            /*patience=*/0);
    Trainer(objective,
            {.learning_rate = 2 * field_learning_rate(*rows_.graph),
             .schedule = schedule,
             .keeps_last = true,
             .ranks = ranks_,
             .stage = "fitting",
             .reports_metric = false},
            ranks_.own_generator(*generator_))
        .run(summary_, {&problem_->reporter});

    return to_vector(objective.parameters()[0]);
  }

  /// Each row has its own log Z, which is in its energy. This says how well those are known.
  LogZ judge_normalisation() {
    if (plan_.cells <= kQuickTreeCells)
      return {.method = "a junction tree for each row", .trusted = true, .doubt = {}};
    constexpr std::int64_t kRows = 10;
    double error = 0;
    for (const auto& fields :
         model_->design(model_->references.slice(0, 0, kRows)).mm(model_->weights).unbind()) {
      auto own = model_->field;
      std::ranges::transform(values_of(fields), own.tables, own.tables.begin(), std::plus());
      error += log_mean_weight(graphs::Posterior::anneal(own.graph, own.tables).log_weights).error /
               kRows;
    }
    return judge_log_z({.value = 0, .error = error}, "annealed importance sampling for each row",
                       0);
  }

  FitProblem* problem_;
  const FitOptions* options_;
  Generator* generator_;
  Ranks ranks_;
  Penalty penalty_;
  std::shared_ptr<CrfModel> model_ = std::make_shared<CrfModel>();
  graphs::Elimination plan_;
  FieldMethod method_;
  CrfRows rows_;  // This rank's.
  std::int64_t row_count_ = 0;
  Summary summary_;
};

}  // namespace

std::shared_ptr<RowModel> fit_crf(FitProblem& problem, Generator& generator) {
  return CrfFit(problem, generator).run();
}

}  // namespace ergon
