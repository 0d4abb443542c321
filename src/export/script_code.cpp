// The graph's operators in TorchScript. A node's tensor has a first axis of n rows, or of m, which
// is n times the items.

#include "export/script_code.hpp"

#include <fmt/ranges.h>

#include "core/narrowing.hpp"

namespace ergon::traced {
namespace {

/// `{0}` is the first input, `{all}` all of them, and `{shape}` the node's with its first axis.
const std::map<Op, std::string_view>& operators() {
  static const std::map<Op, std::string_view> table{
      {Op::copy, "{0}.clone()"},
      {Op::abs, "{0}.abs()"},
      {Op::floor, "{0}.floor()"},
      {Op::round, "{0}.round()"},
      {Op::sqrt, "{0}.sqrt()"},
      {Op::exp, "{0}.exp()"},
      {Op::log, "{0}.log()"},
      {Op::sin, "{0}.sin()"},
      {Op::tanh, "{0}.tanh()"},
      {Op::atan, "{0}.atan()"},
      {Op::erf, "{0}.erf()"},
      {Op::sigmoid, "{0}.sigmoid()"},
      {Op::add, "{0}.add({1})"},
      {Op::subtract, "{0}.sub({1})"},
      {Op::multiply, "{0}.mul({1})"},
      {Op::divide, "{0}.div({1})"},
      {Op::power, "{0}.pow({1})"},
      {Op::fmod, "{0}.fmod({1})"},
      {Op::maximum, "{0}.maximum({1})"},
      {Op::minimum, "{0}.minimum({1})"},
      {Op::less, "{0}.lt({1}).type_as(one)"},
      {Op::less_equal, "{0}.le({1}).type_as(one)"},
      {Op::equal, "{0}.eq({1}).type_as(one)"},
      {Op::where, "torch.where({0}.type_as(yes), {1}, {2})"},
      {Op::sum, "{0}.sum([-1])"},
      {Op::largest, "{0}.amax([-1])"},
      {Op::running_sum, "{0}.cumsum(-1)"},
      {Op::smallest, "{0}.topk({last}, -1, False)[0]"},
      {Op::search, "self._search({0}, {1}, {axis} > 1)"},
      {Op::product, "{0}.matmul({1})"},
      {Op::concat, "torch.cat([{all}], {axis})"},
      {Op::gather, "{0}.gather(1, {1}.long().expand([{shape}]))"},
      {Op::scatter, "one.new_zeros([{shape}]).scatter_add(1, {1}.long().expand_as({0}), {0})"},
      {Op::call, "self.{name}({0}.flatten(0, 1)).reshape([{shape}]).type_as(one).clone()"},
  };
  return table;
}

/// The child that has each constant which is stored in float32.
constexpr const char* kWeights = "weights";

constexpr std::string_view kState = R"(
def __getstate__(self) -> List[Tensor]:
  state: List[Tensor] = [{}]
  return [values.float() for values in state]

def __setstate__(self, state: List[Tensor]) -> None:
  self.training = False
{})";

// Knots that all rows share have no axis of rows.
constexpr const char* kSearch = R"(
def _search(self, values: Tensor, knots: Tensor, right: bool) -> Tensor:
  if knots.dim() == 3:
    return torch.searchsorted(knots.contiguous(), values.contiguous(), right=right).type_as(values)
  lines = values.transpose(0, 1).contiguous()
  counts = torch.searchsorted(knots.expand([lines.size(0), -1]).contiguous(), lines.flatten(1), right=right)
  return counts.view_as(lines).transpose(0, 1).type_as(values)
)";

std::string listed(std::string_view first, const Sizes& rest) {
  std::vector<std::string> all;
  if (!first.empty()) all.emplace_back(first);
  for (const auto size : rest) all.push_back(std::to_string(size));
  return fmt::to_string(fmt::join(all, ", "));
}

class Writer {
 public:
  Writer(const Graph& graph, const Method& method, torch::jit::Module& module)
      : graph_(&graph), module_(&module), blocks_(graph.blocks({method.value})) {
    std::string parameters;
    for (const auto& argument : method.arguments) parameters += ", " + argument.name + ": Tensor";
    code_ = fmt::format("def {}{}(self{}) -> Tensor:\n", method.name.starts_with('_') ? "" : "_",
                        method.name, parameters);
    line("one, yes = self.one, self.yes");
    line(fmt::format("n = {}.size(0)", method.arguments[0].name));
    if (method.item() != nullptr) {
      line(fmt::format("items = {}.size(1)", method.item()->name));
      line("m = n * items");
    }
    write(Node::kOutsideLoops);
    line(fmt::format("return {}", for_each_row(method.value, method.item() != nullptr)));
  }

  [[nodiscard]] const std::string& code() const { return code_; }

 private:
  static std::string_view rows(bool has_items) { return has_items ? "m" : "n"; }

  void line(std::string_view text) { code_ += fmt::format("{:{}}{}\n", "", 2 * depth_, text); }

  std::string constant(const View& view) {
    const auto& node = (*graph_)[view.node];
    auto name = fmt::format("c{}", view.node);
    auto weights = module_->attr(kWeights).toModule();
    if (!module_->hasattr(name) && !weights.hasattr(name)) {
      const auto values = at::tensor(node.values).view(node.shape);
      (narrowed(values).is_same(values) ? *module_ : weights).register_buffer(name, values);
    }
    if (weights.hasattr(name)) name = fmt::format("{}.{}", kWeights, name);
    if (view.count() == node.count() && view.is_dense() &&
        (node.shape.empty() || node.shape == view.sizes))
      return "self." + name;
    return fmt::format("self.{}.as_strided([{}], [{}], {})", name, listed("", view.sizes),
                       listed("", view.strides), view.offset);
  }

  /// With a first axis unless it is a constant.
  std::string operand(const View& view, bool has_items) {
    if (graph_->is_constant(view)) return constant(view);
    const auto& node = (*graph_)[view.node];
    auto text = fmt::format("v{}", view.node);
    const auto first = rows(node.has_items);
    if (view.count() != node.count() || !view.is_dense()) {
      text += fmt::format(".contiguous().as_strided([{}], [{}], {})", listed(first, view.sizes),
                          listed(std::to_string(node.count()), view.strides), view.offset);
    } else if (view.sizes != node.shape) {
      text += fmt::format(".reshape([{}])", listed(first, view.sizes));
    }
    return has_items && !node.has_items ? text + ".repeat_interleave(items, 0)" : text;
  }

  std::string for_each_row(const View& view, bool has_items) {
    if (!graph_->is_constant(view) && !view.repeats()) return operand(view, has_items);
    return fmt::format("{}.expand([{}])", operand(view.without_repeats(), has_items),
                       listed(rows(has_items), view.sizes));
  }

  std::string result_of(const Node& node) {
    if (node.op == Op::input)
      return node.name + (node.has_items ? ".flatten(0, 1)" : "") + ".type_as(one).clone()";
    std::vector<std::string> inputs;
    for (const auto& input : node.inputs) {
      if (graph_->is_shared(node, inputs.size())) {
        inputs.push_back(constant(input));
      } else {
        inputs.push_back(graph_->broadcasts(node) ? operand(input.without_repeats(), node.has_items)
                                                  : for_each_row(input, node.has_items));
      }
    }
    const auto all = fmt::to_string(fmt::join(inputs, ", "));
    inputs.resize(3);
    return fmt::format(fmt::runtime(operators().at(node.op)), inputs[0], inputs[1], inputs[2],
                       fmt::arg("all", all), fmt::arg("axis", node.axis + 1),
                       fmt::arg("shape", listed(rows(node.has_items), node.shape)),
                       fmt::arg("last", node.shape.empty() ? 0 : node.shape.back()),
                       fmt::arg("name", node.name));
  }

  void write_loop(int id) {
    const auto& [inputs, has_items] = std::tie((*graph_)[id].inputs, (*graph_)[id].has_items);
    const auto [carried, iteration] = std::pair(inputs[kCarried].node, inputs[kIteration].node);
    line(fmt::format("v{} = {}.clone()", carried, for_each_row(inputs[kFirst], has_items)));
    line(fmt::format("for i{} in range(int({}.max())):", iteration,
                     operand(inputs[kCount], /*has_items=*/false)));
    ++depth_;
    line(fmt::format("v{0} = one.new_full([n], i{0})", iteration));
    write(iteration);
    line(fmt::format("v{} = {}.clone()", carried, for_each_row(inputs[kNext], has_items)));
    --depth_;
    line(fmt::format("v{} = v{}", id, carried));
  }

  void write(int scope) {
    for (const int id : blocks_[scope]) {
      const auto& node = (*graph_)[id];
      if (node.op == Op::loop) {
        write_loop(id);
      } else if (node.op == Op::input || operators().contains(node.op)) {
        line(fmt::format("v{} = {}", id, result_of(node)));
      }
    }
  }

  const Graph* graph_;
  torch::jit::Module* module_;
  Graph::Blocks blocks_;
  std::string code_;
  int depth_ = 1;
};

}  // namespace

std::string script_code(const Graph& graph, const Method& method, torch::jit::Module& module) {
  if (!module.hasattr("one")) {
    // These have the types and the device to compute in.
    module.register_buffer("one", at::ones({}, at::kDouble));
    module.register_buffer("yes", at::ones({}, at::kBool));
    torch::jit::Module weights(c10::QualifiedName("__torch__.ergon.Weights"),
                               module._ivalue()->compilation_unit(), /*shouldMangle=*/true);
    weights.register_attribute("training", c10::BoolType::get(), false);
    module.register_module(kWeights, weights);
    module.define(kSearch);
  }
  return Writer(graph, method, module).code();
}

void store_weights_narrowed(const torch::jit::Module& module) {
  if (!module.hasattr(kWeights)) return;
  auto weights = module.attr(kWeights).toModule();
  std::vector<std::string> names;
  std::string widenings;
  for (const auto& buffer : weights.named_buffers()) {
    widenings += fmt::format("  self.{} = state[{}].double()\n", buffer.name, names.size());
    names.push_back("self." + buffer.name);
  }
  weights.define(fmt::format(kState, fmt::join(names, ", "), widenings));
}

}  // namespace ergon::traced
