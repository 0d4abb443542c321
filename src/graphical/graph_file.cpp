#include "core/limits.hpp"
#include "graphical/graph_model.hpp"

// How a graphical model goes into an archive, and comes back.
namespace ergon {
namespace {

using nlohmann::json;

graphs::Regression rebuild_regression(const json& entry, const graphs::Variables& variables,
                                      std::span<const double>& coefficients) {
  const auto sizes = variables.sizes();
  const auto given = entry.at("given").get<graphs::Scope>();
  TORCH_CHECK(graphs::count_cells(sizes, given) <= kMostTableCells);
  graphs::Regression regression{.child = entry.at("child"),
                                .parents = entry.at("parents"),
                                .given = graphs::make_factor(sizes, given)};
  TORCH_CHECK(variables.levels.at(regression.child).empty());
  for (const auto parent : regression.parents) TORCH_CHECK(variables.levels.at(parent).empty());
  for (const auto parent : given) TORCH_CHECK(!variables.is_continuous(parent));

  const auto count = regression.given.size * (regression.parents.size() + 2);
  TORCH_CHECK(count <= coefficients.size());
  regression.coefficients.assign(coefficients.data(), coefficients.data() + count);
  coefficients = coefficients.subspan(count);
  return regression;
}

}  // namespace

json GraphModel::own_description() const {
  json architecture = {{"family", family},
                       {"directed", graphical.directed},
                       {"factors", json::array()},
                       {"regressions", json::array()}};
  for (const auto& factor : graphical.graph.added())
    architecture["factors"].push_back(factor.scope);
  for (const auto& node : graphical.regressions)
    architecture["regressions"].push_back(
        {{"child", node.child}, {"parents", node.parents}, {"given", node.given.scope}});
  json description = {{"kind", "graph"}, {"architecture", architecture}};
  if (auto parameters = readable_parameters(*this); !parameters.is_null())
    description["parameters"] = std::move(parameters);
  return description;
}

NamedTensors GraphModel::own_tensors() const {
  std::vector<double> coefficients;
  for (const auto& node : graphical.regressions)
    std::ranges::copy(node.coefficients, std::back_inserter(coefficients));
  return {{"tables", at::tensor(graphical.tables)},
          {"coefficients", at::tensor(coefficients)},
          {"margins", at::tensor(data_margins)},
          {"pool", at::tensor(graphical.pool).to(at::kLong).view({-1, std::ssize(columns)})}};
}

std::shared_ptr<GraphModel> GraphModel::rebuild(const Archive& stored) {
  const auto& architecture = stored.description.at("architecture");
  const graphs::Variables variables{.names = stored.description.at("columns"),
                                    .levels = stored.description.at("categories")};
  TORCH_CHECK(!variables.names.empty() && variables.names.size() == variables.levels.size());
  const auto scopes = architecture.at("factors").get<std::vector<graphs::Scope>>();
  for (const auto& scope : scopes) {
    TORCH_CHECK(!scope.empty() && std::set(scope.begin(), scope.end()).size() == scope.size());
    for (const auto variable : scope) TORCH_CHECK(!variables.levels.at(variable).empty());
  }

  graphs::GraphicalModel graphical{.graph = {variables.sizes(), scopes},
                                   .tables = to_vector(stored.tensor("tables")),
                                   .directed = architecture.at("directed")};
  const auto coefficients = to_vector(stored.tensor("coefficients"));
  std::span<const double> unread = coefficients;
  for (const auto& entry : architecture.at("regressions"))
    graphical.regressions.push_back(rebuild_regression(entry, variables, unread));

  const auto checked_rows = [&](const std::string& name) {
    auto rows = stored.tensor(name).to(at::kDouble);
    TORCH_CHECK(rows.dim() == 2 && rows.size(1) == std::ssize(variables.names) &&
                !rows.isnan().any().item<bool>());
    require_cells(rows, variables.names, variables.levels, name);
    return rows;
  };
  for (const double level : to_vector(checked_rows("pool")))
    graphical.pool.push_back(static_cast<std::int32_t>(level));
  auto margins = to_vector(stored.tensor("margins"));
  TORCH_CHECK(graphical.tables.size() == graphical.graph.cells() &&
              margins.size() == graphical.graph.cells());

  auto model = std::make_shared<GraphModel>(architecture.at("family"), variables,
                                            std::move(graphical), std::move(margins));
  model->restore(stored);
  model->references = checked_rows("references");
  return model;
}

}  // namespace ergon
