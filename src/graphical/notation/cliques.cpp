#include "graphical/notation/cliques.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

using Cliques = std::vector<std::vector<std::size_t>>;

struct Grid {
  std::uint32_t rows = 0;
  std::uint32_t columns = 0;
};

/// Anything else that starts with `grid:` may be a clique with a column of that name.
std::optional<Grid> parse_grid(std::string_view word) {
  if (!word.starts_with("grid:")) return std::nullopt;
  Grid grid;
  const auto rows = std::from_chars(word.begin() + 5, word.end(), grid.rows);
  if (rows.ec != std::errc() || rows.ptr == word.end() || *rows.ptr != 'x') return std::nullopt;
  const auto columns = std::from_chars(rows.ptr + 1, word.end(), grid.columns);
  if (columns.ec != std::errc() || columns.ptr != word.end()) return std::nullopt;
  return grid;
}

Cliques grid_edges(Grid grid, std::size_t count) {
  if (std::uint64_t{grid.rows} * grid.columns != count) {
    throw bad_input("a grid of {} by {} does not fit {} columns. Change it, or choose the columns.",
                    grid.rows, grid.columns, count);
  }
  Cliques edges;
  for (std::size_t i = 0; i < count; ++i) {
    if ((i + 1) % grid.columns != 0) edges.push_back({i, i + 1});
    if (i + grid.columns < count) edges.push_back({i, i + grid.columns});
  }
  return edges;
}

Cliques all_pairs(std::size_t count) {
  if (2 * count * count > kMostTableCells)
    throw bad_input("{} columns have too many pairs to fit. List the cliques.", count);
  Cliques pairs;
  for (std::size_t i = 0; i < count; ++i) {
    for (auto j = i + 1; j < count; ++j) pairs.push_back({i, j});
  }
  return pairs;
}

std::vector<std::vector<std::string>> parse_list(std::string_view text) {
  std::vector<std::vector<std::string>> cliques(1);
  for (auto rest = text;; rest.remove_prefix(1)) {
    cliques.back().push_back(take_name(rest, ",:"));
    if (cliques.back().back().empty()) {
      throw bad_input(
          "the cliques {} have an empty name. Write them like A:B,B:C:D, or as pairs, chain or "
          "grid:RxC.",
          in_quotes(text));
    }
    if (rest.empty()) return cliques;
    if (rest.front() == ',') cliques.emplace_back();
  }
}

}  // namespace

std::vector<std::string> columns_in_cliques(std::string_view text) {
  const auto word = lower_case(trim(text));
  if (word == "pairs" || word == "chain" || parse_grid(word)) return {};
  std::vector<std::string> columns;
  for (const auto& clique : parse_list(text)) {
    for (const auto& name : clique) {
      if (std::ranges::count(columns, lower_case(name),
                             [](const auto& column) { return lower_case(column); }) == 0)
        columns.push_back(name);
    }
  }
  return columns;
}

Cliques parse_cliques(std::string_view text, const std::vector<std::string>& columns) {
  const auto word = lower_case(trim(text));
  const auto count = columns.size();
  if (word == "pairs") return all_pairs(count);
  if (word == "chain")
    return grid_edges({.rows = 1, .columns = static_cast<std::uint32_t>(count)}, count);
  if (const auto grid = parse_grid(word)) return grid_edges(*grid, count);
  Cliques cliques;
  for (const auto& names : parse_list(text))
    cliques.push_back(require_columns(columns, names, "the model"));
  return cliques;
}

}  // namespace ergon::notation
