#include "sequence/notation/feature_template.hpp"

#include <charconv>

#include <utility>
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/lines.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

constexpr std::size_t kMostPieces = 10000;

/// Takes an integer and the mark after it.
std::optional<std::int32_t> take_number(std::string_view& rest, char mark) {
  const auto end = rest.find(mark);
  if (end == std::string_view::npos) return std::nullopt;
  auto digits = trim(rest.substr(0, end));
  if (digits.starts_with('+')) digits.remove_prefix(1);
  rest.remove_prefix(end + 1);
  std::int32_t value = 0;
  const auto [stop, status] = std::from_chars(digits.begin(), digits.end(), value);
  return status == std::errc() && stop == digits.end() ? std::optional(value) : std::nullopt;
}

std::vector<FeatureTemplate::Piece> parse_pieces(std::string_view rest, const Lines& lines) {
  std::vector<FeatureTemplate::Piece> pieces;
  for (auto macro = rest.find('%'); macro != std::string_view::npos; macro = rest.find('%')) {
    const std::string text(rest.substr(0, macro));
    const auto whole = rest.substr(macro);
    rest = whole.substr(std::min<std::size_t>(3, whole.size()));
    const auto row = take_number(rest, ',');
    const auto column = take_number(rest, ']');
    if (lower_case(whole.substr(0, 3)) != "%x[" || !row || !column || *column < 0)
      throw lines.error(fmt::format("{} is not like %x[row,column]", in_quotes(whole)));
    pieces.push_back({.text = text, .row = *row, .column = *column});
  }
  if (!rest.empty()) pieces.push_back({.text = std::string(rest)});
  return pieces;
}

void append_cell(std::string& name, std::span<const std::vector<std::string>> rows,
                 std::int64_t row, std::size_t column) {
  if (row < 0) {
    name += fmt::format("_B{}", row);
  } else if (row >= std::ssize(rows)) {
    name += fmt::format("_B+{}", row - std::ssize(rows) + 1);
  } else {
    name += rows[row][column];
  }
}

}  // namespace

FeatureTemplate::FeatureTemplate(const std::string& text, const std::string& file) : file_(file) {
  auto lines = Lines::of(text, file);
  std::size_t pieces = 0;
  while (const auto next = lines.next()) {
    const auto line = trim(*next);
    if (line.empty() || line.starts_with('#')) continue;
    const auto kind = lower_case(line.substr(0, 1));
    if (kind != "u" && kind != "b")
      throw lines.error(
          fmt::format("a template's line starts with U, B or #, but this is {}", in_quotes(line)));
    if (line.size() == 1 && kind == "b") {
      has_transitions_ = true;
      continue;
    }
    patterns_.push_back({.pieces = parse_pieces(line, lines),
                         .on_transition = kind == "b",
                         .line = lines.number()});
    pieces += patterns_.back().pieces.size();
    if (pieces > kMostPieces)
      throw lines.error(
          fmt::format("the template has more than the limit of {} parts", kMostPieces));
  }
  if (patterns_.empty())
    throw bad_input("{} makes no attributes. Add lines such as U00:%x[0,0].", file);
}

void FeatureTemplate::require_columns(std::size_t columns, std::string_view data) const {
  for (const auto& pattern : patterns_) {
    for (const auto& piece : pattern.pieces) {
      if (std::cmp_less(piece.column, columns)) continue;
      throw bad_input(
          "{}, line {}: %x[{},{}] points past the columns. {} has {} before the label, counted "
          "from 0.",
          file_, pattern.line, piece.row, piece.column, data, columns);
    }
  }
}

void FeatureTemplate::expand(std::span<const std::vector<std::string>> rows,
                             std::vector<Item>& items) const {
  items.resize(rows.size());
  std::int64_t bytes = 0;
  for (std::int64_t t = 0; t < std::ssize(rows); ++t) {
    items[t].resize(patterns_.size());
    for (std::size_t p = 0; p < patterns_.size(); ++p) {
      auto& attribute = items[t][p];
      attribute.name.clear();
      attribute.on_transition = patterns_[p].on_transition;
      for (const auto& piece : patterns_[p].pieces) {
        attribute.name += piece.text;
        if (piece.column >= 0) append_cell(attribute.name, rows, t + piece.row, piece.column);
        if (bytes + std::ssize(attribute.name) > kLargestSequenceBytes)
          throw bad_input(
              "{} expands one sequence to more than the limit of {} bytes. End each sequence with "
              "an empty line.",
              file_, kLargestSequenceBytes);
      }
      bytes += static_cast<std::int64_t>(sizeof(Attribute) + attribute.name.size());
    }
  }
}

}  // namespace ergon::notation
