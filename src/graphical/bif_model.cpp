#include "core/text/names.hpp"
#include "core/utf8.hpp"
#include "ergon/fit.hpp"
#include "graphical/graph_model.hpp"
#include "graphical/notation/bif.hpp"

namespace ergon {

Model from_bif(std::string_view text, std::string_view name) {
  const auto network = notation::parse_bif(text, name);
  graphs::Variables variables{.names = notation::names_of(network), .levels = {}};
  for (const auto& node : network) variables.levels.push_back(node.levels);
  for (const auto& names : variables.levels) {
    for (const auto& level : names) require_utf8("the level", level);
  }

  Fit fit{.family = "network", .estimate = "given", .method = "BIF"};
  std::vector<graphs::Scope> families;
  graphs::Tables tables;
  for (const auto i : notation::parents_first(network)) {
    const auto& node = network[i];
    require_utf8("the variable", node.name);
    if (node.probabilities.empty())
      throw bad_input("{} has no probabilities for {}. Fit them to data, with `graph`.", name,
                      in_quotes(node.name));
    families.emplace_back(require_columns(variables.names, node.parents, name)).push_back(i);
    for (const double probability : node.probabilities) tables.push_back(std::log(probability));
    fit.free_parameters +=
        std::ssize(node.probabilities) / std::ssize(node.levels) * (std::ssize(node.levels) - 1);
  }
  const graphs::FactorGraph graph(variables.sizes(), families);
  tables.insert(tables.begin(), graph.unary_cells(), 0);
  const graphs::GraphicalModel given{.graph = graph, .tables = tables, .directed = true};

  const auto model = std::make_shared<GraphModel>(fit.family, variables, given, given.marginals());
  model->summary.fit = fit;
  model->summary.log_z = {.method = "construction", .trusted = true, .doubt = {}};
  auto generator = seeded_generator(0);
  model->calibrate(model->sample(GraphModel::kReferenceRows, generator), generator);
  return Model(model);
}

std::string to_bif(const Model& model) {
  const auto* parts = dynamic_cast<const GraphModel*>(&model.stored());
  if (parts == nullptr || !parts->graphical.directed || !parts->graphical.regressions.empty())
    throw bad_input("BIF holds only networks whose nodes are all categorical.");
  notation::Network network(parts->columns.size());
  for (const auto& factor : parts->graphical.graph.added()) {
    const auto child = factor.scope.back();
    auto& node = network[child] = {.name = parts->columns[child], .levels = parts->levels[child]};
    for (const auto parent : std::span(factor.scope).first(factor.scope.size() - 1))
      node.parents.push_back(parts->columns[parent]);
    for (const double value : factor.in(parts->graphical.tables))
      node.probabilities.push_back(std::exp(value));
  }
  return notation::to_bif(std::move(network));
}

}  // namespace ergon
