// What a TorchScript method does round its graph: it checks the arguments, and takes the rows in
// blocks.

#include "export/torchscript.hpp"

#include "core/tensor.hpp"
#include "export/script_code.hpp"

namespace ergon::traced {
namespace {

constexpr std::int64_t kValuesInBlock = 1 << 19;  // Of the largest node: about a cache's worth.
constexpr std::int64_t kUniformsInBlock = 1 << 24;
constexpr std::int64_t kMostRowsInBlock = 4096;

// No rows are taken as one, whose result is then cut off.
constexpr std::string_view kRows = R"(
def _rows(self, x: Tensor, needs_targets: bool) -> Tensor:
  assert x.is_floating_point(), "x must be float32 or float64"
  rows = x.type_as(self.one)
  if not needs_targets and x.dim() == 2 and x.size(1) == self.inputs.size(0):
    rows = rows.new_zeros([x.size(0), len(self.columns)]).index_copy(1, self.inputs, rows)
  assert rows.dim() == 2 and rows.size(1) == len(self.columns), "x must be [N, {}], but it is {}".format(len(self.columns), x.size())
  if needs_targets and self.closed_levels.numel() > 0:
    is_level = (rows >= 0) & (rows < self.closed_levels) & (rows == rows.floor())
    assert bool((is_level | rows.isnan() | (self.closed_levels == 0)).all()), "a category must be its level's index in the attribute categories"
  return rows if x.size(0) > 0 else rows.new_zeros([1, rows.size(1)])
)";

constexpr std::string_view kOfRows = R"(
def {name}(self, x: Tensor) -> Tensor:
  blocks = self._rows(x, {needs_targets}).split({block})
  return torch.cat([self._{name}(block{uniforms}) for block in blocks])[:x.size(0)].type_as({type})
)";

constexpr std::string_view kOfItems = R"(
def {name}(self, x: Tensor, {item}: Tensor) -> Tensor:
  rows = self._rows(x, {needs_targets})
  {check}
  count = items.size(1)
  if items.numel() == 0:
    items = items.new_full([rows.size(0), 1, items.size(2)], 0.5)
  step = min({block}, max(1, {item_block} // items.size(1)))
  blocks: List[Tensor] = []
  for block, own in zip(rows.split(step), items.split(step)):
    parts: List[Tensor] = []
    for some in own.split({item_block}, 1):
      parts.append(self._{name}(block, some).unflatten(0, some.size()[:2]))
    blocks.append(torch.cat(parts, 1))
  return torch.cat(blocks)[:x.size(0), :count].movedim(1, -1).type_as({type})
)";

constexpr std::string_view kShares =
    R"(assert {0}.dim() == 1 and bool((({0} > 0) & ({0} < 1)).all()), "{0} must be [Q], and between 0 and 1"
  items = {0}.to(rows).unsqueeze(1).expand([rows.size(0), -1, 1]))";

constexpr std::string_view kItems =
    R"(assert {0}.dim() in [2, 3] and {0}.size(-1) == {1} and ({0}.dim() == 2 or {0}.size(0) == x.size(0)), "{0} must be [N, K, {1}] or [K, {1}], but it is {{}}".format({0}.size())
  items = {0}.to(rows).expand([x.size(0), -1, -1]))";

constexpr std::string_view kOfUniforms = R"(
def {name}(self, n: int) -> Tensor:
  assert n >= 0, "n must not be negative"
  blocks = self.one.new_zeros([max(n, 1), 1]).split({block})
  return torch.cat([self._{name}({uniforms}) for block in blocks])[:n]{cast}
)";

constexpr std::string_view kOfState = R"(
def start(self) -> Tensor:
  return self.first_state.clone()

def {name}(self, state: Tensor, row: Tensor) -> Tuple[Tensor, Tensor]:
  assert row.dim() == 1 and row.size(0) == len(self.columns), "row must be [{{}}], but it is {{}}".format(len(self.columns), row.size())
  assert state.size() == self.first_state.size(), "state must come from start or step"
  after = self._{name}(state.unsqueeze(0), row.type_as(state).unsqueeze(0))[0]
  return after, after[{alarm}].type_as(row)

def _readings(self, x: Tensor, place: int) -> Tensor:
  state = self.start()
  results: List[Tensor] = []
  for row in self._rows(x, True).unbind():
    state = self.{name}(state, row)[0]
    results.append(state[place].clone())
  return torch.stack(results)[:x.size(0)].type_as(x)
)";

constexpr std::string_view kReading = R"(
def {}(self, x: Tensor) -> Tensor:
  return self._readings(x, {})
)";

constexpr std::string_view kRefusal = R"(
def {}(self, x: Tensor) -> Tensor:
  assert x.dim() < 0, {:?}
  return x
)";

constexpr std::string_view kForward = R"(
def forward(self, x: Tensor) -> Tensor:
  return self.energy(x)
)";

std::int64_t block_size(const Graph& graph, const Method& method, bool of_items) {
  auto size = kMostRowsInBlock;
  for (const auto& [scope, nodes] : graph.blocks({method.value})) {
    for (const int id : nodes) {
      const auto& node = graph[id];
      if (node.op == Op::constant || node.has_items != of_items || node.count() == 0) continue;
      size =
          std::min(size, (node.op == Op::input ? kUniformsInBlock : kValuesInBlock) / node.count());
    }
  }
  return std::max<std::int64_t>(size, 1);
}

std::string stateful_methods(const Program& program, const Method& step) {
  const auto& readings = program.readings;
  auto code =
      fmt::format(kOfState, fmt::arg("name", step.name),
                  fmt::arg("alarm", std::ranges::find(readings, Program::kAlarm, &Reading::field) -
                                        readings.begin()));
  for (std::size_t i = 0; i < readings.size(); ++i) {
    if (!readings[i].method.empty()) code += fmt::format(kReading, readings[i].method, i);
  }
  return code;
}

std::string public_method(const Program& program, const Method& method) {
  if (method.name.starts_with('_')) return {};
  if (method.find(Role::state) != nullptr) return stateful_methods(program, method);
  const auto* const item = method.item();
  const bool has_rows = method.find(Role::row) != nullptr;
  std::string uniforms;
  if (const auto* const own = method.find(Role::uniforms))
    uniforms = fmt::format("{}torch.rand_like(block[:, :1].expand([-1, {}]).contiguous())",
                           has_rows ? ", " : "", own->value.count());
  auto pattern = has_rows ? kOfRows : kOfUniforms;
  std::string check;
  if (item != nullptr) {
    pattern = kOfItems;
    check = fmt::format(fmt::runtime(item->role == Role::share ? kShares : kItems), item->name,
                        item->value.count());
  }
  return fmt::format(fmt::runtime(pattern), fmt::arg("name", method.name),
                     fmt::arg("needs_targets", method.ignores_targets ? "False" : "True"),
                     fmt::arg("block", block_size(program.graph, method, /*of_items=*/false)),
                     fmt::arg("item_block", block_size(program.graph, method, /*of_items=*/true)),
                     fmt::arg("item", item != nullptr ? item->name : ""), fmt::arg("check", check),
                     fmt::arg("uniforms", uniforms),
                     fmt::arg("cast", method.is_float32 ? ".float()" : ""),
                     fmt::arg("type", method.is_truth ? "self.yes" : "x"));
}

void add_attributes(torch::jit::Module& module, const Program& program) {
  const auto names = c10::ListType::ofStrings();
  std::vector<std::string> readings;
  readings.reserve(program.readings.size());
  for (const auto& reading : program.readings) readings.push_back(reading.field);
  module.register_attribute("columns", names, program.columns);
  module.register_attribute("categories", c10::ListType::create(names), program.levels);
  module.register_attribute("dates", names, program.dates);
  module.register_attribute("targets", names, program.target_names());
  module.register_buffer("inputs", at::ones({std::ssize(program.columns)}, at::kBool)
                                       .index_fill_(0, at::tensor(program.targets), false)
                                       .nonzero()
                                       .flatten());
  module.register_buffer("closed_levels", at::tensor(program.closed_levels));
  if (program.start.empty()) return;
  module.register_buffer("first_state", at::tensor(program.start));
  module.register_attribute("readings", names, readings);
}

}  // namespace

void define_methods(torch::jit::Module& module, const Program& program) {
  std::string code;
  for (const auto& method : program.methods) {
    code += method.refusal.empty()
                ? script_code(program.graph, method, module) + public_method(program, method)
                : fmt::format(kRefusal, method.name, method.refusal);
  }
  if (!program.columns.empty()) {
    add_attributes(module, program);
    code.append(kRows).append(kForward);
  }
  store_weights_narrowed(module);
  module.define(code);
}

}  // namespace ergon::traced
