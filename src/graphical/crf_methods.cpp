// What a table's CRF exports.

#include "core/limits.hpp"
#include "graphical/crf_model.hpp"
#include "graphical/factor_tensors.hpp"
#include "rows/methods.hpp"

namespace ergon {
namespace {

/// Variable elimination on one row's tables. A clique's last variable is the one that it
/// eliminates.
class Elimination {
 public:
  Elimination(const graphs::FactorGraph& graph, graphs::Elimination plan)
      : graph_(&graph), plan_(std::move(plan)), ranks_(graph.levels().size()) {
    for (std::size_t i = 0; i < ranks_.size(); ++i) ranks_[plan_.cliques[i].back()] = i;
  }

  [[nodiscard]] Tensor log_z(const Tensor& tables) const {
    return eliminate(tables, [](const Tensor& total) { return total.logsumexp(-1); });
  }

  /// `[1, variables]`
  [[nodiscard]] Tensor best(const Tensor& tables) const {
    std::vector<Tensor> choices;
    std::ignore = eliminate(tables, [&](const Tensor& total) {
      choices.push_back(total.argmax(-1));
      return total.amax(-1);
    });
    std::vector<Tensor> states(ranks_.size());
    for (auto i = ranks_.size(); i-- > 0;) {
      const auto& clique = plan_.cliques[i];
      auto cell = at::zeros({1}, at::kLong);
      for (const auto v : std::span(clique).first(clique.size() - 1))
        cell = cell * count(v) + states[v];
      states[clique.back()] = choices[i].take(cell);
    }
    return at::stack(states, 1);
  }

 private:
  [[nodiscard]] std::int64_t count(std::size_t variable) const {
    return static_cast<std::int64_t>(graph_->levels()[variable]);
  }

  [[nodiscard]] Tensor eliminate(const Tensor& tables, const traced::Function& reduce) const {
    // One for each clique, and a last for what is left.
    std::vector totals(ranks_.size() + 1, at::zeros({}, at::kDouble));
    const auto send = [&](const Tensor& part, std::span<const std::size_t> scope) {
      const auto to = scope.empty() ? ranks_.size() : ranks_[scope.back()];
      std::vector<std::int64_t> shape;
      for (const auto v : scope.empty() ? graphs::Scope() : plan_.cliques[to])
        shape.push_back(std::ranges::count(scope, v) > 0 ? count(v) : 1);
      totals[to] = totals[to] + part.reshape(shape);
    };
    for (const auto& factor : graph_->factors()) {
      auto scope = factor.scope;
      std::ranges::sort(scope, std::greater(), [&](std::size_t v) { return ranks_[v]; });
      std::vector<std::int64_t> cells;
      graphs::Projection(graph_->levels(), scope, factor).each([&](std::size_t, std::size_t cell) {
        cells.push_back(static_cast<std::int64_t>(factor.offset + cell));
      });
      send(tables.take(at::tensor(cells)), scope);
    }
    for (std::size_t i = 0; const auto& clique : plan_.cliques)
      send(reduce(totals[i++]), std::span(clique).first(clique.size() - 1));
    return totals.back();
  }

  const graphs::FactorGraph* graph_;
  graphs::Elimination plan_;
  graphs::Scope ranks_;
};

}  // namespace

void CrfModel::trace(traced::Tracer& tracer) const {
  describe_columns(tracer.program, *this, "NaN is a missing input. A label must be a valid level.");
  const auto counts = level_counts(variables().levels);
  const auto closed = at::zeros({std::ssize(columns)}, at::kLong).index_copy_(0, targets, counts);
  tracer.program.closed_levels.assign(values_of<std::int64_t>(closed).begin(),
                                      values_of<std::int64_t>(closed).end());
  const traced::Input row{.example = references.slice(0, 0, 1)};
  const auto plan = graphs::plan_elimination(field.graph);
  if (plan.cells > kQuickTreeCells) {
    constexpr auto kTooWide = "this graph is too wide for exact inference. Use the Ergon library.";
    if (tracer.route() != traced::Route::torchscript)
      throw bad_input("{} cannot be exported: {}", source, kTooWide);
    for (const auto* name : {"energy", "log_prob", "p_value", "anomaly", "best"})
      tracer.add({.name = name, .refusal = kTooWide}, row, {});
    return;
  }

  const Elimination elimination(field.graph, plan);
  const auto shared = at::tensor(field.tables);
  const auto factors = pack_factors(field.graph.factors());
  const auto tables_at = [&](const Tensor& x) {
    return shared + at::constant_pad_nd(unary_terms(x)[0], {0, shared.numel() - weights.size(1)});
  };
  trace_density(tracer, *this, row.example, [&](const Tensor& x) {
    const auto tables = tables_at(x);
    const States states(x.index_select(1, targets), counts);
    return elimination.log_z(tables) - tables.take(cells_at(states.levels, factors)).sum(1) +
           states.fault;
  });
  tracer.add({.name = "best",
              .comment = "Writes the row with its likeliest labels.",
              .result = "labelled",
              .ignores_targets = true},
             row, [&](const Tensor& x) {
               return x.index_copy(1, targets, elimination.best(tables_at(x)).type_as(x));
             });
}

}  // namespace ergon
