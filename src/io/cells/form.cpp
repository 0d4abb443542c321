#include "io/cells/form.hpp"

#include <nlohmann/json.hpp>

#include "core/errors.hpp"
#include "io/cells/amounts.hpp"
#include "io/cells/dates.hpp"

namespace ergon::io {

NLOHMANN_JSON_SERIALIZE_ENUM(DateOrder, {{DateOrder::day_first, "dmy"},
                                         {DateOrder::month_first, "mdy"},
                                         {DateOrder::year_first, "ymd"}})

namespace {

constexpr int kMostDecimals = 64;

/// Those that are stored.
void each_field(auto& form, const auto& visit) {
  visit("prefix", form.prefix);
  visit("suffix", form.suffix);
  visit("group", form.group);
  visit("decimal_comma", form.has_decimal_comma);
  visit("brackets", form.has_brackets);
  visit("decimals", form.decimals);
  visit("within_one", form.is_within_one);
  visit("pattern", form.pattern);
  visit("stated", form.is_stated);
  visit("order", form.order);
  visit("offset", form.offset);
  visit("several_zones", form.has_several_zones);
  visit("last_year", form.last_year);
  visit("duration", form.is_duration);
}

template <class Value>
Value& value_in(Value& field) {
  return field;
}

template <class Value>
Value& value_in(std::optional<Value>& field) {
  return field ? *field : field.emplace();
}

}  // namespace

std::string Form::spell(double value, char decimal) const {
  if (scale != 1) value = parse_number(fmt::format("{:.15g}", scale * value), {}).value_or(value);
  return pattern.empty() ? spell_amount(value, *this, decimal) : spell_date(value, *this);
}

bool Form::is_marked() const {
  return !(prefix + suffix + group + pattern).empty() || has_brackets;
}

Forms Forms::from(const nlohmann::json& stored) try {
  if (stored.is_null()) return {};
  Forms forms{.missing = stored.at("missing")};
  for (const auto& entry : stored.at("columns").items()) {
    auto& form = forms.columns[entry.key()];
    each_field(form, [&](const char* name, auto& field) {
      if (entry.value().contains(name)) entry.value()[name].get_to(value_in(field));
    });
    form.decimals = std::clamp(form.decimals, 0, kMostDecimals);
  }
  return forms;
} catch (const nlohmann::json::exception&) {
  throw bad_input("the model's `forms` are damaged. Use a file that ergon wrote.");
}

Forms Forms::parse(const std::string& text) {
  return text.empty() ? Forms() : from(nlohmann::json::parse(text));
}

std::string Forms::text() const {
  auto all = nlohmann::json::object();
  for (auto entry : columns) {
    each_field(entry.second, [&]<class Field>(const char* name, Field& field) {
      if (field != Field()) all[entry.first][name] = value_in(field);
    });
  }
  if (all.empty() && missing.empty()) return {};
  return nlohmann::json{{"missing", missing}, {"columns", all}}.dump();
}

void Forms::require_like(const Forms& earlier, const std::string& file) const {
  for (const auto& [name, form] : columns) {
    const auto old = earlier.of(name);
    if (const Unit own(form), other(old); !own.is_none() && !other.is_none() && own != other)
      throw bad_input("the column {} is in {}, but {} has it in {}. Convert it.", in_quotes(name),
                      in_quotes(own.name()), file, in_quotes(other.name()));
    if (!form.pattern.empty() && !old.pattern.empty() &&
        form.offset.has_value() != old.offset.has_value())
      throw bad_input(
          "the column {} has a time zone in only one of the table and {}. Write them alike.",
          in_quotes(name), file);
  }
}

Form Forms::of(const std::string& column) const {
  const auto found = columns.find(column);
  return found == columns.end() ? Form() : found->second;
}

}  // namespace ergon::io
