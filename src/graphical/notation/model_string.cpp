#include "graphical/notation/model_string.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/errors.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

constexpr std::string_view kMarks = "[]|:";

std::string escaped(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '\\' || kMarks.find(c) != std::string_view::npos) text += '\\';
    text += c;
  }
  return text;
}

/// `waiting` counts each node's parents that could not be placed.
Error cycle_in(const Network& network, const std::map<std::string_view, std::size_t>& places,
               const std::vector<std::size_t>& waiting) {
  auto node = static_cast<std::size_t>(std::ranges::max_element(waiting) - waiting.begin());
  std::vector<std::size_t> walk;
  for (std::set<std::size_t> seen; seen.insert(node).second;) {
    walk.push_back(node);
    node = places.at(*std::ranges::find_if(
        network[node].parents, [&](const auto& parent) { return waiting[places.at(parent)] > 0; }));
  }
  std::vector<std::string_view> names{network[node].name};
  for (; walk.back() != node; walk.pop_back()) names.push_back(network[walk.back()].name);
  return bad_input("the graph has a cycle: {} -> {}. Remove one of its arcs.",
                   fmt::join(names, " -> "), names[0]);
}

}  // namespace

Network parse_model_string(std::string_view text) {
  Network network;
  auto rest = trim(text);
  const auto expected = [&](std::string_view what) {
    return bad_input("the graph needs {} {}. Write it like [A][B|A][C|A:B].", what,
                     rest.empty() ? "at its end" : "before " + in_quotes(rest));
  };
  const auto skip = [&](char mark) {
    const bool found = rest.starts_with(mark);
    if (found) rest.remove_prefix(1);
    return found;
  };
  const auto name = [&] {
    auto word = take_name(rest, kMarks);
    if (word.empty()) throw expected("a name");
    return word;
  };
  do {
    if (!skip('[')) throw expected("a [");
    auto& node = network.emplace_back(NamedNode{.name = name()});
    for (bool more = skip('|'); more; more = skip(':')) node.parents.push_back(name());
    if (!skip(']')) throw expected("a ]");
    rest = trim(rest);
  } while (!rest.empty());
  parents_first(network);
  return network;
}

std::string to_model_string(const Network& network) {
  std::string text;
  for (const auto& node : network) {
    text += '[' + escaped(node.name);
    for (const auto& parent : node.parents)
      text += (&parent == node.parents.data() ? '|' : ':') + escaped(parent);
    text += ']';
  }
  return text;
}

std::vector<std::size_t> parents_first(const Network& network) {
  std::map<std::string_view, std::size_t> places;
  for (const auto& node : network) {
    if (!places.emplace(node.name, places.size()).second)
      throw bad_input("the graph has two nodes called {}. Give it once.", in_quotes(node.name));
  }
  std::vector<std::size_t> order;
  std::vector<std::size_t> waiting;
  std::vector<std::vector<std::size_t>> children(network.size());
  for (const auto& node : network) {
    const auto place = waiting.size();
    for (const auto& parent : node.parents) {
      if (!places.contains(parent)) {
        throw bad_input("{} has the parent {}, which is not a node of the graph. Add it as one.",
                        in_quotes(node.name), in_quotes(parent));
      }
      auto& siblings = children[places[parent]];
      if (!siblings.empty() && siblings.back() == place)
        throw bad_input("{} has the parent {} twice.", in_quotes(node.name), in_quotes(parent));
      siblings.push_back(place);
    }
    waiting.push_back(node.parents.size());
    if (node.parents.empty()) order.push_back(place);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const auto child : children[order[next]]) {
      if (--waiting[child] == 0) order.push_back(child);
    }
  }
  if (order.size() < network.size()) throw cycle_in(network, places, waiting);
  return order;
}

std::vector<std::string> names_of(const Network& network) {
  std::vector<std::string> names;
  names.reserve(network.size());
  for (const auto& node : network) names.push_back(node.name);
  return names;
}

}  // namespace ergon::notation
