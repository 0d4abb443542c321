#include "export/graph/graph.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/errors.hpp"

namespace ergon::traced {
namespace {

std::string_view bytes_of(const std::vector<double>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

std::size_t hash_of(const Node& node) {
  auto hash = std::hash<std::string_view>()(bytes_of(node.values)) + static_cast<int>(node.op);
  for (const auto& input : node.inputs) hash = (hash * 65599 + input.node) * 31 + input.offset;
  return hash;
}

bool are_alike(const Node& a, const Node& b) {
  // Values go by their bits, since NaN is not equal to itself.
  const auto key = [](const Node& node) {
    return std::tie(node.op, node.inputs, node.shape, node.axis, node.name, node.has_items);
  };
  return key(a) == key(b) && bytes_of(a.values) == bytes_of(b.values);
}

}  // namespace

std::vector<double> Graph::values_of(const View& view) const {
  std::vector<double> values;
  values.reserve(view.count());
  for (const auto place : view.places()) values.push_back(nodes_[view.node].values[place]);
  return values;
}

std::optional<double> Graph::number_in(const View& view) const {
  if (!is_constant(view) || view.without_repeats().count() > 1) return std::nullopt;
  return nodes_[view.node].values[view.offset];
}

bool Graph::broadcasts(const Node& node) const {
  return is_elementwise(node.op) && node.op != Op::copy &&
         !std::ranges::all_of(node.inputs, [&](const View& input) { return is_constant(input); });
}

View Graph::add(Node node) {
  for (const auto& input : node.inputs) {
    const auto& source = nodes_[input.node];
    node.has_items |= source.has_items;
    node.loops.insert(node.loops.end(), source.loops.begin(), source.loops.end());
  }
  std::ranges::sort(node.loops);
  node.loops.erase(std::ranges::unique(node.loops).begin(), node.loops.end());
  if (node.op == Op::loop) {
    std::erase(node.loops, node.inputs[kIteration].node);
    if (node.has_items != nodes_[node.inputs[kCarried].node].has_items)
      throw run_failed("a loop that depends on a row's items must start from them.");
  }

  const auto hash = hash_of(node);
  for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known) {
    if (are_alike(nodes_[known->second], node)) return View::dense(known->second, node.shape);
  }
  const auto id = static_cast<int>(nodes_.size());
  by_hash_.emplace(hash, id);
  return View::dense(id, nodes_.emplace_back(std::move(node)).shape);
}

View Graph::constant(std::vector<double> values, const Sizes& sizes) {
  if (!std::ranges::all_of(values, [&](double value) { return value == values[0]; }) &&
      !std::ranges::all_of(values, [](double value) { return std::isnan(value); })) {
    const Sizes shape{std::ssize(values)};
    return reshaped(add({.op = Op::constant, .shape = shape, .values = std::move(values)}), sizes);
  }
  return {.node = add({.op = Op::constant, .values = {values.empty() ? 0 : values[0]}}).node,
          .sizes = sizes,
          .strides = Sizes(sizes.size())};
}

std::optional<View> Graph::shortcut(Op op, const std::vector<View>& inputs) const {
  const auto first = number_in(inputs[0]);
  const auto last = number_in(inputs.back());
  if (op == Op::where && (first || inputs[1] == inputs[2])) return inputs[first == 0 ? 2 : 1];
  constexpr std::array<std::pair<Op, double>, 7> kIdentities{{{Op::add, 0},
                                                              {Op::multiply, 1},
                                                              {Op::maximum, -HUGE_VAL},
                                                              {Op::minimum, HUGE_VAL},
                                                              {Op::subtract, 0},
                                                              {Op::divide, 1},
                                                              {Op::power, 1}}};
  const auto* const found = std::ranges::find(kIdentities, op, &std::pair<Op, double>::first);
  if (found == kIdentities.end()) return std::nullopt;
  if (last == found->second) return inputs[0];
  const bool commutes = op != Op::subtract && op != Op::divide && op != Op::power;
  return commutes && first == found->second ? std::optional(inputs[1]) : std::nullopt;
}

View Graph::elementwise(Op op, std::vector<View> inputs) {
  if (const auto same = shortcut(op, inputs)) return *same;
  // Along an axis where every input repeats, so does the result.
  const auto sizes = inputs[0].sizes;
  auto own = sizes;
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (std::ranges::all_of(inputs, [&](const View& in) { return in.strides[axis] == 0; }))
      own[axis] = 1;
  }
  for (auto& input : inputs) input.sizes = own;
  merge_axes(inputs);
  auto result = View::dense(add({.op = op, .inputs = inputs, .shape = inputs[0].sizes}).node, own);
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    if (own[axis] == 1) result.strides[axis] = 0;
  }
  result.sizes = sizes;
  return result;
}

View Graph::part(const View& whole, const View& layout) {
  if (const auto view = whole.part(layout)) return *view;
  auto source = whole;
  merge_axes({&source, 1});
  auto view = layout;
  view.node = add({.op = Op::copy, .inputs = {source}, .shape = source.sizes}).node;
  return view;
}

std::pair<View, View> Graph::begin_loop(const std::string& name, const View& first) {
  const auto iteration = add({.op = Op::iteration, .name = name});
  nodes_[iteration.node].loops = {iteration.node};
  return {iteration, add({.op = Op::carried,
                          .inputs = {iteration},
                          .shape = {first.count()},
                          .has_items = nodes_[first.node].has_items})};
}

Graph::Blocks Graph::blocks(const std::vector<View>& results) const {
  std::vector<bool> is_needed(nodes_.size());
  for (const auto& result : results) is_needed[result.node] = true;
  for (auto id = nodes_.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const auto& input : nodes_[id].inputs) is_needed[input.node] = true;
  }
  Blocks blocks;
  for (int id = 0; std::cmp_less(id, nodes_.size()); ++id) {
    if (!is_needed[id]) continue;
    if (nodes_[id].op == Op::unsupported) throw Unsupported(nodes_[id].name);
    blocks[nodes_[id].scope()].push_back(id);
  }
  return blocks;
}

}  // namespace ergon::traced
