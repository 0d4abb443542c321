#include "io/cells/date_fields.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace ergon::io {
namespace {

using Field = DateFields::Field;

constexpr std::size_t kLongestDate = 64;

constexpr std::string_view kMonths = " jan feb mar apr may jun jul aug sep sept oct nov dec ";
constexpr std::string_view kFullMonths =
    " january february march april june july august september october november december ";
constexpr std::string_view kWeekdays = " mon tue tues wed thu thur thurs fri sat sun ";
constexpr std::string_view kFullWeekdays =
    " monday tuesday wednesday thursday friday saturday sunday ";

/// By hours ahead of UTC. The American ones are as in RFC 5322. IST could be one of three.
constexpr std::array<std::pair<int, std::string_view>, 16> kZones{{{-10, " hst "},
                                                                   {-9, " akst "},
                                                                   {-8, " akdt pst "},
                                                                   {-7, " mst pdt "},
                                                                   {-6, " cst mdt "},
                                                                   {-5, " cdt est "},
                                                                   {-4, " edt "},
                                                                   {0, " gmt utc wet z "},
                                                                   {1, " bst cet mez west "},
                                                                   {2, " cest eet mesz sast "},
                                                                   {3, " eest msk "},
                                                                   {8, " awst hkt sgt "},
                                                                   {9, " jst kst "},
                                                                   {10, " aest "},
                                                                   {11, " aedt "},
                                                                   {12, " nzst "}}};

bool is_recent_year(std::string_view digits) {
  return digits.size() >= 4 && (digits.starts_with("19") || digits.starts_with("20"));
}

int number_in(std::string_view digits) {
  return static_cast<int>(parse_number(digits, {}).value_or(0));
}

class Splitter {
 public:
  explicit Splitter(std::string_view text) : rest_(text) {}

  std::optional<DateFields> split() {
    while (!rest_.empty()) {
      if (is_digit(rest_[0]) ? take_digits() : take_word()) continue;
      if (rest_.find_first_of(" ,./-_:") != 0) return std::nullopt;
      date_.end += take(1);
    }
    return name_date() ? std::optional(date_) : std::nullopt;
  }

 private:
  std::string take(std::size_t size) {
    return std::string(std::exchange(rest_, rest_.substr(size)).substr(0, size));
  }

  [[nodiscard]] std::size_t digits_at(std::size_t first) const {
    if (first >= rest_.size()) return 0;
    return std::min(rest_.find_first_not_of(kDigits, first), rest_.size()) - first;
  }

  void add(std::string text, char letter) {
    date_.fields.push_back(
        {.before = std::exchange(date_.end, {}), .text = std::move(text), .letter = letter});
  }

  [[nodiscard]] std::size_t date_parts() const {
    return std::ranges::count_if(date_.fields, [](const Field& field) {
      return std::string_view("?YmdbB").find(field.letter) != std::string_view::npos;
    });
  }

  bool take_digits() {
    const auto size = digits_at(0);
    const bool has_colon =
        size <= 2 && rest_.substr(size).starts_with(':') && digits_at(size + 1) == 2;
    if (!date_.has("HI") && (has_colon || date_parts() == 3)) return take_time();
    if (size >= 8 && date_parts() == 0 && is_recent_year(rest_)) {
      for (const char letter : {'Y', 'm', 'd'}) add(take(letter == 'Y' ? 4 : 2), letter);
      return true;
    }
    if (size != 4 && size > 2) return false;
    add(take(size), size == 4 ? 'Y' : DateFields::kOpen);
    if (is_listed(" st nd rd th ", lower_case(rest_.substr(0, 2)))) take(2);
    return true;
  }

  bool take_time() {
    const auto size = digits_at(0);
    if (size > 6 || (size > 2 && size % 2 == 1) ||
        (!date_.end.empty() && date_.end.find_first_not_of("./") == std::string::npos))
      return false;
    add(take(std::min<std::size_t>(size, 2)), 'H');
    hour_ = date_.fields.size() - 1;
    const std::string mark(size > 2 || rest_.find_first_of(":.") != 0 ? "" : rest_.substr(0, 1));
    for (const char letter : {'M', 'S'}) {
      if (!rest_.starts_with(mark) || digits_at(mark.size()) < 2) return digits_at(0) == 0;
      date_.end = take(mark.size());
      add(take(2), letter);
    }
    if (const auto decimals = digits_at(1); decimals > 0 && rest_.find_first_of(".,") == 0) {
      date_.end = take(1);
      date_.microseconds = std::round(1e6 * parse_number("." + take(decimals), {}).value_or(0));
      date_.decimals = static_cast<int>(std::min<std::size_t>(decimals, 9));
      add("", 'f');
    }
    return digits_at(0) == 0;
  }

  /// Such as +01:00, -0500 or +1.
  bool take_offset() {
    const auto size = digits_at(1);
    if (!date_.has("HI") || rest_.find_first_of("+-") != 0 || size == 0 || size == 3 || size > 4 ||
        date_.offset.value_or(0) != 0)
      return false;
    const bool has_colon =
        size <= 2 && rest_.substr(1 + size).starts_with(':') && digits_at(size + 2) == 2;
    const auto text = take(1 + size + (has_colon ? 3 : 0));
    const int hours = number_in(text.substr(1, std::min<std::size_t>(size, 2)));
    const int minutes = size == 4 || has_colon ? number_in(text.substr(text.size() - 2)) : 0;
    date_.offset = (text[0] == '-' ? -60 : 60) * (60 * hours + minutes);
    date_.end += text;
    is_sound_ &= hours <= 14 && minutes < 60;
    return true;
  }

  bool take_half_of_day() {
    for (const std::string_view half : {"a.m.", "p.m.", "am", "pm"}) {
      if (!date_.has("H") || date_.has("p") || lower_case(rest_.substr(0, half.size())) != half)
        continue;
      take(half.size());
      auto& hour = date_.fields[hour_];
      const int number = number_in(hour.text);
      const bool counts_to_twelve = number >= 1 && number <= 12;
      is_sound_ &= counts_to_twelve || (number > 12) == (half[0] == 'p');
      if (counts_to_twelve) hour.letter = 'I';
      add(counts_to_twelve ? std::string{half[0], 'm'} : "", 'p');
      return true;
    }
    return false;
  }

  bool take_word() {
    if (take_offset() || take_half_of_day()) return true;
    const std::size_t size = std::ranges::find_if_not(rest_, is_letter) - rest_.begin();
    const auto word = lower_case(rest_.substr(0, size));
    const auto* const zone = std::ranges::find_if(
        kZones, [&](const auto& entry) { return is_listed(entry.second, word); });
    if (size == 0) return false;
    if (is_listed(kMonths, word) || is_listed(kFullMonths, word)) {
      add(take(size).substr(0, 3), is_listed(kMonths, word) ? 'b' : 'B');
    } else if (is_listed(kWeekdays, word) || is_listed(kFullWeekdays, word)) {
      take(size);
      add("", is_listed(kWeekdays, word) ? 'a' : 'A');
    } else if (zone != kZones.end() && date_.has("HI") &&
               date_.offset.value_or(3600 * zone->first) == 3600 * zone->first) {
      date_.offset = 3600 * zone->first;
      date_.end += take(size);
    } else if (is_listed(" t at of ", word) && !date_.fields.empty() && size < rest_.size()) {
      date_.end += take(size);
    } else {
      return false;
    }
    return true;
  }

  /// Names the numbers that their neighbours leave no doubt about. False if they make no date.
  bool name_date() {
    std::vector<Field*> parts;
    std::string shape;
    for (auto& field : date_.fields) {
      if (std::string_view("?YmdbB").find(field.letter) == std::string_view::npos) continue;
      parts.push_back(&field);
      shape += field.letter == 'B' ? 'b' : field.letter;
    }
    if (!is_sound_ || date_.fields.empty() || !date_.fields[0].before.empty()) return false;
    if (shape.empty()) {
      // With no date, it may be a duration.
      auto& hour = date_.fields[hour_].text;
      if (const int hours = number_in(hour); hours >= 24) {
        date_.microseconds += 3600e6 * (hours - hours % 24);
        hour = std::to_string(100 + hours % 24).substr(1);
      }
      return date_.has("Mp") && !date_.has("aA");
    }
    // A spreadsheet shows a month as Mar-24, and a day as 24-Mar.
    if (shape == "b?" && parts[1]->before == "-" && parts[1]->text.size() == 2 &&
        !date_.has("HI")) {
      parts[1]->letter = 'y';
      return true;
    }
    if (shape.find_first_of("bm") == std::string::npos && !are_joined_alike(parts)) return false;
    constexpr std::array<std::pair<std::string_view, std::string_view>, 15> kShapes{{{"Ymd", "Ymd"},
                                                                                     {"Y??", "Ymd"},
                                                                                     {"??Y", "??Y"},
                                                                                     {"???", "???"},
                                                                                     {"Y?", "Ym"},
                                                                                     {"?Y", "mY"},
                                                                                     {"?bY", "dbY"},
                                                                                     {"b?Y", "bdY"},
                                                                                     {"Yb?", "Ybd"},
                                                                                     {"?b?", "dby"},
                                                                                     {"b??", "bdy"},
                                                                                     {"bY", "bY"},
                                                                                     {"Yb", "Yb"},
                                                                                     {"b?", "bd"},
                                                                                     {"?b", "db"}}};
    const auto* const known =
        std::ranges::find(kShapes, shape, &decltype(kShapes)::value_type::first);
    if (known == kShapes.end()) return false;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (parts[i]->letter == DateFields::kOpen) parts[i]->letter = known->second[i];
    }
    return true;
  }

  static bool are_joined_alike(const std::vector<Field*>& parts) {
    if (parts.size() < 2) return false;
    const auto& mark = parts[1]->before;
    // 2024.03 is a number, and 1001-02 a code.
    if (parts.size() == 2)
      return (mark == "-" || mark == "/") &&
             is_recent_year(parts[parts[0]->letter == 'Y' ? 0 : 1]->text);
    return mark.find_first_of("./-") == 0 && mark == parts[2]->before;
  }

  std::string_view rest_;
  DateFields date_;
  std::size_t hour_ = 0;  // Its place among the fields.
  bool is_sound_ = true;
};

}  // namespace

bool DateFields::has(std::string_view letters) const {
  return std::ranges::any_of(fields, [&](const Field& field) {
    return letters.find(field.letter) != std::string_view::npos;
  });
}

char DateFields::separator() const {
  const auto first = std::ranges::find(fields, kOpen, &Field::letter);
  return fields.end() - first > 1 ? first[1].before[0] : '\0';
}

std::vector<Field> DateFields::named(DateOrder order) const {
  if (order == DateOrder::year_first && has_open_order() && has("Y")) return {};
  const auto* letter = std::array{"dmy", "mdy", "ymd"}[static_cast<std::size_t>(order)];
  auto all = fields;
  for (auto& field : all) {
    if (field.letter == kOpen) field.letter = *letter++;
    if (field.letter == 'y' && field.text.size() != 2) return {};
  }
  return all;
}

std::optional<DateFields> split_date(std::string_view cell) {
  if (cell.size() > kLongestDate || cell.find_first_of(kDigits) == std::string_view::npos)
    return std::nullopt;
  // pandas writes 20240309.0 in a column of whole numbers that has a gap.
  if (cell.ends_with(".0") && cell.find_first_not_of(kDigits) == cell.size() - 2)
    cell.remove_suffix(2);
  return Splitter(with_plain_marks(cell)).split();
}

}  // namespace ergon::io
