
#include "archive/script.hpp"
#include "core/limits.hpp"
#include "graphical/crf_model.hpp"
#include "graphical/script_factors.hpp"

namespace ergon {
namespace {

// Variable elimination for a batch of rows. A part is a factor's table or a message, and each step
// lists its parts as an index followed by the shape that broadcasts it.
constexpr const char* kMethods = R"(
def _tables(self, x: Tensor) -> Tensor:
    fields = self._design(x).mm(self.m_weights)
    return self.m_tables + torch.constant_pad_nd(fields, [0, self.m_tables.size(0) - fields.size(1)], 0.0)

def _eliminate(self, tables: Tensor, maximise: bool) -> Tuple[Tensor, List[Tensor]]:
    assert len(self.steps) > 0, "this graph is too wide for exact inference. Use the Ergon library."
    rows = tables.size(0)
    parts = tables[:, self.m_order].split(self.sizes, 1)
    choices: List[Tensor] = []
    for step in self.steps:
        total = tables.new_zeros([1])
        for part in step:
            total = total + parts[part[0]].reshape([rows] + part[1:])
        parts.append(total.amax(-1) if maximise else total.logsumexp(-1))
        if maximise:
            choices.append(total.argmax(-1).unsqueeze(-1).flatten(1))
    return parts[-1], choices

def _energy(self, x: Tensor) -> Tensor:
    tables = self._tables(x)
    labels = x[:, self.m_labels]
    scores = tables.gather(1, self._cells(self._states(labels), self.m_factors)).sum(1)
    return self._eliminate(tables, False)[0] - scores + (0.0 * labels).sum(1)

def best(self, x: Tensor) -> Tensor:
    blocks: List[Tensor] = []
    for rows in self._rows(x).split(self.block):
        choices = self._eliminate(self._tables(rows), True)[1]
        states = self.m_labels.new_zeros([rows.size(0), self.m_labels.size(0)])
        for i in range(len(self.eliminated) - 1, -1, -1):
            cells = self._cells(states, self.m_separators[i:i + 1])
            states.select(1, self.eliminated[i]).copy_(choices[i].gather(1, cells)[:, 0])
        blocks.append(rows.index_copy(1, self.m_labels, states.to(rows.dtype)))
    return torch.cat(blocks).to(x.dtype)
)";

using Step = std::vector<std::vector<std::int64_t>>;

struct Steps {
  std::vector<Step> steps;
  std::vector<std::int64_t>
      order;  ///< Of the cells, with each factor's variables as in the cliques.
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> eliminated;
  std::vector<graphs::Factor> separators;
};

Steps plan_steps(const graphs::FactorGraph& graph, const graphs::Elimination& plan) {
  const auto& levels = graph.levels();
  graphs::Scope rank(levels.size());
  for (std::size_t i = 0; i < rank.size(); ++i) rank[plan.cliques[i].back()] = i;

  Steps result;
  result.steps.resize(rank.size() + 1);
  std::int64_t parts = 0;
  const auto send = [&](const graphs::Scope& scope) {
    if (scope.empty()) {
      result.steps.back().push_back({parts++, 1});
      return;
    }
    auto& part = result.steps[rank[scope.back()]].emplace_back(1, parts++);
    for (const auto v : plan.cliques[rank[scope.back()]])
      part.push_back(std::ranges::count(scope, v) > 0 ? static_cast<std::int64_t>(levels[v]) : 1);
  };
  for (const auto& factor : graph.factors()) {
    auto scope = factor.scope;
    std::ranges::sort(scope, std::greater(), [&](std::size_t v) { return rank[v]; });
    graphs::Projection(levels, scope, factor).each([&](std::size_t, std::size_t cell) {
      result.order.push_back(static_cast<std::int64_t>(factor.offset + cell));
    });
    result.sizes.push_back(static_cast<std::int64_t>(factor.size));
    send(scope);
  }
  for (const auto& clique : plan.cliques) {
    result.eliminated.push_back(static_cast<std::int64_t>(clique.back()));
    send(result.separators
             .emplace_back(graphs::make_factor(levels, {clique.begin(), clique.end() - 1}))
             .scope);
  }
  return result;
}

}  // namespace

std::string CrfModel::script() const {
  const AutogradScope normal_tensors;
  const auto plan = graphs::plan_elimination(field.graph);
  const auto steps = plan.cells <= kQuickTreeCells ? plan_steps(field.graph, plan) : Steps();

  torch::nn::Module parts;
  for (const auto& [name, tensor] : tensors()) parts.register_buffer(name, tensor);
  parts.register_buffer("labels", targets);
  parts.register_buffer("levels", level_counts(variables().levels));
  parts.register_buffer("factors", pack_factors(field.graph.factors()));
  parts.register_buffer("separators", pack_factors(steps.separators));
  parts.register_buffer("order", at::tensor(steps.order));

  auto module = mirror_module(parts, "Model");
  trace_method(module, "_design", {references.slice(0, 0, 1).clone()},
               [&](const auto& in) { return design(in[0]); });
  module.register_attribute(
      "steps", c10::ListType::create(c10::ListType::create(c10::ListType::ofInts())), steps.steps);
  module.register_attribute("sizes", c10::ListType::ofInts(), steps.sizes);
  module.register_attribute("eliminated", c10::ListType::ofInts(), steps.eliminated);
  const double values_a_row =
      plan.cells + static_cast<double>(field.tables.size() + inputs.size(0));
  define_methods(module, *this, std::string(kFactorMethods) + kMethods,
                 1 + std::llround((1 << 22) / values_a_row));
  return save_script(module);
}

}  // namespace ergon
