#include "columns/transform.hpp"

namespace ergon {

NLOHMANN_JSON_SERIALIZE_ENUM(Transform::Type, {{Transform::Type::continuous, "continuous"},
                                               {Transform::Type::positive, "positive"},
                                               {Transform::Type::bounded, "bounded"},
                                               {Transform::Type::count, "count"},
                                               {Transform::Type::rounded, "rounded"},
                                               {Transform::Type::many_levels, "many_levels"},
                                               {Transform::Type::heaped, "heaped"},
                                               {Transform::Type::ordered, "ordered"},
                                               {Transform::Type::categorical, "categorical"},
                                               {Transform::Type::boolean, "boolean"},
                                               {Transform::Type::one_hot, "one_hot"},
                                               {Transform::Type::constant, "constant"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Transform::Level, value, slot, share)

namespace {

/// Gives `visit` each stored field's name and place.
void each_field(Transform& all, Collinear& relation, DatePart& date, const auto& visit) {
  visit("sources", relation.sum.sources);
  visit("coefficients", relation.sum.coefficients);
  visit("sum_step", relation.sum.step);
  visit("jitter", relation.jitter);
  visit("intercept", relation.intercept);
  visit("divisor", date.divisor);
  visit("period", date.period);
  visit("levels", all.levels);
  visit("joins_previous", all.joins_previous);
  visit("unit", all.unit);
  visit("tolerance", all.tolerance);
  visit("novelty", all.novelty);
  visit("decimals", all.decimals);
  visit("step", all.rounding.step);
  visit("snaps", all.rounding.snaps);
  visit("origin", all.rounding.origin);
  visit("low", all.bounds.low);
  visit("high", all.bounds.high);
  visit("lowest", all.seen.low);
  visit("highest", all.seen.high);
  visit("knots", all.knots.xs);
  visit("heights", all.knots.ys);
  visit("centre", all.warp.centre);
  visit("width", all.warp.width);
  visit("warped", all.warp.bends);
  visit("filler_mean", all.filler.mean);
  visit("filler_deviation", all.filler.deviation);
}

nlohmann::json all_fields(Transform transform) {
  auto relation = transform.is<Collinear>() ? *transform.as<Collinear>() : Collinear();
  if (const auto* remainder = transform.as<Remainder>()) relation.sum = remainder->sum;
  auto date = transform.is<DatePart>() ? *transform.as<DatePart>() : DatePart();
  nlohmann::json json;
  each_field(transform, relation, date,
             [&](const char* name, const auto& value) { json[name] = value; });
  return json;
}

}  // namespace

Tensor LinearSum::of(const Tensor& x) const {
  auto sum = coefficients.at(0) * x.select(1, sources.at(0));
  for (std::size_t i = 1; i < sources.size(); ++i)
    sum = sum + coefficients.at(i) * x.select(1, sources[i]);
  return step > 0 ? (sum / step).floor() * step : sum;
}

void to_json(nlohmann::json& json, const Transform& transform) {
  static const auto plain = all_fields({});
  json = all_fields(transform);
  for (const auto& [key, value] : plain.items()) {
    if (json[key] == value) json.erase(key);
  }
  json.update({{"type", transform.type}, {"column", transform.column}});
}

void from_json(const nlohmann::json& json, Transform& transform) {
  transform = {.type = json.at("type"), .column = json.at("column")};
  Collinear relation;
  DatePart date;
  each_field(transform, relation, date,
             [&](const char* name, auto& value) { value = json.value(name, value); });
  if (date.divisor > 0 || date.period > 0) transform.part = date;
  if (!relation.sum.sources.empty()) transform.part = Remainder{relation.sum};
  if (relation.jitter > 0) transform.part = relation;
}

}  // namespace ergon
