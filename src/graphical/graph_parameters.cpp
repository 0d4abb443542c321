#include "graphical/graph_model.hpp"

#include <numeric>

#include "graphical/exact/log_linear.hpp"

namespace ergon {
namespace {

using nlohmann::json;

json names_of(const std::vector<std::string>& columns, std::span<const std::size_t> variables) {
  auto names = json::array();
  for (const auto v : variables) names.push_back(columns[v]);
  return names;
}

json levels_at(const GraphModel& model, const graphs::Factor& factor, std::size_t index) {
  graphs::Scope state(model.columns.size());
  factor.assign(index, state.data());
  auto levels = json::object();
  for (const auto v : factor.scope) levels[model.columns[v]] = model.levels[v][state[v]];
  return levels;
}

json categorical_node(const GraphModel& model, const graphs::Factor& factor) {
  const auto child = factor.scope.back();
  const auto& levels = model.levels[child];
  json node = {
      {"parents", names_of(model.columns, std::span(factor.scope).first(factor.scope.size() - 1))}};
  for (std::size_t first = 0; first < factor.size; first += levels.size()) {
    json row = {{"given", levels_at(model, factor, first)}};
    row["given"].erase(model.columns[child]);
    for (std::size_t k = 0; k < levels.size(); ++k)
      row["probabilities"][levels[k]] = std::exp(factor.in(model.graphical.tables)[first + k]);
    node["table"].push_back(row);
  }
  return node;
}

json continuous_node(const GraphModel& model, const graphs::Regression& regression) {
  auto parents = regression.given.scope;
  parents.insert(parents.end(), regression.parents.begin(), regression.parents.end());
  json node = {{"parents", names_of(model.columns, parents)}};
  for (std::size_t i = 0; i < regression.given.size; ++i) {
    const auto line = regression.line(i);
    json row = {{"given", levels_at(model, regression.given, i)},
                {"intercept", line[0]},
                {"coefficients", json::object()},
                {"deviation", line.back()}};
    for (std::size_t j = 0; j < regression.parents.size(); ++j)
      row["coefficients"][model.columns[regression.parents[j]]] = line[1 + j];
    node["table"].push_back(row);
  }
  return node;
}

/// Each column is its regression on the earlier ones plus noise: x = mean + root · noise.
json moments_of(const GraphModel& model) {
  const auto count = std::ssize(model.columns);
  std::vector<double> mean(count);
  const auto root = at::zeros({count, count}, at::kDouble);
  for (const auto& node : model.graphical.regressions) {
    const auto line = node.line(0);
    const auto child = static_cast<std::int64_t>(node.child);
    mean[child] = node.mean(mean.data());
    const auto slopes = at::tensor(at::ArrayRef(&line[1], node.parents.size()));
    root[child] = root.slice(0, 0, slopes.size(0)).t().mv(slopes);
    root[child][child] = line.back();
  }
  const auto covariance = root.mm(root.t());
  if (model.family == "normal")
    return {{"mean", mean}, {"variance", to_vector(covariance.diagonal())}};
  json moments = {{"mean", mean}};
  for (const auto& row : covariance.unbind()) moments["covariance"].push_back(to_vector(row));
  return moments;
}

/// A field's tables as effects, which sum to zero along every axis. A term whose weights are
/// infinite has NaN, and so do its subsets.
graphs::Tables effects_of(const graphs::GraphicalModel& field) {
  std::vector<graphs::Scope> scopes;
  for (const auto& factor : field.graph.added()) scopes.push_back(factor.scope);
  const graphs::LogLinear terms(field.graph.levels(), scopes);
  TORCH_CHECK(terms.graph().cells() == field.tables.size(),
              "the field's terms are not hierarchical");
  auto effects = field.tables;
  std::ranges::replace_if(effects, [](double value) { return std::isinf(value); }, NAN);
  terms.to_effects(effects);
  return effects;
}

/// The root mean square of a term's effects.
double strength_of(std::span<const double> effects) {
  return std::sqrt(std::inner_product(effects.begin(), effects.end(), effects.begin(), 0.0) /
                   static_cast<double>(effects.size()));
}

}  // namespace

json readable_parameters(const GraphModel& model) {
  if (model.family == "normal" || model.family == "gaussian") return moments_of(model);
  const auto& graphical = model.graphical;
  auto size = graphical.tables.size();
  for (const auto& node : graphical.regressions) size += node.coefficients.size();
  if (size > kMostReadable) return nullptr;
  if (!graphical.directed) return {{"terms", terms_of(model.columns, graphical)}};

  json nodes;
  for (const auto& factor : graphical.graph.added())
    nodes[model.columns[factor.scope.back()]] = categorical_node(model, factor);
  for (const auto& node : graphical.regressions)
    nodes[model.columns[node.child]] = continuous_node(model, node);
  if (model.family == "network") return {{"nodes", nodes}};
  for (auto& node : nodes) node = json(node["table"][0]["probabilities"]);
  return {{"probabilities", nodes}};
}

Dependencies dependencies_of(const std::vector<std::string>& names,
                             const graphs::GraphicalModel& model) {
  std::map<std::pair<std::size_t, std::size_t>, double> strengths;
  const auto effects = model.directed ? graphs::Tables() : effects_of(model);
  for (const auto& factor : model.graph.added()) {
    const auto& scope = factor.scope;
    const double strength = model.directed ? 0 : strength_of(factor.in(effects));
    for (auto j = model.directed ? scope.size() - 1 : 1; j < scope.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        auto& kept = strengths[{scope[i], scope[j]}];
        kept = std::isnan(strength) ? INFINITY : std::max(kept, strength);
      }
    }
  }
  for (const auto& node : model.regressions) {
    for (const auto& parents : {node.parents, node.given.scope}) {
      for (const auto parent : parents) strengths[{parent, node.child}] = 0;
    }
  }
  std::vector<Dependencies::Edge> edges;
  edges.reserve(strengths.size());
  for (const auto& [ends, strength] : strengths)
    edges.push_back({.from = static_cast<std::int64_t>(ends.first),
                     .to = static_cast<std::int64_t>(ends.second),
                     .strength = strength});
  std::ranges::stable_sort(edges, std::greater(), &Dependencies::Edge::strength);
  return {.names = names, .edges = edges, .directed = model.directed};
}

Dependencies GraphModel::dependencies() const {
  return family == "gaussian" ? Dependencies() : dependencies_of(columns, graphical);
}

std::vector<Margin> GraphModel::margins() const {
  const auto marginals = graphical.marginals();
  std::vector<Margin> all;
  for (const auto& factor : graphical.graph.factors()) {
    const bool repeats_a_column =
        factor.scope.size() == 1 && factor.offset >= graphical.graph.unary_cells();
    if (repeats_a_column || levels[factor.scope[0]].empty()) continue;
    const auto data = factor.in(data_margins);
    const auto fitted = factor.in(marginals);
    all.push_back({.columns = factor.scope,
                   .data = {data.begin(), data.end()},
                   .model = {fitted.begin(), fitted.end()}});
  }
  return all;
}

json terms_of(const std::vector<std::string>& columns, const graphs::GraphicalModel& field) {
  const auto effects = effects_of(field);
  json terms;
  for (const auto& factor : field.graph.factors()) {
    const auto own = factor.in(effects);
    terms.push_back({{"columns", names_of(columns, factor.scope)},
                     {"strength", strength_of(own)},
                     {"effects", std::vector(own.begin(), own.end())}});
  }
  return terms;
}

}  // namespace ergon
