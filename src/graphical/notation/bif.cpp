#include "graphical/notation/bif.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "graphical/notation/bif_names.hpp"
#include "graphical/notation/bif_tokens.hpp"

namespace ergon::notation {
namespace {

/// Published tables are rounded to two or three digits.
constexpr double kRounding = 0.02;

using Parents = std::vector<const NamedNode*>;

/// The parents' levels in their `index`-th combination.
std::string spell(const Parents& parents, std::size_t index) {
  std::vector<std::string> levels(parents.size());
  for (auto i = parents.size(); i-- > 0; index /= parents[i]->levels.size())
    levels[i] = parents[i]->levels[index % parents[i]->levels.size()];
  return fmt::format("({})", fmt::join(levels, ", "));
}

bool is_any(std::string_view /*name*/) { return true; }

class BifReader {
 public:
  BifReader(std::string_view text, std::string_view file) : tokens_(text, file) {}

  Network read() {
    while (!tokens_.at_end() || network_.empty()) {
      if (tokens_.skip("network")) {
        while (!tokens_.skip("{")) tokens_.word();
        tokens_.skip_properties();
        tokens_.expect("}");
      } else if (tokens_.skip("variable")) {
        read_variable();
      } else if (tokens_.skip("probability")) {
        read_probability();
      } else {
        throw tokens_.expected("a network, variable or probability block");
      }
    }
    for (const auto& node : network_) {
      if (!described_.contains(node.name))
        throw tokens_.error(fmt::format("{} has no probability block", in_quotes(node.name)));
    }
    parents_first(network_);
    return std::move(network_);
  }

 private:
  /// Commas part the levels if that gives their number. Otherwise spaces do too.
  std::vector<std::string> read_levels(double count) {
    auto ahead = tokens_;
    std::vector<std::string> levels;
    while (!ahead.skip("}")) levels.push_back(ahead.name(",}", is_any));
    if (static_cast<double>(levels.size()) == count) {
      tokens_ = ahead;
      return levels;
    }
    for (levels.clear(); !tokens_.skip("}");) levels.push_back(tokens_.word());
    return levels;
  }

  void read_variable() {
    NamedNode node{.name = tokens_.name("{", is_any)};
    if (!places_.emplace(node.name, network_.size()).second)
      throw tokens_.error(fmt::format("{} is declared twice", in_quotes(node.name)));
    tokens_.expect("{");
    tokens_.skip_properties();
    for (const auto* token : {"type", "discrete", "["}) tokens_.expect(token);
    const double count = tokens_.number();
    for (const auto* token : {"]", "{"}) tokens_.expect(token);
    node.levels = read_levels(count);
    const auto different = std::set(node.levels.begin(), node.levels.end()).size();
    if (count < 1 || static_cast<double>(different) != count || different != node.levels.size()) {
      throw tokens_.error(fmt::format(
          "{} declares {} levels, but lists {}. Each must differ, with commas between them",
          in_quotes(node.name), count, list_names(node.levels)));
    }
    tokens_.skip(";");
    tokens_.skip_properties();
    tokens_.expect("}");
    network_.push_back(std::move(node));
  }

  NamedNode& declared() {
    const auto name = tokens_.name(
        ",|)", [&](std::string_view text) { return places_.contains(std::string(text)); });
    if (!places_.contains(name))
      throw tokens_.error(fmt::format("the variable {} has not been declared", in_quotes(name)));
    return network_[places_[name]];
  }

  std::vector<double> numbers(std::size_t count) {
    std::vector<double> values;
    while (!tokens_.skip(";")) values.push_back(tokens_.number());
    if (values.size() == count) return values;
    throw tokens_.error(
        fmt::format("there are {} probabilities, and not {}", values.size(), count));
  }

  std::size_t read_combination(const Parents& parents) {
    std::size_t index = 0;
    for (const auto* parent : parents) {
      const auto name = tokens_.name(",)", [&](std::string_view text) {
        return std::ranges::find(parent->levels, text) != parent->levels.end();
      });
      const auto level = std::ranges::find(parent->levels, name);
      if (level == parent->levels.end()) {
        throw tokens_.error(
            fmt::format("{} is not a level of {}", in_quotes(name), in_quotes(parent->name)));
      }
      index = index * parent->levels.size() + (level - parent->levels.begin());
    }
    tokens_.expect(")");
    return index;
  }

  void read_probability() {
    tokens_.expect("(");
    auto& node = declared();
    if (!described_.insert(node.name).second)
      throw tokens_.error(fmt::format("{} has two probability blocks", in_quotes(node.name)));
    Parents parents;
    std::size_t size = node.levels.size();
    for (tokens_.skip("|"); !tokens_.skip(")");) {
      parents.push_back(&declared());
      node.parents.push_back(parents.back()->name);
      size *= parents.back()->levels.size();
      if (cells_ + size > kMostTableCells)
        throw tokens_.error(fmt::format("the tables pass the limit of {} cells", kMostTableCells));
    }
    cells_ += size;
    tokens_.expect("{");
    tokens_.skip_properties();
    if (!tokens_.skip("}")) read_table(node, parents, size);
  }

  void read_table(NamedNode& node, const Parents& parents, std::size_t size) {
    const auto levels = node.levels.size();
    auto& table = node.probabilities = std::vector<double>(size, NAN);
    std::vector<double> fallback;
    for (; !tokens_.skip("}"); tokens_.skip_properties()) {
      if (tokens_.skip("default")) {
        fallback = numbers(levels);
      } else if (tokens_.skip("table")) {
        // In this form the node's own level varies slowest.
        const auto values = numbers(size);
        for (std::size_t i = 0; i < size; ++i)
          table[i] = values[i % levels * (size / levels) + i / levels];
      } else {
        tokens_.expect("(");
        const auto row = read_combination(parents);
        if (!std::isnan(table[row * levels]))
          throw tokens_.error(fmt::format("{} is given twice", spell(parents, row)));
        std::ranges::copy(numbers(levels), &table[row * levels]);
      }
    }
    for (std::size_t row = 0; row < size / levels; ++row) {
      const auto values = std::span(table).subspan(row * levels, levels);
      if (std::isnan(values[0])) std::ranges::copy(fallback, values.begin());
      const double total = std::reduce(values.begin(), values.end());
      if (std::isnan(total) || std::abs(total - 1) > kRounding) {
        throw tokens_.error(fmt::format(
            "the probabilities of {}{} {}", in_quotes(node.name),
            parents.empty() ? "" : " given " + spell(parents, row),
            std::isnan(total) ? "are missing" : fmt::format("sum to {:g}, and not 1", total)));
      }
      for (auto& value : values) value /= total;
    }
  }

  BifTokens tokens_;
  Network network_;
  std::map<std::string, std::size_t> places_;
  std::set<std::string> described_;
  std::size_t cells_ = 0;
};

}  // namespace

Network parse_bif(std::string_view text, std::string_view file) {
  auto network = BifReader(text, file).read();
  restore_names(network, text);
  return network;
}

std::string to_bif(Network network) {
  const auto comments = make_names_plain(network);
  std::string text = "network unknown {\n}\n";
  std::map<std::string_view, const NamedNode*> nodes;
  for (const auto& node : network) {
    nodes[node.name] = &node;
    text += fmt::format("variable {} {{\n  type discrete [ {} ] {{ {} }};\n}}\n", node.name,
                        node.levels.size(), fmt::join(node.levels, ", "));
  }
  for (const auto& node : network) {
    Parents parents;
    for (const auto& name : node.parents) parents.push_back(nodes.at(name));
    text += fmt::format("probability ( {}{}{} ) {{\n", node.name, parents.empty() ? "" : " | ",
                        fmt::join(node.parents, ", "));
    const auto levels = node.levels.size();
    for (std::size_t row = 0; row < node.probabilities.size() / levels; ++row) {
      text +=
          fmt::format("  {} {:#};\n", parents.empty() ? "table" : spell(parents, row),
                      fmt::join(std::span(node.probabilities).subspan(row * levels, levels), ", "));
    }
    text += "}\n";
  }
  return text + comments;
}

}  // namespace ergon::notation
