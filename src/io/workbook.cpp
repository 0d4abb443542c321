// FreeXL would be the library for all of this. But it takes inline text for nothing, a formula's
// text for 0 and Excel's own date formats for numbers, and says nothing.

#include "io/workbook.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/cells/amounts.hpp"
#include "io/cells/dates.hpp"
#include "io/zipped_xml.hpp"

namespace ergon::io {
namespace {

using Element = ZippedXml::Element;

constexpr std::size_t kMostRows = 1 << 20;  // Excel's own limit.
constexpr std::size_t kSampledTexts = 5000;
constexpr double kLongestDuration = 1000;  // In days. A longer time of day is a date and a time.

std::size_t index_in(std::string_view text) {
  return static_cast<std::size_t>(std::clamp(parse_number(text, {}).value_or(0), 0.0, 1e15));
}

/// The first section of a number's format, taken apart.
struct FormatCode {
  std::string letters;  ///< That stand for parts of the value, in lower case.
  std::string literal;  ///< What is shown as it is.
  bool counts_time = false;

  explicit FormatCode(std::string_view code) {
    for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
      const auto rest = lower_case(code.substr(at, 3));
      counts_time |= is_listed(" [h] [hh [m] [mm [s] [ss ", rest);
      if (rest.find_first_of("\"[") == 0) {
        at = take_enclosed(code, at);
      } else if (rest.find_first_of("\\_*") == 0 && rest.size() > 1) {
        if (rest[0] == '\\') literal += rest[1];
        ++at;
      } else {
        (rest[0] == '$' || static_cast<unsigned char>(rest[0]) >= 0x80 ? literal : letters) +=
            rest[0];
      }
    }
    std::erase_if(literal, [](char c) { return c == '(' || c == ')'; });
  }

  /// Gives where it ends.
  std::size_t take_enclosed(std::string_view code, std::size_t first) {
    const bool is_quoted = code[first] == '"';
    const auto end = std::min(code.find(is_quoted ? '"' : ']', first + 1), code.size());
    const auto inside = code.substr(first + 1, end - first - 1);
    if (is_quoted) literal += inside;
    // [$€-407] is a sign, and a language's number.
    if (!is_quoted && inside.starts_with('$')) literal += inside.substr(1, inside.find('-') - 1);
    return end;
  }

  [[nodiscard]] bool has(const char* any) const {
    return letters.find_first_of(any) != std::string::npos;
  }
};

/// What a number's format says about its meaning.
struct Style {
  enum class Kind : std::uint8_t { number, per_cent, date, time, duration };

  Kind kind = Kind::number;
  std::size_t digits = 0;  ///< Of a code with leading zeros.
  std::string currency = {};

  static Style of_code(std::string_view text) {
    if (text.size() > 1 && text.find_first_not_of('0') == std::string_view::npos)
      return {.digits = std::min<std::size_t>(text.size(), 32)};
    const FormatCode code(text);
    if (code.counts_time) return {.kind = Kind::duration};
    if (code.has("hs") && !code.has("dy")) return {.kind = Kind::time};
    if (code.has("dmy")) return {.kind = Kind::date};
    if (code.has("%")) return {.kind = Kind::per_cent};
    const auto sign = trim(code.literal);
    return {.currency = is_currency(sign) ? std::string(sign) : ""};
  }

  /// ECMA-376 numbers these, and a file does not spell them out.
  static Style built_in(std::size_t id) {
    const auto within = [&](std::size_t first, std::size_t last) {
      return id >= first && id <= last;
    };
    if (within(9, 10)) return {.kind = Kind::per_cent};
    if (id == 46) return {.kind = Kind::duration};
    if (within(18, 21) || within(32, 33) || within(45, 47)) return {.kind = Kind::time};
    return {.kind = within(14, 22) || within(27, 36) || within(50, 58) ? Kind::date : Kind::number};
  }
};

/// Text comes in runs. A run inside `rPh` only says how to pronounce it.
struct Runs {
  std::string text;
  bool is_phonetic = false;

  void start(const Element& element) { is_phonetic |= element.name == "rPh"; }
  void end(std::string_view name, const std::string& run) {
    if (name == "t" && !is_phonetic) text += run;
    is_phonetic &= name != "rPh";
  }
};

class Workbook {
 public:
  Workbook(std::string_view bytes, const std::string& file, char decimal)
      : parts_(bytes, file), file_(file), decimal_(decimal) {
    if (!parts_.has("xl/workbook.xml"))
      throw bad_input(
          "{} is a zip archive but no .xlsx workbook: it may be .ods, .npz or a model. Give a "
          "table: CSV, .xlsx, Parquet or .npy.",
          file);
  }

  Sheet read(const std::string& sheet) {
    const auto id = choose(sheet);
    std::string entry;
    std::map<std::string, std::string> by_type;
    parts_.read("xl/_rels/workbook.xml.rels", [&](const Element& element) {
      const auto target =
          (std::filesystem::path("/xl") / element["Target"]).lexically_normal().relative_path();
      if (element["Id"] == id) entry = target;
      by_type[std::filesystem::path(element["Type"]).filename()] = target;
    });
    if (by_type.contains("sharedStrings")) read_strings(by_type["sharedStrings"]);
    if (by_type.contains("styles")) read_styles(by_type["styles"]);
    parts_.read(entry, std::bind_front(&Workbook::start, this),
                std::bind_front(&Workbook::end, this));
    return {.csv = padded(), .texts = std::move(texts_)};
  }

 private:
  std::string choose(const std::string& sheet) {
    std::vector<std::string> names;
    std::vector<std::string> ids;
    parts_.read("xl/workbook.xml", [&](const Element& element) {
      if (element.name == "workbookPr" && is_listed(" 1 true ", element["date1904"]))
        first_day_ = -24107;
      if (element.name != "sheet" ||
          (sheet.empty() && is_listed(" hidden veryHidden ", element["state"])))
        return;
      names.emplace_back(element["name"]);
      ids.emplace_back(element["id"]);
    });
    if (sheet.empty() && names.size() == 1) return ids[0];
    if (const auto found = sheet.empty() ? std::nullopt : find_column(names, sheet, file_))
      return ids[*found];
    throw bad_input("{} has {}the sheets {}. Pass one of them as `sheet`.", file_,
                    sheet.empty() ? "" : fmt::format("no sheet {}, but ", in_quotes(sheet)),
                    list_names(names));
  }

  void read_strings(const std::string& entry) {
    parts_.read(entry, std::bind_front(&Runs::start, &runs_),
                [&](std::string_view name, const std::string& text) {
                  runs_.end(name, text);
                  if (name == "si") strings_.push_back(std::exchange(runs_.text, {}));
                });
  }

  void read_styles(const std::string& entry) {
    std::map<std::size_t, Style> own;
    std::string list;
    parts_.read(entry, [&](const Element& element) {
      if (is_listed(" numFmts cellXfs cellStyleXfs dxfs ", element.name)) list = element.name;
      const auto id = index_in(element["numFmtId"]);
      if (list == "numFmts" && element.name == "numFmt")
        own[id] = Style::of_code(element["formatCode"]);
      if (list == "cellXfs" && element.name == "xf")
        styles_.push_back(own.contains(id) ? own[id] : Style::built_in(id));
    });
  }

  void start(const Element& element) {
    runs_.start(element);
    if (element.name == "row") {
      const auto count = std::max(index_in(element["r"]), rows_.size() + 1);
      require(count <= kMostRows, "too many rows");
      rows_.resize(count);
      column_ = 0;
    }
    has_formula_ |= element.name == "f";
    if (element.name != "c") return;
    require(!rows_.empty(), "a cell outside its rows");
    std::size_t column = 0;
    for (const char c : element["r"].substr(0, 3)) {
      if (c >= 'A' && c <= 'Z') column = 26 * column + (c - 'A' + 1);
    }
    column_ = std::max(column, column_ + 1);
    type_ = element["t"];
    const auto style = index_in(element["s"]);
    style_ = style < styles_.size() ? styles_[style] : Style();
    runs_ = {};
    has_formula_ = false;
  }

  void end(std::string_view name, const std::string& text) {
    runs_.end(name, text);
    if (name == "v") runs_.text = text;
    if (name != "c") return;
    if (has_formula_ && runs_.text.empty() && type_ != "str")
      throw bad_input(
          "{}, line {}: a formula has never been worked out. Open the workbook in a spreadsheet, "
          "and save it.",
          file_, rows_.size());
    const auto value = runs_.text.empty() ? "" : spelt(runs_.text);
    if (value.empty()) return;
    if (is_listed(" s str inlineStr ", type_) && texts_.size() < kSampledTexts &&
        value.size() < 64 && value.find_first_of(kDigits) != std::string::npos)
      texts_.emplace_back(trim(value));
    const auto cell = quoted(value);
    auto& row = rows_.back();
    require(column_ > row.cells, "a cell inside another");
    row.text.append(column_ - std::max<std::size_t>(row.cells, 1), ',') += cell;
    row.cells = column_;
    width_ = std::max(width_, column_);
    // A few bytes of XML can name a long shared text, or a cell far from the others.
    size_ += cell.size();
    if (std::cmp_greater(size_ + width_ * rows_.size(), kLargestWorkbookBytes))
      throw bad_input("{} expands to more than the limit of {} bytes. Save the sheet as CSV.",
                      file_, kLargestWorkbookBytes);
  }

  [[nodiscard]] std::string spelt(const std::string& value) const {
    if (type_ == "s") {
      require(index_in(value) < strings_.size(), "a text that it does not list");
      return strings_[index_in(value)];
    }
    if (type_ == "b") return value == "1" ? "TRUE" : "FALSE";
    const auto number = type_.empty() || type_ == "n" ? parse_number(value, {}) : std::nullopt;
    if (!number || !std::isfinite(*number)) return value;
    // A day's fraction is good to about a millisecond.
    const double seconds = std::round(*number * kDay * 1e3) / 1e3;
    const bool is_within_day = seconds >= 0 && seconds < kDay;
    if (style_.kind == Style::Kind::time && is_within_day)
      return spell_iso(seconds, /*with_time=*/true).substr(std::string_view("1970-01-01 ").size());
    if (style_.kind == Style::Kind::date ||
        (style_.kind == Style::Kind::time && *number > kLongestDuration)) {
      // Excel counts a 29 February in 1900.
      const double day = first_day_ + (first_day_ == kFirstDay && *number < 60 ? 1 : 0);
      return spell_iso(seconds + day * kDay);
    }
    auto text = fmt::format("{:0>{}}", fmt::to_string(*number), *number < 0 ? 0 : style_.digits);
    if (style_.kind == Style::Kind::per_cent) text = fmt::format("{:.15g}%", 100 * *number);
    if (style_.kind == Style::Kind::time || style_.kind == Style::Kind::duration)
      text = fmt::to_string(seconds);
    std::ranges::replace(text, '.', decimal_);
    return text.insert(text.starts_with('-') ? 1 : 0, style_.currency);
  }

  /// On one line, so that a message's line is the sheet's row.
  static std::string quoted(std::string cell) {
    for (const auto* line_end : {"_x000D_", "\r"}) replace_all(cell, line_end, "");
    std::ranges::replace(cell, '\n', ' ');
    if (cell.find_first_of(",\"") == std::string::npos) return cell;
    replace_all(cell, "\"", "\"\"");
    return '"' + cell + '"';
  }

  /// Without the empty columns that are to the left of the table.
  [[nodiscard]] std::string padded() const {
    auto margin = width_;
    for (const auto& row : rows_) margin = std::min(margin, row.text.find_first_not_of(','));
    std::string all;
    for (const auto& [text, cells] : rows_) {
      if (cells > 0) all.append(text, margin).append(width_ - cells, ',');
      all += '\n';
    }
    return all;
  }

  void require(bool holds, std::string_view fault) const {
    if (!holds) throw bad_input("cannot read {}: it has {}. Save it again.", file_, fault);
  }

  struct Row {
    std::string text;
    std::size_t cells = 0;
  };

  static constexpr double kFirstDay = -25569;  // Excel's day 0, from 1970.

  ZippedXml parts_;
  std::string file_;
  char decimal_;
  double first_day_ = kFirstDay;
  std::vector<std::string> strings_;
  std::vector<Style> styles_;
  std::vector<Row> rows_;
  std::vector<std::string> texts_;
  std::size_t width_ = 0;
  std::size_t size_ = 0;

  // Of the latest cell.
  std::size_t column_ = 0;  // From 1.
  std::string type_;
  Style style_;
  Runs runs_;
  bool has_formula_ = false;
};

}  // namespace

Sheet read_sheet(std::string_view bytes, const std::string& file, const std::string& name,
                 char decimal) {
  return Workbook(bytes, file, decimal).read(name);
}

}  // namespace ergon::io
