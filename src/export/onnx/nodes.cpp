#include "export/onnx/nodes.hpp"

#include <bit>
#include <cmath>
#include <numbers>

namespace ergon::traced {
namespace {

using Name = OnnxBuilder::Name;
using Names = std::vector<Name>;
using Operator = std::function<Name(OnnxBuilder&, const Names&, const Node&)>;
constexpr auto kDouble = OnnxBuilder::kDouble;
constexpr auto kLong = OnnxBuilder::kLong;

Operator plain(const char* type) {
  return [type](OnnxBuilder& onnx, const Names& in, const Node&) { return onnx(type, in); };
}

Operator comparison(const char* type) {
  return [type](OnnxBuilder& onnx, const Names& in, const Node&) {
    return onnx.cast(onnx(type, in), kDouble);
  };
}

Name is_nan(OnnxBuilder& onnx, const Name& x) { return onnx("IsNaN", {x}); }

/// ONNX leaves open what Max and Min make of NaN.
Operator extreme(const char* comparison) {
  return [comparison](OnnxBuilder& onnx, const Names& in, const Node&) {
    return onnx("Where", {onnx("Or", {onnx(comparison, in), is_nan(onnx, in[0])}), in[0], in[1]});
  };
}

Name reduced(OnnxBuilder& onnx, const char* type, const Name& x) {
  return onnx(type, {x, onnx.list({-1})}, {{"keepdims", 0}});
}

Name largest(OnnxBuilder& onnx, const Names& in, const Node& /*node*/) {
  const auto gaps = reduced(onnx, "ReduceSum", onnx.cast(is_nan(onnx, in[0]), kDouble));
  return onnx("Where", {onnx("Greater", {gaps, onnx.number(0)}), onnx.number(NAN),
                        reduced(onnx, "ReduceMax", in[0])});
}

// ONNX Runtime has the next three in float32 alone, or less exactly.

/// A float32 guess, and what is left of the angle once that is turned back.
Name arctangent(OnnxBuilder& onnx, const Names& in, const Node& /*node*/) {
  const auto x = onnx("Clip", {in[0], onnx.number(-1e30), onnx.number(1e30)});
  const auto guess = onnx.cast(onnx("Atan", {onnx.cast(x, onnx::TensorProto::FLOAT)}), kDouble);
  const auto sine = onnx("Sin", {guess});
  const auto cosine = onnx("Sin", {onnx("Add", {guess, onnx.number(std::numbers::pi / 2)})});
  return onnx("Add", {guess, onnx("Div", {onnx("Sub", {onnx("Mul", {x, cosine}), sine}),
                                          onnx("Add", {cosine, onnx("Mul", {x, sine})})})});
}

/// The Fourier series of erf less a ramp, from −6 to 6. Past that, erf is 1 to the last bit.
Name error_function(OnnxBuilder& onnx, const Names& in, const Node& /*node*/) {
  constexpr std::int64_t kTerms = 23;
  std::vector<double> rates;
  std::vector<double> heights;
  for (double n = 1; std::ssize(rates) < kTerms; ++n) {
    rates.push_back(n * std::numbers::pi / 6);
    heights.push_back(2 / std::numbers::pi / n * std::exp(-rates.back() * rates.back() / 4));
  }
  const auto x = onnx("Clip", {in[0], onnx.number(-6), onnx.number(6)});
  const auto angles =
      onnx("Mul", {onnx("Unsqueeze", {x, onnx.list({-1})}), onnx.numbers(rates, {kTerms})});
  const auto waves = onnx("Mul", {onnx("Sin", {angles}), onnx.numbers(heights, {kTerms})});
  return onnx("Add", {onnx("Div", {x, onnx.number(6)}), reduced(onnx, "ReduceSum", waves)});
}

Name sigmoid(OnnxBuilder& onnx, const Names& in, const Node& /*node*/) {
  return onnx("Reciprocal", {onnx("Add", {onnx("Exp", {onnx("Neg", in)}), onnx.number(1)})});
}

/// ONNX Runtime would fuse a MatMul with its neighbours, into an operator that lacks float64.
Name product(OnnxBuilder& onnx, const Names& in, const Node& node) {
  const auto rows = onnx("Reshape", {in[0], onnx.list({-1, node.inputs[1].sizes[0]})});
  return onnx("Reshape",
              {onnx("Gemm", {rows, in[1]}), onnx.list({-1, node.shape[0], node.shape[1]})});
}

Name smallest(OnnxBuilder& onnx, const Names& in, const Node& node) {
  auto values = onnx("TopK", {in[0], onnx.list({node.shape.back()})}, {{"largest", 0}});
  onnx.last().add_output(onnx.fresh());
  return values;
}

/// By halving, once for each bit of the count.
Name searched(OnnxBuilder& onnx, const Names& in, const Node& node) {
  const auto [lines, size] = std::pair(node.inputs[1].sizes[0], node.inputs[1].sizes[1]);
  const auto knots = onnx("Reshape", {in[1], onnx.list({-1})});
  // Where each line's knots start, less one.
  const auto all = onnx("Range", {onnx.integers({-1}, {}),
                                  onnx("Sub", {onnx("Size", {knots}), onnx.integers({1}, {})}),
                                  onnx.integers({size}, {})});
  const auto starts = onnx("Reshape", {all, onnx.list({-1, lines, 1})});
  auto count = onnx.list({0});
  for (auto step = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(size)); step > 0;
       step /= 2) {
    const auto more = onnx("Min", {onnx("Add", {count, onnx.list({step})}), onnx.list({size})});
    const auto knot = onnx("Gather", {knots, onnx("Add", {starts, more})});
    count =
        onnx("Where", {onnx(node.axis > 0 ? "Less" : "LessOrEqual", {in[0], knot}), count, more});
  }
  return onnx.cast(count, kDouble);
}

Name scattered(OnnxBuilder& onnx, const Names& in, const Node& node) {
  const auto shape =
      onnx("Concat", {onnx("Shape", {in[0]}, {{"end", 1}}), onnx.list(node.shape)}, {{"axis", 0}});
  auto sums = onnx("ScatterElements",
                   {onnx("Expand", {onnx.number(0), shape}), onnx.cast(in[1], kLong), in[0]},
                   {{"axis", 1}});
  onnx.attribute("reduction", onnx::AttributeProto::STRING).set_s("add");
  return sums;
}

const std::map<Op, Operator>& operators() {
  static const std::map<Op, Operator> table{
      {Op::copy, plain("Identity")},
      {Op::abs, plain("Abs")},
      {Op::floor, plain("Floor")},
      {Op::round, plain("Round")},
      {Op::sqrt, plain("Sqrt")},
      {Op::exp, plain("Exp")},
      {Op::log, plain("Log")},
      {Op::sin, plain("Sin")},
      {Op::tanh, plain("Tanh")},
      {Op::atan, arctangent},
      {Op::erf, error_function},
      {Op::sigmoid, sigmoid},
      {Op::add, plain("Add")},
      {Op::subtract, plain("Sub")},
      {Op::multiply, plain("Mul")},
      {Op::divide, plain("Div")},
      {Op::power, plain("Pow")},
      {Op::fmod, [](OnnxBuilder& onnx, const Names& in,
                    const Node&) { return onnx("Mod", in, {{"fmod", 1}}); }},
      {Op::maximum, extreme("Greater")},
      {Op::minimum, extreme("Less")},
      {Op::less, comparison("Less")},
      {Op::less_equal, comparison("LessOrEqual")},
      {Op::equal, comparison("Equal")},
      {Op::where,
       [](OnnxBuilder& onnx, const Names& in, const Node&) {
         return onnx("Where", {onnx.cast(in[0], onnx::TensorProto::BOOL), in[1], in[2]});
       }},
      {Op::sum, [](OnnxBuilder& onnx, const Names& in,
                   const Node&) { return reduced(onnx, "ReduceSum", in[0]); }},
      {Op::largest, largest},
      {Op::running_sum,
       [](OnnxBuilder& onnx, const Names& in, const Node&) {
         return onnx("CumSum", {in[0], onnx.integers({-1}, {})});
       }},
      {Op::smallest, smallest},
      {Op::search, searched},
      {Op::product, product},
      {Op::concat, [](OnnxBuilder& onnx, const Names& in,
                      const Node& node) { return onnx("Concat", in, {{"axis", node.axis + 1}}); }},
      {Op::scatter, scattered},
  };
  return table;
}

/// 0 keeps the first axis as it is.
Sizes after_rows(Sizes sizes, std::int64_t rows = 0) {
  sizes.insert(sizes.begin(), rows);
  return sizes;
}

}  // namespace

OnnxNodes::OnnxNodes(OnnxBuilder& onnx, const Graph& graph, Name rows, Name items,
                     std::map<int, Name> inputs, const std::vector<View>& results)
    : onnx_(&onnx),
      graph_(&graph),
      rows_(std::move(rows)),
      items_(std::move(items)),
      names_(std::move(inputs)),
      blocks_(graph.blocks(results)) {
  write(Node::kOutsideLoops);
}

Name OnnxNodes::shape(bool has_items, const Sizes& sizes) {
  auto& onnx = *onnx_;
  auto first = has_items ? onnx("Mul", {rows_, items_}) : rows_;
  return sizes.empty() ? first : onnx("Concat", {first, onnx.list(sizes)}, {{"axis", 0}});
}

/// Of a node that is no constant, by a view that does not repeat.
Name OnnxNodes::picked(const View& view) {
  auto& onnx = *onnx_;
  const auto& node = (*graph_)[view.node];
  const auto reshaped = [&](const Name& x, const Sizes& sizes) {
    return onnx("Reshape", {x, onnx.list(after_rows(sizes))});
  };
  const auto order = view.memory_order();
  const auto in_order = view.permuted(order);
  auto x = names_.at(view.node);
  if (view.sizes == node.shape && view.is_dense()) return x;
  if (!in_order.is_dense()) {
    // A runtime adds these up once, and the file stays small.
    auto places = onnx.integers({view.offset}, {});
    for (std::size_t axis = 0; axis < view.sizes.size(); ++axis) {
      auto line = view;
      line.offset = 0;
      std::ranges::fill(line.sizes, 1);
      line.sizes[axis] = view.sizes[axis];
      places = onnx("Add", {places, onnx.integers(line.places(), line.sizes)});
    }
    return onnx("Gather", {reshaped(x, {node.count()}), places}, {{"axis", 1}});
  }
  if (view.count() < node.count())
    x = onnx("Slice", {reshaped(x, {node.count()}), onnx.list({view.offset}),
                       onnx.list({view.offset + view.count()}), onnx.list({1})});
  if (view.is_dense()) return reshaped(x, view.sizes);
  Sizes axes(1 + order.size());
  for (std::int64_t i = 0; i < std::ssize(order); ++i) axes[1 + order[i]] = 1 + i;
  return onnx.transposed(reshaped(x, in_order.sizes), axes);
}

/// With a size of 1 where it repeats, and no first axis if it is a constant.
Name OnnxNodes::operand(const View& view, bool has_items) {
  auto& onnx = *onnx_;
  const auto own = view.without_repeats();
  if (graph_->is_constant(own)) {
    auto& name = constants_[own];
    if (name.empty()) name = onnx.numbers(graph_->values_of(own), own.sizes);
    return name;
  }
  auto x = picked(own);
  if (!has_items || (*graph_)[own.node].has_items) return x;
  const auto wide = onnx("Concat", {rows_, items_, onnx.list({own.count()})}, {{"axis", 0}});
  x = onnx("Expand", {onnx("Reshape", {x, onnx.list({0, 1, own.count()})}), wide});
  return onnx("Reshape", {x, onnx.list(after_rows(own.sizes, -1))});
}

Name OnnxNodes::for_each_row(const View& view, bool has_items) {
  auto x = operand(view, has_items);
  if (!graph_->is_constant(view) && !view.repeats()) return x;
  return (*onnx_)("Expand", {x, shape(has_items, view.sizes)});
}

/// A constant table is not repeated for each row.
Name OnnxNodes::gathered(const Node& node) {
  auto& onnx = *onnx_;
  const auto& values = node.inputs[0];
  const auto indices = onnx.cast(for_each_row(node.inputs[1], node.has_items), kLong);
  if (graph_->is_constant(values) && !values.repeats())
    return onnx("Gather", {operand(values, /*has_items=*/false), indices});
  return onnx("GatherElements", {for_each_row(values, node.has_items), indices}, {{"axis", 1}});
}

Name OnnxNodes::looped(const Node& node) {
  auto& onnx = *onnx_;
  const auto& inputs = node.inputs;
  const auto count =
      onnx("ReduceMax", {operand(inputs[kCount], /*has_items=*/false)}, {{"keepdims", 0}});
  return onnx.loop(onnx.cast(count, kLong), for_each_row(inputs[kFirst], node.has_items),
                   [&](const Name& iteration, const Name& carried) {
                     names_[inputs[kIteration].node] =
                         onnx("Expand", {onnx.cast(iteration, kDouble), rows_});
                     names_[inputs[kCarried].node] = carried;
                     write(inputs[kIteration].node);
                     return Names{for_each_row(inputs[kNext], node.has_items)};
                   })[0];
}

Name OnnxNodes::result_of(const Node& node) {
  if (node.op == Op::loop) return looped(node);
  if (node.op == Op::gather) return gathered(node);
  Names inputs;
  for (const auto& input : node.inputs) {
    if (graph_->is_shared(node, inputs.size())) {
      inputs.push_back((*onnx_)("Expand", {operand(input, false), onnx_->list(input.sizes)}));
    } else {
      inputs.push_back(graph_->broadcasts(node) ? operand(input, node.has_items)
                                                : for_each_row(input, node.has_items));
    }
  }
  return operators().at(node.op)(*onnx_, inputs, node);
}

void OnnxNodes::write(int scope) {
  for (const int id : blocks_[scope]) {
    const auto& node = (*graph_)[id];
    if (node.op != Op::constant && !names_.contains(id)) names_[id] = result_of(node);
  }
}

}  // namespace ergon::traced
