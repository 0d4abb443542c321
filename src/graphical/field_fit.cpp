#include "graphical/fit_problem.hpp"

#include "graphical/field_contrast.hpp"
#include "graphical/mle_existence.hpp"
#include "graphical/notation/cliques.hpp"
#include "inference/chain_run.hpp"
#include "training/checks.hpp"
#include "training/trainer.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kChains = Contrastive::kBatch;  // More would lag behind the weights.
constexpr std::int64_t kDiagnosticSweeps = 12;
constexpr std::int64_t kDiagnosticChains = 64;
constexpr std::size_t kMostSpelled = 8;

class FieldFit {
 public:
  FieldFit(FitProblem& problem, Generator& generator)
      : problem_(&problem),
        generator_(&generator),
        terms_(problem.variables.sizes(),
               notation::parse_cliques(problem.options->cliques.value_or(defaults::kCliques),
                                       problem.variables.names)),
        plan_(graphs::plan_elimination(terms_.graph())),
        method_(choose_field_method(problem.options->method, plan_, kQuickTreeCells)) {
    problem.keep_whole_rows(summary_.notices);
    margins_.terms = &terms_;
    margins_.margins.resize(terms_.graph().cells());
    graphs::count_rows(terms_.graph(), problem.rows(), margins_.margins);
    graphs::normalise_factors(terms_.graph(), margins_.margins);
    choose_prior();
  }

  Fitted run() {
    if (!method_.reason.empty())
      problem_->reporter.notice("method", method_.announcement(), "fitting");
    model_ = {.graph = terms_.graph(),
              .tables = method_.name == "sml" ? fit_stochastically() : fit_exactly()};
    problem_->reporter.report({.stage = "normalising"});
    summary_.log_z = normalise_field(model_, plan_, margins_.margins,
                                     problem_->resample(kChains, *generator_), *generator_);

    if (method_.name == "sml") check_margins();

    auto& fit = problem_->fit;
    fit.method = method_.name;
    fit.reason = method_.reason;
    fit.free_parameters = terms_.free_parameters();
    fit.log_likelihood = graphs::mean_score(margins_.margins, model_.tables) - summary_.log_z.value;
    auto unused = margins_.margins;
    fit.objective =
        (terms_.add_penalty(model_.tables, margins_.ridge, unused) - fit.log_likelihood) *
        problem_->total_weight();
    return {
        .model = std::move(model_), .margins = std::move(margins_.margins), .summary = summary_};
  }

 private:
  /// Names the first margin that has no rows, if there is one.
  [[nodiscard]] std::optional<std::string> empty_margins() const {
    const auto count = std::ranges::count(margins_.margins, 0.0);
    for (const auto& factor : terms_.graph().factors()) {
      const auto cells = factor.in(margins_.margins);
      const auto empty = std::ranges::find(cells, 0.0);
      if (empty == cells.end()) continue;
      return fmt::format(
          "The MLE does not exist: no row has ({}){}.",
          problem_->variables.spell(factor, empty - cells.begin()),
          count > 1 ? fmt::format(", and {} more cells of the margins are empty", count - 1) : "");
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> vanishing_cell() {
    const auto cell = find_vanishing_cell(
        terms_.graph(), problem_->x.index_select(0, (problem_->weights > 0).nonzero().flatten()));
    if (cell && cell->levels.empty())
      summary_.notices.emplace_back(
          "mle_unchecked",
          "No margin is empty, but the model is too large to check further that its MLE exists. If "
          "it does not, some weights are too large; `prior.variance` prevents that.");
    if (!cell || cell->levels.empty()) return std::nullopt;
    std::vector<std::string> parts;
    for (std::size_t v = 0; v < std::min(cell->levels.size(), kMostSpelled); ++v)
      parts.push_back(problem_->variables.spell(terms_.graph().factors()[v],
                                                static_cast<std::size_t>(cell->levels[v])));
    if (cell->levels.size() > kMostSpelled) parts.emplace_back("…");
    return fmt::format(
        "The MLE does not exist{}: the empty cells lie so that the likelihood keeps rising as "
        "some, such as ({}), go to probability zero.",
        cell->is_certain ? "" : ", as far as a sample of the cells shows", fmt::join(parts, ", "));
  }

  void choose_prior() {
    const auto& options = *problem_->options;
    if (problem_->estimator == graphs::Estimator::mean)
      throw bad_input("a random field has no posterior mean in closed form. Use `estimate = map`.");
    bool has_prior = problem_->estimator == graphs::Estimator::map;
    if (has_prior && method_.name == "ipf")
      throw bad_input("ipf takes no prior. Use `method = exact`.");

    const auto margin = has_prior ? std::nullopt : empty_margins();
    if (const auto empty = has_prior || margin ? margin : vanishing_cell()) {
      // Chains cannot follow weights to infinity.
      has_prior = method_.name == "sml" && !options.estimate;
      std::string remedy =
          "Such rows get probability zero, as in the MLE's limit; `prior.variance` keeps them "
          "possible.";
      if (!margin)
        remedy = "The fitted table is near that limit; `prior.variance` gives finite weights.";
      if (method_.name == "sml")
        remedy = "Their weights fall for as long as the fit runs; `prior.variance` stops that.";
      if (has_prior)
        remedy = fmt::format("So this is the MAP, with `prior.variance = {}`.",
                             defaults::kPriorVariance);
      summary_.notices.emplace_back("no_mle", *empty + " " + remedy);
    }
    if (!has_prior) return;
    problem_->fit.estimate = "map";
    margins_.ridge =
        1 / (options.prior.variance.value_or(defaults::kPriorVariance) * problem_->total_weight());
  }

  /// A stochastic fit ends at its last step, whether or not it has arrived.
  void check_margins() {
    const bool is_exact = model_.pool.empty();
    auto errors = is_exact ? model_.marginals() : graphs::shares_of(model_.graph, model_.pool);
    terms_.add_penalty(model_.tables, margins_.ridge, errors);
    std::ranges::transform(errors, margins_.margins, errors.begin(),
                           [](double a, double b) { return std::abs(a - b); });
    const double gap = std::ranges::max(errors);
    if (gap < (is_exact ? 0.02 : 0.08)) {  // Five standard errors of the pool.
      if (summary_.stop_reason == StopReason::step_limit)
        summary_.stop_reason = StopReason::converged;
      return;
    }
    summary_.notices.emplace_back(
        "margins_differ",
        fmt::format("A margin's probability is still {:.2g} from the data's.", gap));
  }

  graphs::Tables fit_exactly() {
    graphs::JunctionTree tree(terms_.graph(), plan_);
    auto exact = margins_;
    exact.tree = &tree;
    exact.most_steps = problem_->options->steps.value_or(defaults::kExactSteps);
    exact.go_on = [&](std::int64_t step, double likelihood) {
      return problem_->reporter.should_continue(
          {.stage = "fitting", .done = step, .objective = -likelihood * problem_->total_weight()});
    };
    auto result =
        method_.name == "ipf" ? graphs::fit_proportionally(exact) : graphs::fit_by_lbfgs(exact);
    summary_.steps = summary_.best_step = result.steps;
    summary_.stop_reason = result.stop_reason;
    if (result.gap > graphs::kCloseMargins)
      summary_.notices.emplace_back(
          "margins_differ", fmt::format("The margins still differ by up to {:.3g}% of their size.",
                                        100 * result.gap));
    return std::move(result.tables);
  }

  graphs::Tables fit_stochastically() {
    const auto sampler = make_gibbs(1);
    const auto rows = problem_->resample(kChains, *generator_).to(at::kInt);
    FieldContrast objective(margins_, *sampler, rows);
    const Schedule schedule(problem_->options->steps.value_or(defaults::kStochasticSteps),
                            /*patience=*/0);
    Trainer(objective,
            {.learning_rate = field_learning_rate(terms_.graph()),
             .schedule = schedule,
             .keeps_last = true,
             .stage = "fitting",
             .reports_metric = false},
            *generator_)
        .run(summary_, {&problem_->reporter});

    const auto sweep = graphs::Sweep::gibbs(terms_.graph());
    summary_.chains = run_chains(*make_gibbs(kDiagnosticSweeps),
                                 FieldTarget(terms_.graph(), sweep, objective.tables()),
                                 rows.slice(0, 0, kDiagnosticChains), *generator_)
                          .chains;
    return objective.tables();
  }

  FitProblem* problem_;
  Generator* generator_;
  graphs::LogLinear terms_;
  graphs::Elimination plan_;
  FieldMethod method_;
  graphs::MarginProblem margins_;
  graphs::GraphicalModel model_;
  Summary summary_;
};

}  // namespace

Fitted fit_field(FitProblem& problem, Generator& generator) {
  return FieldFit(problem, generator).run();
}

}  // namespace ergon
