#include "ergon/fit.hpp"

#include <numeric>

#include "core/catalogue.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "graphical/fit_problem.hpp"
#include "graphical/graph_model.hpp"
#include "graphical/notation/model_string.hpp"

namespace ergon {
namespace {

Fitted from_closed_form(FitProblem& problem, graphs::DirectedFit directed) {
  Summary summary;
  summary.log_z = {.method = "construction", .trusted = true, .doubt = {}};
  summary.notices = std::move(directed.notices);
  auto& fit = problem.fit;
  fit.method = "closed form";
  fit.log_likelihood = directed.log_likelihood;
  fit.free_parameters = directed.free_parameters;
  graphs::normalise_factors(directed.model.graph, directed.counts);
  return {.model = std::move(directed.model),
          .margins = std::move(directed.counts),
          .summary = summary};
}

Fitted fit_nodes(FitProblem& problem, const std::vector<graphs::Node>& nodes) {
  Notices notices;
  problem.keep_rows(problem.x.isnan().all(1).logical_not(), notices, "no values");
  const auto rows = problem.rows();
  auto fitted =
      from_closed_form(problem, graphs::fit_network(problem.variables, nodes, rows,
                                                    problem.estimator, problem.options->prior));
  fitted.summary.notices.insert(fitted.summary.notices.begin(), notices.begin(), notices.end());
  if (const auto missing =
          std::ranges::count_if(rows.values, [](double v) { return std::isnan(v); });
      missing > 0) {
    fitted.summary.notices.emplace_back(
        "missing_cells",
        fmt::format("{} cells are missing. Each column is fitted to the rows that have it and any "
                    "parents of it.",
                    missing));
  }
  return fitted;
}

Fitted fit_separately(FitProblem& problem, Generator& /*generator*/) {
  std::vector<graphs::Node> nodes(problem.variables.names.size());
  for (std::size_t v = 0; v < nodes.size(); ++v) nodes[v].variable = v;
  return fit_nodes(problem, nodes);
}

Fitted fit_jointly(FitProblem& problem, Generator& /*generator*/) {
  Notices notices;
  problem.keep_whole_rows(notices);
  auto fitted =
      from_closed_form(problem, graphs::fit_gaussian(problem.variables, problem.rows(),
                                                     problem.estimator, problem.options->prior));
  fitted.summary.notices = notices;
  return fitted;
}

Fitted fit_graph(FitProblem& problem, Generator& /*generator*/) {
  const auto& columns = problem.variables.names;
  const auto network = notation::parse_model_string(problem.options->graph);
  const auto places = require_columns(columns, notation::names_of(network), "the table");
  if (places.size() < columns.size())
    throw bad_input("the graph has {} nodes for {} columns. Give each column a node.",
                    places.size(), columns.size());
  std::vector<graphs::Node> nodes;
  for (const auto i : notation::parents_first(network))
    nodes.push_back({.variable = places[i],
                     .parents = require_columns(columns, network[i].parents, "the table")});
  return fit_nodes(problem, nodes);
}

/// Against the saturated model, which gives each cell of the full table its share of the rows.
void add_deviance(const FitProblem& problem, Fit& fit) {
  const auto& variables = problem.variables;
  graphs::Scope all(variables.names.size());
  std::iota(all.begin(), all.end(), 0);
  if (std::ranges::any_of(variables.levels, &std::vector<std::string>::empty) ||
      graphs::count_cells(variables.sizes(), all) > kMostTableCells ||
      problem.x.isnan().any().item<bool>())
    return;
  const auto counts = graphs::full_table(variables, problem.rows());
  double saturated = 0;
  for (const double count : counts) saturated += count > 0 ? count * std::log(count / fit.rows) : 0;
  fit.g2 = std::max(0.0, 2 * (saturated - fit.rows * fit.log_likelihood));
  fit.df = std::ssize(counts) - 1 - fit.free_parameters;
}

/// With missing cells the nodes were fitted to different rows, and their likelihoods do not add up.
double marginal_likelihood(const FitProblem& problem, GraphModel& model, Generator& generator) {
  const bool is_sampled = problem.x.size(0) > GraphModel::kReferenceRows;
  const auto energies = model.marginal_energy(
      is_sampled ? problem.resample(GraphModel::kReferenceRows, generator) : problem.x);
  const auto weights = (is_sampled ? at::ones_like(energies) : problem.weights);
  const auto possible = weights * energies.isfinite();
  if (is_sampled)
    model.summary.notices.emplace_back(
        "estimated_likelihood",
        fmt::format("The likelihood is an estimate from {} rows.", energies.size(0)));
  if (scalar((weights - possible).sum()) > 0)
    model.summary.notices.emplace_back(
        "rows_ruled_out",
        "The likelihood leaves out incomplete rows that the estimate rules out. A prior would keep "
        "them.");
  return -scalar((possible * energies).nansum() / possible.sum());
}

/// A Gaussian's own rows lie closer to it than new ones do, the more so the fewer they are. This
/// moves each out to the distance that it has from a fit to the other `count` − 1.
Tensor as_new_rows(const Tensor& rows, const GraphModel& model, double count) {
  std::vector<double> centre(rows.size(1));
  for (const auto& node : model.graphical.regressions)
    centre[node.child] = node.mean(centre.data());
  const auto mean = at::tensor(centre).unsqueeze(0);
  const auto distances = 2 * (model.marginal_energy(rows) - model.marginal_energy(mean));
  const auto room = (count - 1 - distances).clamp_min(0.01 * count);
  return mean + (rows - mean) * (count / room).sqrt().unsqueeze(1);
}

template <Fitted (*fit_parts)(FitProblem&, Generator&)>
std::shared_ptr<RowModel> as_graph(FitProblem& problem, Generator& generator) {
  auto [graph, margins, summary] = fit_parts(problem, generator);
  problem.fit.rows = problem.total_weight();
  add_deviance(problem, problem.fit);
  const auto model = std::make_shared<GraphModel>(problem.fit.family, problem.variables,
                                                  std::move(graph), std::move(margins));
  model->summary = summary;
  const auto count = std::min(std::max(problem.fit.rows, static_cast<double>(problem.x.size(0))),
                              double{GraphModel::kReferenceRows});
  const auto rows = problem.resample(std::llround(count), generator);
  model->calibrate(
      problem.fit.family == "gaussian" ? as_new_rows(rows, *model, problem.fit.rows) : rows,
      generator);
  if (problem.x.isnan().any().item<bool>())
    problem.fit.log_likelihood = marginal_likelihood(problem, *model, generator);
  return model;
}

struct Family {
  std::string_view name;
  std::shared_ptr<RowModel> (*fit)(FitProblem&, Generator&) = nullptr;
  bool takes_continuous = false;
  bool takes_categorical = false;
};

constexpr std::array kFamilies{
    Family{.name = "normal", .fit = as_graph<fit_separately>, .takes_continuous = true},
    Family{.name = "gaussian", .fit = as_graph<fit_jointly>, .takes_continuous = true},
    Family{.name = "categorical", .fit = as_graph<fit_separately>, .takes_categorical = true},
    Family{.name = "network",
           .fit = as_graph<fit_graph>,
           .takes_continuous = true,
           .takes_categorical = true},
    Family{.name = "mrf", .fit = as_graph<fit_field>, .takes_categorical = true},
    Family{.name = "crf", .fit = fit_crf, .takes_continuous = true, .takes_categorical = true},
};

void check_suits(const Family& family, const FitProblem& problem) {
  const auto& variables = problem.variables;
  for (std::size_t v = 0; v < variables.names.size(); ++v) {
    if (variables.is_continuous(v) ? family.takes_continuous : family.takes_categorical) continue;
    throw bad_input("the column {} is {}, and the family {} cannot model that.",
                    in_quotes(variables.names[v]),
                    variables.is_continuous(v) ? "continuous" : "categorical", family.name);
  }
  const auto& options = *problem.options;
  const auto& prior = options.prior;
  const bool is_crf = family.name == "crf";
  const bool is_field = family.name == "mrf" || is_crf;
  const auto refuse_if = [&](bool is_unused, std::string_view option) {
    if (is_unused)
      throw bad_input("the family {} takes no {}. Leave that unset.", family.name, option);
  };
  refuse_if(!is_crf && (!options.labels.empty() || options.penalty), "labels or penalty");
  refuse_if(is_crf && (options.estimate || problem.estimator != graphs::Estimator::mle),
            "estimate or prior, but a penalty");
  refuse_if(family.name != "network" && !options.graph.empty(), "graph");
  refuse_if(!is_field && (options.cliques || options.method || options.steps || prior.variance),
            "cliques, method, steps or prior variance");
  refuse_if((is_field || !family.takes_categorical) && !prior.dirichlet.empty(), "Dirichlet prior");
  refuse_if(!family.takes_continuous &&
                (!prior.mean.empty() || !prior.scale.empty() || prior.count || prior.shape),
            "prior on a mean or a variance");
  refuse_if(family.name == "gaussian" ? prior.shape.has_value() : prior.df.has_value(),
            family.name == "gaussian" ? "prior shape" : "prior df");
}

nlohmann::json settings_of(const FitOptions& options) {
  auto settings = nlohmann::json::object();
  const auto add = [&](const char* name, const auto& value) {
    if (value) settings[name] = *value;
  };
  const auto& prior = options.prior;
  for (const auto& [name, values] :
       {std::pair("dirichlet", prior.dirichlet), std::pair("prior_mean", prior.mean),
        std::pair("prior_scale", prior.scale)}) {
    if (!values.empty()) settings[name] = values;
  }
  add("prior_count", prior.count);
  add("prior_shape", prior.shape);
  add("prior_df", prior.df);
  add("prior_variance", prior.variance);
  add("cliques", options.cliques);
  add("steps", options.steps);
  if (!options.graph.empty()) settings["graph"] = options.graph;
  if (options.penalty) settings.update({{"c1", options.penalty->c1}, {"c2", options.penalty->c2}});
  settings["seed"] = options.seed;
  return settings;
}

}  // namespace

TrainResult fit(const Tensor& rows, const FitOptions& options) { return fit(rows, {}, options); }

TrainResult fit(const Tensor& rows, const Tensor& weights, const FitOptions& options) {
  const AutogradScope autograd;
  const auto family = find_in(kFamilies, options.family, "family");
  FitProblem problem(rows, weights, options);
  check_suits(family, problem);
  auto generator = seeded_generator(options.seed);
  const auto model = family.fit(problem, generator);
  if (!std::isfinite(problem.fit.log_likelihood))
    throw run_failed(
        "the fitted model's likelihood is not finite. Scale the columns down, or use a prior.");

  auto& summary = model->summary;
  problem.fit.rows = problem.total_weight();
  summary.fit = problem.fit;
  summary.training_rows = problem.x.size(0);
  model->settings = settings_of(options);
  model->remember_forms(options.forms);
  problem.reporter.report_notices(summary.notices);
  return {.model = Model(model), .summary = summary};
}

}  // namespace ergon
