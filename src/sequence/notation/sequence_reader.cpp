#include "sequence/notation/sequence_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"

namespace ergon::notation {
namespace {

constexpr std::string_view kWeightMark = "@weight:";

std::string_view take_field(std::string_view& rest) {
  const auto field = rest.substr(0, rest.find('\t'));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

/// Takes text up to an unescaped colon, or all of it. The only escapes are \: and \\.
std::string take_unescaped(std::string_view& rest, bool to_colon) {
  std::string text;
  for (;;) {
    const auto* mark =
        std::ranges::find_if(rest, [&](char c) { return c == '\\' || (c == ':' && to_colon); });
    text.append(rest.substr(0, mark - rest.begin()));
    rest = {mark, rest.end()};
    if (!rest.starts_with('\\')) return text;
    if (rest.starts_with("\\:") || rest.starts_with("\\\\")) rest.remove_prefix(1);
    text += rest.front();
    rest.remove_prefix(1);
  }
}

}  // namespace

double SequenceReader::parse_weight(std::string_view text, std::string_view field) const {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  if (status == std::errc() && end == text.end() && std::abs(value) <= kLargestAttributeValue)
    return value;
  throw lines_.error(fmt::format(
      R"(the weight in {} is not a number within ±{}, with a decimal point. Write a colon in a name as \:)",
      in_quotes(field), kLargestAttributeValue));
}

Attribute SequenceReader::parse_attribute(std::string_view field) const {
  auto rest = field;
  Attribute attribute{.name = take_unescaped(rest, /*to_colon=*/true)};
  if (rest.size() > 1) attribute.value = parse_weight(rest.substr(1), field);
  return attribute;
}

void SequenceReader::read_attributes(std::string_view line, Sequence& sequence) {
  auto first = trim(take_field(line));
  if (first.starts_with(kWeightMark)) {
    sequence.weight = parse_weight(first.substr(kWeightMark.size()), first);
    if (sequence.weight < 0) throw lines_.error("the sequence's weight is negative");
    if (!line.empty()) throw lines_.error("@weight needs a line of its own");
    return;
  }
  if (first.starts_with("@weight"))
    throw lines_.error("a sequence's weight is written like @weight:2");
  if (line.empty() && first.find(' ') != std::string_view::npos) {
    throw lines_.error(
        fmt::format("{} has spaces and no tabs. CRFsuite's format separates with tabs, and a file "
                    "of columns needs `feature_template` when it is fitted",
                    in_quotes(first)));
  }
  if (first.empty() && format_.needs_labels)
    throw lines_.error("the line has no label before its first tab");
  has_labels_ = has_labels_ || !first.empty();
  sequence.labels.push_back(take_unescaped(first, /*to_colon=*/false));
  auto& item = sequence.items.emplace_back();
  item.reserve(1 + std::ranges::count(line, '\t'));
  while (!line.empty()) {
    if (const auto field = take_field(line); !field.empty()) item.push_back(parse_attribute(field));
  }
}

void SequenceReader::read_columns(std::string_view line, const FeatureTemplate& feature_template,
                                  Sequence& sequence) {
  auto& cells = rows_.emplace_back();
  for (auto start = line.find_first_not_of(" \t"); start != std::string_view::npos;) {
    const auto end = line.find_first_of(" \t", start);
    cells.emplace_back(line.substr(start, end - start));
    start = line.find_first_not_of(" \t", end);
  }
  if (width_ == 0) {
    width_ = cells.size();
    if (format_.columns == 0) format_.columns = width_ - 1;
    if (width_ != format_.columns + 1 && (format_.needs_labels || width_ != format_.columns)) {
      throw lines_.error(
          fmt::format("the row has {} columns, but the model takes {} and then {} label", width_,
                      format_.columns, format_.needs_labels ? "one more for the" : "an optional"));
    }
    feature_template.require_columns(format_.columns,
                                     fmt::format("{}, line {},", lines_.file(), lines_.number()));
  }
  if (cells.size() != width_)
    throw lines_.error(
        fmt::format("the row has {} columns, but the first row has {}. Fix or delete one of them",
                    cells.size(), width_));
  sequence.labels.push_back(width_ > format_.columns ? cells.back() : "");
}

bool SequenceReader::next(Sequence& sequence) {
  sequence.labels.clear();
  sequence.weight = 1;
  rows_.clear();
  if (!format_.feature_template) sequence.items.clear();

  std::int64_t bytes = 0;
  while (const auto line = lines_.next()) {
    const bool is_blank = line->empty() && !is_bare_item();
    if (is_blank && !sequence.labels.empty()) break;
    if (is_blank) continue;
    format_.feature_template ? read_columns(*line, *format_.feature_template, sequence)
                             : read_attributes(*line, sequence);
    const auto fields = rows_.empty() ? std::ranges::count(*line, '\t') : std::ssize(rows_.back());
    bytes += std::ssize(*line) + static_cast<std::int64_t>(sizeof(Attribute)) * (fields + 1);
    if (bytes > kLargestSequenceBytes)
      throw lines_.error(fmt::format(
          "the sequence takes more than the limit of {} bytes. End each with an empty line",
          kLargestSequenceBytes));
  }
  if (sequence.labels.empty() && !any_sequence_)
    throw bad_input("{} has no sequences. Add the data.", lines_.file());
  any_sequence_ = true;
  if (format_.feature_template) format_.feature_template->expand(rows_, sequence.items);
  return !sequence.labels.empty();
}

}  // namespace ergon::notation
