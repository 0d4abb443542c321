#include "graphical/exact/closed_forms.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include <algorithm>
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "graphical/exact/normal_estimates.hpp"

namespace ergon::graphs {
namespace {

/// Names the first few `combinations` of a node's categorical parents.
std::string list_combinations(const Variables& variables, const Factor& parents,
                              const Scope& combinations) {
  constexpr std::size_t kMost = 8;
  std::vector<std::string> shown;
  for (std::size_t i = 0; i < std::min(kMost, combinations.size()); ++i)
    shown.push_back(fmt::format("({})", variables.spell(parents, combinations[i])));
  if (combinations.size() > kMost)
    shown.push_back(fmt::format("and {} more", combinations.size() - kMost));
  return fmt::format("{}", fmt::join(shown, ", "));
}

Error no_rows(const Variables& variables, std::size_t variable) {
  return bad_input("no row has a value for {} and each of its parents. Fill in or add rows.",
                   in_quotes(variables.names[variable]));
}

/// What the prior adds to each level's count.
std::vector<double> pseudo_counts(const Variables& variables, std::size_t variable,
                                  Estimator estimator, const Prior& prior) {
  const auto levels = variables.levels[variable].size();
  std::vector<double> added(levels, estimator == Estimator::mle ? 0 : 1);
  if (prior.dirichlet.empty()) return added;
  if (prior.dirichlet.size() != 1 && prior.dirichlet.size() != levels) {
    throw bad_input("the Dirichlet prior has {} values, but {} has {} levels. Give 1 or {}.",
                    prior.dirichlet.size(), in_quotes(variables.names[variable]), levels, levels);
  }
  for (std::size_t k = 0; k < levels; ++k)
    added[k] = prior.dirichlet[k % prior.dirichlet.size()] - (estimator == Estimator::map ? 1 : 0);
  return added;
}

void estimate_table(const Variables& variables, const Factor& factor, Estimator estimator,
                    const Prior& prior, DirectedFit& fit) {
  const auto child = factor.scope.back();
  const auto added = pseudo_counts(variables, child, estimator, prior);
  const auto levels = added.size();
  const auto counts = factor.in(fit.counts);
  const auto table = factor.in(fit.model.tables);
  const double rows = std::reduce(counts.begin(), counts.end());
  if (rows == 0) throw no_rows(variables, child);

  Scope unseen;
  for (std::size_t first = 0; first < factor.size; first += levels) {
    const double seen = std::reduce(&counts[first], &counts[first] + levels);
    const double total = seen + std::reduce(added.begin(), added.end());
    if (seen == 0) unseen.push_back(first / levels);
    for (auto i = first; i < first + levels; ++i) {
      const double mass = counts[i] + added[i - first];
      if (mass < 0) {
        throw bad_input(
            "the posterior has no mode: ({}) has a count of {} and a Dirichlet value of {}, which "
            "sum to less than 1. Raise `prior.dirichlet` to 1, or use `estimate = mean`.",
            variables.spell(factor, i), counts[i], added[i - first] + 1);
      }
      table[i] = total > 0 ? std::log(mass / total) : -std::log(levels);
      if (counts[i] > 0) fit.log_likelihood += counts[i] / rows * table[i];
    }
  }
  fit.free_parameters += static_cast<std::int64_t>(factor.size - factor.size / levels);
  if (unseen.empty()) return;
  const auto parents =
      make_factor(variables.sizes(), {factor.scope.begin(), factor.scope.end() - 1});
  fit.notices.emplace_back(
      "unseen_parents",
      fmt::format("These parent configurations of {} never occur, so {}: {}.",
                  in_quotes(variables.names[child]),
                  estimator == Estimator::mle ? "they have no MLE and are made uniform"
                                              : "the prior sets them",
                  list_combinations(variables, parents, unseen)));
}

/// A regression's statistics: for each combination of its categorical parents, the moments of its
/// continuous parents and then of itself.
struct RegressionData {
  Regression regression;
  Scope columns;
  std::vector<Moments> moments = {};

  void add(const double* row, double weight, std::vector<double>& scratch) {
    const auto is_missing = [row](std::size_t v) { return std::isnan(row[v]); };
    if (std::ranges::any_of(columns, is_missing) ||
        std::ranges::any_of(regression.given.scope, is_missing))
      return;
    scratch.clear();
    for (const auto v : columns) scratch.push_back(row[v]);
    moments[regression.given.cell(row)].add(scratch, weight);
  }
};

RegressionData start_regression(const Variables& variables, const Node& node) {
  Scope continuous;
  Scope categorical;
  for (const auto parent : node.parents)
    (variables.is_continuous(parent) ? continuous : categorical).push_back(parent);
  const auto size = continuous.size() + 1;
  const auto sizes = variables.sizes();
  if (count_cells(sizes, categorical) * static_cast<double>((size + 3) * (size + 3)) >
      kMostTableCells) {
    throw bad_input("{} has too many parent configurations to fit. Give it fewer parents.",
                    in_quotes(variables.names[node.variable]));
  }
  RegressionData data{.regression = {.child = node.variable,
                                     .parents = continuous,
                                     .given = make_factor(sizes, categorical)},
                      .columns = continuous};
  data.columns.push_back(node.variable);
  data.moments.assign(data.regression.given.size, Moments(size));
  return data;
}

void estimate_regression(const Variables& variables, RegressionData data, Estimator estimator,
                         const Prior& prior, DirectedFit& fit) {
  auto& regression = data.regression;
  Moments pooled(data.columns.size());
  for (const auto& moments : data.moments) pooled.merge(moments);
  if (pooled.weight == 0) throw no_rows(variables, regression.child);

  const NormalEstimates estimates(variables, data.columns, pooled, estimator, prior);
  const auto overall = estimates.last_line(pooled);
  if (!overall) throw estimates.singular(pooled);
  Scope unseen;
  Scope degenerate;
  for (std::size_t i = 0; i < data.moments.size(); ++i) {
    const auto& moments = data.moments[i];
    // The mean and the deviation of so few rows would give them away.
    const bool is_small = moments.weight < kFewestRowsInMean && moments.weight < pooled.weight;
    const auto own = is_small ? std::nullopt : estimates.last_line(moments);
    if (!own) (moments.weight > 0 ? degenerate : unseen).push_back(i);
    const auto& line = own ? *own : *overall;
    regression.coefficients.insert(regression.coefficients.end(), line.begin(), line.end());
    if (moments.weight > 0)
      fit.log_likelihood += moments.weight / pooled.weight * mean_log_density(moments, line);
  }
  const auto note = [&](const Scope& combinations, std::string_view fault) {
    if (combinations.empty()) return;
    fit.notices.emplace_back(
        "rare_parents",
        fmt::format("These parent configurations of {} {}, so they take its fit to all rows: {}.",
                    in_quotes(variables.names[regression.child]), fault,
                    list_combinations(variables, regression.given, combinations)));
  };
  note(unseen, "never occur");
  note(degenerate, "have under five rows, or too few different ones for an MLE");
  fit.free_parameters += std::ssize(regression.coefficients);
  fit.model.regressions.push_back(std::move(regression));
}

DirectedFit start_fit(const Variables& variables, const std::vector<Scope>& families) {
  const FactorGraph graph(variables.sizes(), families);
  return {.model = {.graph = graph, .tables = Tables(graph.cells()), .directed = true},
          .counts = Tables(graph.cells())};
}

}  // namespace

DirectedFit fit_network(const Variables& variables, const std::vector<Node>& nodes,
                        const Rows& rows, Estimator estimator, const Prior& prior) {
  std::vector<Scope> families;
  std::vector<RegressionData> regressions;
  for (const auto& node : nodes) {
    if (variables.is_continuous(node.variable)) {
      regressions.push_back(start_regression(variables, node));
      continue;
    }
    for (const auto parent : node.parents) {
      if (!variables.is_continuous(parent)) continue;
      throw bad_input(
          "the categorical column {} has the continuous parent {}. Turn the arc round, or pass "
          "`categorical` or `continuous`.",
          in_quotes(variables.names[node.variable]), in_quotes(variables.names[parent]));
    }
    families.emplace_back(node.parents).push_back(node.variable);
  }

  auto fit = start_fit(variables, families);
  std::vector<double> scratch;
  for (std::size_t i = 0; i < rows.count(); ++i) {
    const double weight = rows.weight(i);
    const Rows row{.values = {rows[i], rows.width}, .width = rows.width, .weights = {&weight, 1}};
    count_rows(fit.model.graph, row, fit.counts);
    for (auto& data : regressions) data.add(rows[i], weight, scratch);
  }
  for (const auto& factor : fit.model.graph.added())
    estimate_table(variables, factor, estimator, prior, fit);
  for (auto& data : regressions)
    estimate_regression(variables, std::move(data), estimator, prior, fit);
  return fit;
}

DirectedFit fit_gaussian(const Variables& variables, const Rows& rows, Estimator estimator,
                         const Prior& prior) {
  Scope columns(rows.width);
  std::iota(columns.begin(), columns.end(), 0);
  auto data = start_regression(
      variables, {.variable = columns.back(), .parents = {columns.begin(), columns.end() - 1}});
  std::vector<double> scratch;
  for (std::size_t i = 0; i < rows.count(); ++i) data.add(rows[i], rows.weight(i), scratch);
  const auto& moments = data.moments[0];
  if (moments.weight == 0) throw bad_input("no row has every column. Fill in or add rows.");

  auto fit = start_fit(variables, {});
  Scope earlier;
  for (auto& line : NormalEstimates(variables, columns, moments, estimator, prior).all_lines()) {
    fit.log_likelihood += mean_log_density(moments, line);
    fit.free_parameters += std::ssize(line);
    fit.model.regressions.push_back({.child = earlier.size(),
                                     .parents = earlier,
                                     .given = {},
                                     .coefficients = std::move(line)});
    earlier.push_back(earlier.size());
  }
  return fit;
}

}  // namespace ergon::graphs
