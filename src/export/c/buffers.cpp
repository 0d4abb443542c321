#include "export/c/buffers.hpp"

#include <algorithm>
#include <climits>

namespace ergon::traced {
namespace {

constexpr int kEnd = INT_MAX;  // Reads the result, and what all items share.

/// Whether an input must be in memory, and cannot be worked out value by value.
bool is_read_whole(const Node& node, std::size_t input) {
  if (node.op == Op::gather || node.op == Op::search)
    return input == (node.op == Op::gather ? 0U : 1U);
  return node.op == Op::product || node.op == Op::smallest || node.op == Op::loop;
}

}  // namespace

bool Buffers::is_vectorised(const Node& node) {
  return (node.op == Op::exp || node.op == Op::sigmoid || node.op == Op::sin) &&
         node.count() >= kLanes / 2;
}

Buffers::Buffers(const Graph& graph, const View& result) : graph_(&graph) {
  std::set<int, std::greater<>> needed;
  for (const auto& [scope, nodes] : graph.blocks({result}))
    needed.insert(nodes.begin(), nodes.end());
  uses_[result.node].emplace(kEnd, result);
  for (const int id : needed) {
    for (std::size_t i = 0; const auto& input : graph[id].inputs)
      uses_[input.node].emplace(is_read_whole(graph[id], i++) ? kEnd : id, input);
    if (graph[id].op == Op::loop) loop_of_[graph[id].inputs[kIteration].node] = id;
  }
  last_readers_[result.node] = kEnd;
  for (const int id : needed) {
    const auto& node = graph[id];
    if (node.op < Op::copy || node.op == Op::iteration || node.op == Op::carried ||
        inlined_.contains(id))
      continue;
    auto& terms = terms_[id];
    for (const auto& input : node.inputs) {
      const bool is_read = is_read_whole(node, terms.size());
      keep_for(terms.emplace_back(is_read ? Term{.view = input} : term_for(input, id)), id);
    }
    steps_[scope_of(id)].push_back(id);
  }
  for (auto& [scope, steps] : steps_) std::ranges::reverse(steps);
  place(Node::kOutsideLoops);
  place(kEachItem);
}

int Buffers::scope_of(int node) const {
  const auto& own = (*graph_)[node];
  return own.loops.empty() && own.has_items ? kEachItem : own.scope();
}

Term Buffers::term_for(const View& view, int reader) {
  const auto& node = (*graph_)[view.node];
  if (!is_elementwise(node.op) || is_vectorised(node) || uses_[view.node].size() > 1 ||
      view.repeats() || scope_of(view.node) != scope_of(reader))
    return {.view = view};
  std::vector<View> inputs;
  for (const auto& input : node.inputs) {
    const auto part = input.part(view);
    if (!part) return {.view = view};
    inputs.push_back(*part);
  }
  inlined_.insert(view.node);
  Term term{.view = view};
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    // As in a square. The first is written, and the second is known by its view.
    const bool is_again = std::find(inputs.begin(), input, *input) != input;
    term.inputs.push_back(is_again ? Term{.view = *input} : term_for(*input, reader));
  }
  return term;
}

void Buffers::keep_for(const Term& term, int reader) {
  for (const auto& input : term.inputs) keep_for(input, reader);
  const int scope = scope_of(term.view.node);
  // What a loop reads from outside must last through all of it.
  while (reader != kEnd && scope_of(reader) != scope)
    reader = loop_of_.contains(scope_of(reader)) ? loop_of_[scope_of(reader)] : kEnd;
  auto& last = last_readers_[term.view.node];
  last = std::max(last, reader);
}

std::int64_t Buffers::reserve(int node) {
  const auto& own = (*graph_)[node];
  const auto wanted = own.count() + (own.op == Op::product ? kPanel : 0);
  const std::int64_t unit = wanted >= kLanes / 2 ? kLanes : 1;
  const auto rounded = [&](std::int64_t count) { return (count + unit - 1) / unit * unit; };
  std::int64_t start = 0;
  for (const auto& [first, end] : taken_) {
    if (start + rounded(wanted) <= first) break;
    start = std::max(start, rounded(end));
  }
  size_ = std::max(size_, taken_[start] = start + rounded(wanted));
  return offsets_[node] = start;
}

void Buffers::place(int scope) {
  std::multimap<int, int> endings;
  for (const int id : steps_[scope]) {
    const auto start = reserve(id);
    if (const auto& node = (*graph_)[id]; node.op == Op::loop) {
      offsets_[node.inputs[kCarried].node] = start;
      place(node.inputs[kIteration].node);
    }
    endings.emplace(last_readers_[id], id);
    for (; !endings.empty() && endings.begin()->first <= id; endings.erase(endings.begin()))
      taken_.erase(offsets_[endings.begin()->second]);
  }
  if (scope == Node::kOutsideLoops) return;
  for (const auto& [reader, id] : endings) taken_.erase(offsets_[id]);
}

}  // namespace ergon::traced
