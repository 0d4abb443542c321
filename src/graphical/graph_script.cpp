#include "archive/script.hpp"
#include "graphical/graph_model.hpp"
#include "graphical/script_factors.hpp"

namespace ergon {
namespace {

constexpr const char* kMethods = R"(
def _lines(self, states: Tensor) -> Tensor:
    return self.m_lines[self._cells(states, self.m_given)]

def _residuals(self, x: Tensor, lines: Tensor) -> Tensor:
    means = lines[:, :, 0] + (lines[:, :, 1:-1] * x[:, self.m_parents]).sum(2)
    return (x[:, self.m_children] - means) / lines[:, :, -1]

def _energy(self, x: Tensor) -> Tensor:
    states = self._states(x)
    lines = self._lines(states)
    normals = 0.5 * self._residuals(x, lines).square() + lines[:, :, -1].log() + 0.9189385332046727
    energy = normals.sum(1) - self.m_tables[self._cells(states, self.m_factors)].sum(1)
    return energy + (0.0 * x).sum(1)

def score(self, x: Tensor) -> Tensor:
    assert self.m_children.numel() > 0, "every column is categorical, so there is no gradient"
    blocks: List[Tensor] = []
    for rows in self._rows(x).split(self.block):
        lines = self._lines(self._states(rows))
        pulls = self._residuals(rows, lines) / lines[:, :, -1]
        score = torch.zeros_like(rows).index_add(1, self.m_children, -pulls)
        score = score.index_add(1, self.m_parents.flatten(), (pulls.unsqueeze(2) * lines[:, :, 1:-1]).flatten(1))
        blocks.append(score.masked_fill(self.m_levels > 0, float("nan")) + (0.0 * rows).sum(1, keepdim=True))
    return torch.cat(blocks).to(x.dtype)

def sample(self, n: int) -> Tensor:
    assert n >= 0, "n must not be negative"
    starts = torch.randint(self.m_pool.size(0), [n], device=self.m_pool.device).long()
    blocks: List[Tensor] = []
    for block in starts.split(1024):
        states = self.m_pool.index_select(0, block)
        for _ in range(self.sweeps):
            self._sweep(states)
        x = states.to(self.m_lines.dtype)
        for i in range(self.m_children.size(0)):
            line = self.m_lines[self._cells(states, self.m_given[i:i + 1])[:, 0]]
            mean = line[:, 0] + (line[:, 1:-1] * x[:, self.m_parents[i]]).sum(1)
            x.select(1, int(self.m_children[i])).copy_(mean + line[:, -1] * torch.randn_like(mean))
        blocks.append(x)
    return torch.cat(blocks)

def _sweep(self, states: Tensor) -> None:
    for i in range(len(self.steps)):
        variable = self.steps[i][0]
        factors = self.m_drawing_factors[self.steps[i][1]:self.steps[i][2]]
        strides = (factors[:, 1] * (factors[:, 0] == variable)).sum(1, keepdim=True)
        offsets = strides * torch.arange(int(self.m_levels[variable]), device=states.device)
        states.select(1, variable).zero_()
        logits = self.m_drawing_tables[self._cells(states, factors).unsqueeze(2) + offsets].clamp_min(-1e4).sum(1)
        states.select(1, variable).copy_(torch.multinomial(logits.softmax(1), 1)[:, 0])
)";

/// Regressions are padded to one number of parents, with themselves at a slope of zero.
void add_regressions(torch::nn::Module& parts, const std::vector<graphs::Regression>& regressions) {
  std::size_t widest = 0;
  for (const auto& node : regressions) widest = std::max(widest, node.parents.size());
  std::vector<std::int64_t> children;
  std::vector<std::int64_t> parents;
  std::vector<double> lines;
  std::vector<graphs::Factor> given;
  for (const auto& node : regressions) {
    children.push_back(static_cast<std::int64_t>(node.child));
    parents.insert(parents.end(), node.parents.begin(), node.parents.end());
    parents.resize(children.size() * widest, children.back());
    given.emplace_back(node.given).offset = lines.size() / (widest + 2);
    for (std::size_t i = 0; i < node.given.size; ++i) {
      const auto line = node.line(i);
      lines.insert(lines.end(), line.begin(), line.end());
      lines.insert(lines.end() - 1, widest - node.parents.size(), 0);
    }
  }
  const auto width = static_cast<std::int64_t>(widest);
  parts.register_buffer("children", at::tensor(children));
  parts.register_buffer("parents", at::tensor(parents).view({std::ssize(children), width}));
  parts.register_buffer("lines",
                        at::tensor(lines).view({std::ssize(lines) / (width + 2), width + 2}));
  parts.register_buffer("given", pack_factors(given));
}

/// Gives each step of a sweep as its variable, and the range of its factors.
std::vector<std::vector<std::int64_t>> add_drawing(torch::nn::Module& parts,
                                                   const graphs::GraphicalModel& drawing) {
  const auto sweep = drawing.directed ? graphs::Sweep::ancestral(drawing.graph)
                                      : graphs::Sweep::gibbs(drawing.graph);
  std::vector<std::vector<std::int64_t>> steps;
  std::vector<graphs::Factor> factors;
  for (const auto& step : sweep.steps()) {
    const auto first = std::ssize(factors);
    for (const auto f : step.factors) factors.push_back(drawing.graph.factors()[f]);
    steps.push_back({static_cast<std::int64_t>(step.variable), first, std::ssize(factors)});
  }
  const auto pool =
      drawing.directed ? std::vector<std::int32_t>(drawing.graph.variables()) : drawing.pool;
  parts.register_buffer(
      "pool", at::tensor(pool).to(at::kLong).view({-1, std::ssize(drawing.graph.levels())}));
  parts.register_buffer("drawing_factors", pack_factors(factors));
  parts.register_buffer("drawing_tables", at::tensor(drawing.tables));
  return steps;
}

}  // namespace

std::string GraphModel::script() const {
  const AutogradScope normal_tensors;
  torch::nn::Module parts;
  parts.register_buffer("held_out_energies", held_out_energies);
  parts.register_buffer("levels", level_counts(levels));
  parts.register_buffer("tables", at::tensor(graphical.tables));
  const auto factors = parts.register_buffer("factors", pack_factors(graphical.graph.factors()));
  add_regressions(parts, graphical.regressions);
  const auto drawing = graphical.as_directed();
  const auto steps = add_drawing(parts, drawing);

  auto module = mirror_module(parts, "Model");
  module.register_attribute("steps", c10::ListType::create(c10::ListType::ofInts()), steps);
  module.register_attribute("sweeps", c10::IntType::get(),
                            drawing.directed ? 1 : graphs::Annealing::kSweeps);
  const auto values_a_row = factors.numel() + parts.named_buffers()["parents"].numel();
  define_methods(module, *this, std::string(kFactorMethods) + kMethods,
                 std::max<std::int64_t>(1, (1 << 22) / values_a_row));
  return save_script(module);
}

}  // namespace ergon
