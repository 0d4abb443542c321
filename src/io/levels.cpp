#include "io/levels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace ergon::io {
namespace {

/// A code such as 007, or one too long for a float, is a word.
std::optional<double> level_number(std::string_view cell, NumberStyle style) {
  const bool is_padded = cell.size() > 1 && cell[0] == '0' && cell[1] >= '0' && cell[1] <= '9';
  const auto number = is_padded ? std::nullopt : parse_number(cell, style);
  return number && std::abs(*number) < 1e15 ? std::optional(*number + 0.0) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> find_level(const std::vector<std::string>& levels, std::string_view cell,
                                      NumberStyle style) {
  if (const auto exact = std::ranges::find(levels, cell); exact != levels.end())
    return exact - levels.begin();
  const auto number = level_number(cell, style);
  const auto lower = lower_case(cell);
  const auto fits = [&](const std::string& level) {
    return number ? level_number(level, {}) == number : lower_case(level) == lower;
  };
  if (std::ranges::count_if(levels, fits) != 1) return std::nullopt;
  return std::ranges::find_if(levels, fits) - levels.begin();
}

Spellings::Spellings(const Heading& table, std::vector<double> missing,
                     const std::vector<std::string>& levels)
    : style_(table.style), has_nulls_(table.has_nulls), missing_(std::move(missing)) {
  std::ranges::copy_if(levels, std::back_inserter(kept_words_), is_missing);
}

std::int32_t Spellings::code_of(std::string_view cell) {
  if (const auto known = all_.find(cell); known != Vocabulary::kUnknown) return known;
  const auto number = parse_number(cell, style_);
  const bool is_word = !cell.empty() && (has_nulls_ || std::ranges::count(kept_words_, cell) > 0);
  if ((is_missing(cell) && !is_word) || (number && std::ranges::count(missing_, *number) > 0))
    return kMissing;
  return all_.add(cell);
}

void Spellings::encode(const arrow::StringArray& cells, std::vector<std::int32_t>& codes) {
  for (std::int64_t i = 0; i < cells.length(); ++i)
    codes.push_back(cells.IsNull(i) ? kMissing : code_of(unguard_formula(trim(cells.GetView(i)))));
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
