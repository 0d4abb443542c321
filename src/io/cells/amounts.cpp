#include "io/cells/amounts.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace ergon::io {
namespace {

constexpr std::size_t kLongestAmount = 64;
constexpr std::size_t kLongestUnit = 16;
constexpr std::size_t kMostUnits = 16;

constexpr std::string_view kCurrencies =
    " aud brl cad chf cny czk dkk eur fr. gbp hkd huf inr jpy kr kr. krw kč mxn nok nzd pln rs rs. "
    "rub sek sgd try usd zar zł ";

constexpr std::string_view kScales = " % ‰ k K M B bn mn ";

/// In lower case and the singular. Lone letters that also name seats, flats and grades are left
/// out.
constexpr std::string_view kMeasures =
    " % ‰ ° °c °f ℃ ℉ bar bn bpm cal cc cl cm cm2 cm² day db deg ft ft2 ft² g gal gb ghz h "
    "ha hour hp hpa hr hz in inch k kb kcal kg khz kj km km/h km2 km² kmh kpa kv kw kwh l "
    "lb m m/s m2 m3 m² m³ ma mb mbar mg mhz mi mile min minute ml mm mn month mpa mpg mph "
    "ms mv mw mwh nm oz pa ppb ppm psi rpm s sec second sqft sqm t tb ton v w week wh yd "
    "year yr µg µm µs μg μm μs ";

bool may_be_unit(std::string_view suffix) {
  if (is_listed(" st nd rd th ", lower_case(suffix))) return false;  // An ordinal.
  auto unit = trim(suffix);
  if (unit.size() > 1 && (unit.back() == '2' || unit.back() == '3')) unit.remove_suffix(1);
  return unit.size() <= kLongestUnit && std::ranges::count(unit, ' ') < 2 &&
         !unit.starts_with('.') &&
         std::ranges::all_of(
             unit,
             [](char c) {
               return is_letter(c) || std::string_view(" $%./^").find(c) != std::string_view::npos;
             });
}

std::string singular(std::string_view unit) {
  auto lower = lower_case(unit);
  if (lower.size() > 2 && lower.ends_with('s') && !is_listed(kMeasures, lower)) lower.pop_back();
  return lower;
}

std::string currency_code(std::string_view currency) {
  for (const auto& [sign, code] : {std::pair("$", "usd"), std::pair("US$", "usd"),
                                   std::pair("€", "eur"), std::pair("£", "gbp")}) {
    if (currency == sign) return code;
  }
  return lower_case(currency);
}

/// Removes one such character, and says whether there was one.
bool take(std::string& text, char c) {
  const auto place = text.find(c);
  if (place != std::string::npos) text.erase(place, 1);
  return place != std::string::npos;
}

/// As some ledgers write it. 5-year is not negative.
bool has_trailing_minus(std::string_view suffix) {
  return suffix == "-" || (suffix.starts_with('-') && is_currency(trim(suffix.substr(1))));
}

/// Accountants write 732,- for no cents, and "$ -" for nothing.
std::string without_dashes(std::string text, char decimal) {
  const auto dash = text.find(std::string{decimal, '-'});
  if (dash != std::string::npos && dash > 0 && is_digit(text[dash - 1])) return text.erase(dash, 2);
  if (auto rest = text; take(rest, '-') && is_currency(trim(rest)))
    std::ranges::replace(text, '-', '0');
  return text;
}

/// Where the number that starts at `first` ends.
std::size_t end_of_number(std::string_view text, std::size_t first) {
  const auto has_digit = [&](std::size_t at) { return at < text.size() && is_digit(text[at]); };
  for (auto end = first;; ++end) {
    if (has_digit(end)) continue;
    const auto rest = text.substr(end);
    const bool is_exponent = rest.starts_with('e') || rest.starts_with('E');
    if (is_exponent && has_digit(end + 2) && (rest[1] == '-' || rest[1] == '+')) {
      ++end;
    } else if (!has_digit(end + 1) || (!is_exponent && rest.find_first_of(".,' ") != 0)) {
      return end;
    }
  }
}

}  // namespace

bool is_currency(std::string_view text) {
  if (is_listed(kCurrencies, lower_case(text))) return true;
  const auto letters = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (letters > 3) return false;
  text.remove_prefix(letters);
  utf8proc_int32_t sign = 0;
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                          &sign) == std::ssize(text) &&
         utf8proc_category(sign) == UTF8PROC_CATEGORY_SC;
}

std::optional<Amount> parse_amount(std::string_view cell, char decimal) {
  if (cell.size() > kLongestAmount) return std::nullopt;
  const auto text = without_dashes(with_plain_marks(cell), decimal);
  auto first = text.find_first_of(kDigits);
  if (first == std::string::npos) return std::nullopt;
  const auto end = end_of_number(text, first);
  if (first > 0 && text[first - 1] == decimal && (first == 1 || !is_letter(text[first - 2])))
    --first;

  Form form{.prefix = text.substr(0, first), .suffix = text.substr(end)};
  form.has_brackets = take(form.prefix, '(');
  if (form.has_brackets != take(form.suffix, ')')) return std::nullopt;
  const bool is_negative =
      form.has_brackets || take(form.prefix, '-') ||
      (!take(form.prefix, '+') && has_trailing_minus(form.suffix) && take(form.suffix, '-'));
  for (auto* part : {&form.prefix, &form.suffix}) {
    if (trim(*part).empty()) part->clear();
  }
  if (!(form.prefix.empty() || is_currency(trim(form.prefix))) || !may_be_unit(form.suffix))
    return std::nullopt;

  auto number = text.substr(first, end - first);
  if (const auto mark = number.find_first_of(decimal == '.' ? ",' " : ".' ");
      mark != std::string::npos) {
    form.group = number[mark] == '.' ? "," : number.substr(mark, 1);
    if (!ungroup(number, number[mark])) return std::nullopt;
  }
  const auto value = parse_number(number, {.decimal = decimal});
  if (!value || !std::isfinite(*value)) return std::nullopt;
  if (const auto mark = number.find(decimal); mark != std::string::npos)
    form.decimals =
        static_cast<int>(std::min(number.find_first_of("eE"), number.size()) - mark - 1);
  return Amount{.value = is_negative ? 0 - *value : *value, .form = form};
}

bool is_in_doubt(std::string_view cell, NumberStyle style) {
  if (style.grouped) return false;
  const auto own = parse_amount(cell, style.decimal);
  const auto other = own ? parse_amount(cell, style.decimal == '.' ? ',' : '.') : std::nullopt;
  if (!own || !other || own->value == other->value) return false;
  // Money seldom has three decimals, and dollars and pounds have no decimal comma.
  if (Unit(own->form).has_currency())
    return !style.is_settled && !is_listed(" $ £ ", trim(own->form.prefix));
  return !own->form.group.empty();
}

std::string spell_amount(double value, const Form& form, char decimal) {
  if (!form.is_marked() || !std::isfinite(value)) {
    auto text = fmt::to_string(value);
    std::ranges::replace(text, '.', decimal);
    return text;
  }
  std::array<char, 400> digits{};  // The longest double has 326.
  std::string text(
      digits.data(),
      std::to_chars(digits.begin(), digits.end(), std::abs(value), std::chars_format::fixed).ptr);
  const auto point = std::min(text.find('.'), text.size());
  auto decimals = text.substr(std::min(point + 1, text.size()));
  decimals.resize(std::max<std::size_t>(decimals.size(), form.decimals), '0');
  text.resize(point);
  const auto group = form.group == "," && decimal == ',' ? "." : form.group;
  for (auto at = point; at > 3;) text.insert(at -= 3, group);
  if (!decimals.empty()) text += decimal + decimals;
  text = form.prefix + text + form.suffix;
  if (value >= 0) return text;
  return form.has_brackets ? "(" + text + ")" : "-" + text;
}

std::optional<Amount> parse_sure_amount(std::string_view cell, char decimal) {
  if (const auto number = parse_number(cell, {.decimal = decimal, .grouped = true}))
    return Amount{.value = *number, .form = {}};
  const auto amount = parse_amount(cell, decimal);
  return amount && Unit(amount->form).is_well_known() ? amount : std::nullopt;
}

bool is_sure_amount(std::string_view cell) {
  return parse_sure_amount(cell, '.') || parse_sure_amount(cell, ',');
}

Unit::Unit(const Form& form) : currency_(trim(form.prefix)), measure_(trim(form.suffix)) {
  if (currency_.empty() && !measure_.empty() && is_currency(measure_)) currency_.swap(measure_);
}

bool Unit::is_scale() const {
  return is_listed(kScales, measure_) || (measure_ == "m" && !currency_.empty());
}

bool Unit::is_well_known() const {
  auto joined = singular(measure_);
  std::erase(joined, ' ');
  return measure_.empty() || is_listed(kMeasures, joined) || (is_scale() && !currency_.empty());
}

bool Unit::operator==(const Unit& other) const {
  if (currency_ == other.currency_ && measure_ == other.measure_) return true;
  const auto [own, others] = std::ranges::mismatch(measure_, other.measure_);
  // Milli is not mega, and a bit is no byte.
  const bool case_matters =
      measure_.size() == other.measure_.size() && own != measure_.end() && measure_.size() <= 3 &&
      std::equal(own + 1, measure_.end(), others + 1) && singular(measure_) != "min" &&
      (*own + *others == 'm' + 'M' || *own + *others == 'b' + 'B');
  return currency_code(currency_) == currency_code(other.currency_) &&
         singular(measure_) == singular(other.measure_) && !case_matters;
}

void AmountSurvey::add(const Amount& amount, const std::function<std::string()>& place) {
  const auto& own = amount.form;
  form_.decimals = cells_++ == 0 ? own.decimals : std::min(form_.decimals, own.decimals);
  form_.has_brackets |= own.has_brackets;
  if (form_.group.empty()) form_.group = own.group;
  const Unit unit(own);
  if (unit.is_none()) return;
  with_unit_ += amount.value != 0 ? 1 : 0;
  if (units_.empty()) std::tie(form_.prefix, form_.suffix) = std::tie(own.prefix, own.suffix);
  if (units_.size() < kMostUnits && std::ranges::find(units_, unit, &Use::unit) == units_.end())
    units_.push_back({.unit = unit, .place = place()});
}

bool AmountSurvey::are_measured(std::size_t different) const {
  const bool are_known =
      std::ranges::all_of(units_, [](const Use& use) { return use.unit.is_well_known(); });
  // A few sizes, such as 500 ml and 1 l, lose nothing as levels. Nor do 4G and 5G.
  const bool is_lone_letter = form_.suffix.size() == 1 && is_letter(form_.suffix[0]);
  if (different <= kFewLevels)
    return cells_ > 0 && are_known && units_.size() <= 1 && !is_lone_letter;
  return cells_ > 0 &&
         (are_known || units_.size() == 1 ||
          (units_.size() <= 3 && different > kManyLevels && form_.suffix.starts_with(' ')));
}

std::string AmountSurvey::conflict(std::int64_t nonzero) const {
  if (units_.empty()) return {};
  const auto& first = units_[0].unit;
  if (units_.size() > 1)
    return fmt::format("{} is in {}, but earlier cells are in {}. Give the column one unit",
                       units_[1].place, in_quotes(units_[1].unit.name()), in_quotes(first.name()));
  const auto bare = nonzero - with_unit_;
  if (first.is_money() || bare == 0 || (!first.is_scale() && bare < with_unit_)) return {};
  return fmt::format("{} is in {}, which other cells lack. Give each its unit", units_[0].place,
                     in_quotes(first.name()));
}

}  // namespace ergon::io
