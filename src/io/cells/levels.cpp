#include "io/cells/levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "io/batches.hpp"

namespace ergon::io {
namespace {

/// A code such as 007, or one too long for a float, is a word.
std::optional<double> level_number(std::string_view cell, NumberStyle style) {
  const auto number = is_padded(cell) ? std::nullopt : parse_number(cell, style);
  return number && std::abs(*number) < 1e15 ? std::optional(*number + 0.0) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> find_level(const std::vector<std::string>& levels, std::string_view cell,
                                      NumberStyle style) {
  if (const auto exact = std::ranges::find(levels, cell); exact != levels.end())
    return exact - levels.begin();
  const auto number = level_number(cell, style);
  const auto composed = normalised(cell);
  const auto folded = normalised(cell, /*folds_case=*/true);
  const std::array<std::function<bool(const std::string&)>, 3> tests{
      [&](const auto& level) { return !number && normalised(level) == composed; },
      [&](const auto& level) {
        return number ? level_number(level, {}) == number : normalised(level, true) == folded;
      },
      // A spreadsheet drops a code's zeros.
      [&](const auto& level) {
        return number && is_padded(level) && parse_number(level, {}) == number;
      }};
  for (const auto& fits : tests) {
    if (composed && std::ranges::count_if(levels, fits) == 1)
      return std::ranges::find_if(levels, fits) - levels.begin();
  }
  return std::nullopt;
}

Spellings::Spellings(const Heading& table, std::vector<double> missing,
                     const std::vector<std::string>& levels)
    : file_(table.file),
      style_(table.style_of_levels()),
      has_nulls_(table.has_nulls),
      missing_(std::move(missing)) {
  std::ranges::copy_if(levels, std::back_inserter(kept_words_), is_missing);
}

std::int32_t Spellings::code_of(std::string_view cell) {
  if (const auto known = all_.find(cell); known != Vocabulary::kUnknown) return known;
  const bool is_word = !cell.empty() && (has_nulls_ || std::ranges::count(kept_words_, cell) > 0);
  if ((is_missing(cell) && !is_word) || is_marker(cell, style_, missing_)) return kMissing;
  const auto composed = normalised(cell);
  if (!composed)
    throw bad_input("{} has the cell {}, which is not UTF-8. Write its text as UTF-8.", file_,
                    in_quotes(cell));
  return all_.add(*composed);
}

void Spellings::encode(const arrow::StringArray& cells, std::vector<std::int32_t>& codes) {
  for (std::int64_t i = 0; i < cells.length(); ++i)
    codes.push_back(code_of(unguard_formula(cell_at(cells, i))));
}

Spellings::Sorted Spellings::sorted() const {
  std::map<std::pair<double, std::string>, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const auto number = level_number(all()[i], style_);
    groups[{number.value_or(INFINITY), number ? fmt::format("{}", *number) : all()[i]}].push_back(
        i);
  }
  Sorted result{.levels = {}, .level_of = std::vector<double>(all_.size())};
  for (const auto& [key, spellings] : groups) {
    for (const auto i : spellings) result.level_of[i] = static_cast<double>(result.levels.size());
    result.levels.push_back(key.second);
  }
  return result;
}

}  // namespace ergon::io
