#include "columns/rules.hpp"

#include "core/text/names.hpp"

namespace ergon {

NLOHMANN_JSON_SERIALIZE_ENUM(Rule::Kind, {{Rule::Kind::lookup, "lookup"},
                                          {Rule::Kind::gap, "gap"},
                                          {Rule::Kind::order, "order"},
                                          {Rule::Kind::sum, "sum"},
                                          {Rule::Kind::product, "product"},
                                          {Rule::Kind::angle, "angle"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinearSum, sources, coefficients)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rule::Grid, step, origin, bounds)

namespace {

using Kind = Rule::Kind;

constexpr double kPenalty = 20;       // In nats: more than one row in any table would cost.
constexpr double kLeastAnomaly = 3;   // Ten times as rare as the default alarm.
constexpr double kFloatSlack = 3e-7;  // The same row must pass when it comes as float32.

void each_field(auto& rule, const auto& visit) {
  visit("kind", rule.kind);
  visit("column", rule.column);
  visit("sum", rule.sum);
  visit("allowed", rule.allowed);
  visit("keys", rule.keys);
  visit("values", rule.values);
  visit("encoded", rule.is_encoded);
  visit("mirrors", rule.mirrors);
  visit("moves_source", rule.moves_source);
  visit("grid", rule.grid);
  visit("source_grid", rule.source_grid);
}

bool has_table(const Rule& rule) { return rule.kind == Kind::lookup || rule.kind == Kind::gap; }

/// NaN for what is no key.
Tensor looked_up(const Tensor& keys, const Tensor& values, const Tensor& cells) {
  const auto middles = keys.slice(0, 0, -1) + keys.diff() / 2;
  const auto places = keys.numel() > 1 ? at::bucketize(cells.nan_to_num(0).contiguous(), middles)
                                       : at::zeros_like(cells, at::kLong);
  return at::where((keys.take(places) - cells).abs() <= kFloatSlack * cells.abs(),
                   values.take(places), NAN);
}

/// NaN where the sources say nothing.
Tensor expected(const Rule& rule, const Tensor& x) {
  if (rule.kind == Kind::angle) return at::zeros_like(x.select(1, rule.column));
  if (rule.kind == Kind::product)
    return x.select(1, rule.sum.sources.at(0)) * x.select(1, rule.sum.sources.at(1));
  const auto sum = rule.sum.of(x);
  return has_table(rule) ? looked_up(at::tensor(rule.keys), at::tensor(rule.values), sum) : sum;
}

Tensor breaks(const Rule& rule, const Tensor& x) {
  const auto cells = x.select(1, rule.column);
  const auto usual = expected(rule, x);
  if (rule.kind == Kind::gap) return (cells.isnan().type_as(x) - usual).abs() > 0.5;
  // A date has too many digits for float32 in any case, and its slack would be minutes.
  auto slack =
      (kFloatSlack * cells.abs()).clamp_max(rule.grid.step > 0 ? rule.grid.step / 4 : HUGE_VAL);
  return (cells - usual > rule.allowed.high + slack) | (cells - usual < rule.allowed.low - slack);
}

/// The nearest value of `grid` on one `side`: 1 for above, and −1 for below.
Tensor snapped(const Tensor& values, const Rule::Grid& grid, double side) {
  if (grid.step == 0) return values;
  const auto steps = side * (side * (values - grid.origin) / grid.step - 1e-6).ceil();
  // Dividing by a power of ten leaves no stray digits.
  return grid.step >= 1 ? grid.origin + steps * grid.step
                        : ((grid.origin + steps * grid.step) * 1e6).round() / 1e6;
}

Tensor within(const Tensor& values, const Rule::Grid& grid) {
  return values.clamp(grid.bounds.low, grid.bounds.high) + 0.0;
}

/// The cell of a row that breaks `rule`, once it does not.
Tensor mended_cells(const Rule& rule, const Tensor& x) {
  const auto cells = x.select(1, rule.column);
  auto usual = expected(rule, x);
  if (rule.kind == Kind::lookup) return usual;
  const auto& [low, high] = rule.allowed;
  if (rule.kind == Kind::angle)
    return snapped(low + (cells - low).remainder(high - low), rule.grid, -1);
  if (rule.kind == Kind::product) return snapped(usual + rule.grid.step / 2, rule.grid, -1) + 0.0;
  const auto top = usual + high;
  const auto lowered = snapped(rule.mirrors ? 2 * top - cells : top, rule.grid, -1);
  return within(rule.kind == Kind::order
                    ? lowered
                    : at::where(cells > top, lowered, snapped(usual + low, rule.grid, 1)),
                rule.grid);
}

/// The source of such a row, once it does not. NaN where no source would do.
Tensor mended_sources(const Rule& rule, const Tensor& x) {
  const auto cells = x.select(1, rule.column);
  if (rule.kind == Kind::order)
    return within(snapped(cells - rule.allowed.high, rule.source_grid, 1), rule.source_grid);
  if (rule.kind == Kind::product) {
    const auto factors = cells / x.select(1, rule.sum.sources[1]);
    return snapped(factors + rule.source_grid.step / 2, rule.source_grid, -1)
        .masked_fill(factors.isinf(), NAN);
  }
  if (rule.kind == Kind::sum) {
    const double middle = std::midpoint(rule.allowed.low, rule.allowed.high);
    return snapped(x.select(1, rule.sum.sources[0]) +
                       (cells - middle - rule.sum.of(x)) / rule.sum.coefficients[0],
                   rule.source_grid, -1);
  }
  std::map<double, double> sources;
  for (std::size_t i = 0; i < rule.keys.size(); ++i) sources.emplace(rule.values[i], rule.keys[i]);
  const auto keys = sources | std::views::keys;
  const auto values = sources | std::views::values;
  return looked_up(at::tensor(std::vector(keys.begin(), keys.end())),
                   at::tensor(std::vector(values.begin(), values.end())), cells);
}

Tensor replaced(const Tensor& x, std::int64_t column, Tensor where, const Tensor& cells,
                const Tensor& is_free) {
  if (is_free.defined()) where = where & is_free.select(1, column);
  return x.select_scatter(at::where(where, cells, x.select(1, column)), 1, column);
}

}  // namespace

std::string Rule::text(const std::vector<std::string>& columns) const {
  const auto own = in_quotes(columns.at(column));
  std::vector<std::string> sources;
  sources.reserve(sum.sources.size());
  for (const auto source : sum.sources) sources.push_back(in_quotes(columns.at(source)));
  switch (kind) {
    case Kind::lookup:
      return fmt::format("{} determines {}", sources[0], own);
    case Kind::gap:
      return fmt::format("{} says whether {} is empty", sources[0], own);
    case Kind::order:
      return fmt::format("{} never passes {}", own, sources[0]);
    case Kind::sum:
      return fmt::format("{} follows from {}", own, fmt::join(sources, " and "));
    case Kind::product:
      return fmt::format("{} is {}", own, fmt::join(sources, " times "));
    case Kind::angle:
      return fmt::format("{} is an angle from {:.3g} to {:.3g}", own, allowed.low, allowed.high);
  }
  return {};
}

void to_json(nlohmann::json& json, const Rule& rule) {
  each_field(rule, [&](const char* name, const auto& value) { json[name] = value; });
}

void from_json(const nlohmann::json& json, Rule& rule) {
  each_field(rule, [&](const char* name, auto& value) { json.at(name).get_to(value); });
}

Rules::Rules(std::vector<Rule> rules, std::int64_t rows) : rules_(std::move(rules)), rows_(rows) {
  for (const auto& rule : rules_) {
    TORCH_CHECK(rule.sum.sources.size() == rule.sum.coefficients.size() &&
                    rule.sum.sources.empty() == (rule.kind == Kind::angle) &&
                    rule.keys.size() == rule.values.size() &&
                    rule.keys.empty() != has_table(rule) && rows > 0,
                "a rule is malformed");
  }
}

Tensor Rules::broken(const Tensor& x) const {
  std::vector<Tensor> all;
  all.reserve(rules_.size());
  for (const auto& rule : rules_) all.push_back(breaks(rule, x.detach()));
  return all.empty() ? at::zeros({x.size(0), 0}, at::kBool) : at::stack(all, 1);
}

Tensor Rules::penalty(const Tensor& x) const {
  auto count = at::zeros({x.size(0)}, at::kDouble);
  for (const auto& rule : rules_) {
    // An encoding has a penalty of its own.
    if (rule.kind != Kind::gap && !rule.is_encoded) count = count + breaks(rule, x.detach());
  }
  return kPenalty * count;
}

Tensor Rules::penalty(const Tensor& rows, const Tensor& x, bool are_known) const {
  auto total = penalty(rows);
  for (const auto& rule : rules_) {
    if (rule.kind != Kind::gap) continue;
    const auto cells = x.select(1, rule.column);
    total += kPenalty * (breaks(rule, rows.select_scatter(cells, 1, rule.column)) &
                         (~cells.isnan() | are_known));
  }
  return total;
}

const Rule* Rules::first_broken(const Tensor& row) const {
  const auto found = std::ranges::find_if(rules_, [&](const Rule& rule) {
    return (breaks(rule, row) & ~row.select(1, rule.column).isnan()).any().item<bool>();
  });
  return found == rules_.end() ? nullptr : &*found;
}

/// For rows that break the lookup `rule`, a key that also fits the cells that its other lookups are
/// given. NaN where there is none.
Tensor Rules::fitting_keys(const Rule& rule, const Tensor& x, const Tensor& is_free) const {
  const auto source = rule.sum.sources[0];
  const auto keys = at::tensor(rule.keys);
  const auto places = (breaks(rule, x) & is_free.select(1, source)).nonzero().flatten();
  const auto rows = x.index_select(0, places);
  auto fits = at::ones({places.numel(), keys.numel()}, at::kBool);
  for (const auto& other : rules_) {
    if (other.kind != Kind::lookup || other.sum.sources[0] != source) continue;
    const auto values = looked_up(at::tensor(other.keys), at::tensor(other.values), keys);
    const auto is_open = is_free.select(1, other.column).take(places) & ~breaks(other, rows);
    fits &= (values == rows.narrow(1, other.column, 1)) | values.isnan() | is_open.unsqueeze(1);
  }
  // The next after the key that was drawn, so that all of them have a turn.
  const auto ranks = fits * (1 + (keys > rows.narrow(1, source, 1)).to(at::kByte));
  const auto chosen = keys.take(ranks.argmax(1)).masked_fill(~fits.any(1), NAN);
  return at::full_like(x.select(1, source), NAN).index_copy(0, places, chosen);
}

Tensor Rules::least_anomaly(const Tensor& x) const {
  return broken(x).any(1).type_as(x) * std::max(kLeastAnomaly, std::log10(rows_));
}

Tensor Rules::mended(Tensor x, const Tensor& is_free) const {
  for (const auto& rule : rules_) {
    if (rule.kind != Kind::gap && !rule.is_encoded)
      x = replaced(x, rule.column, breaks(rule, x), mended_cells(rule, x), is_free);
  }
  return x;
}

Tensor Rules::kept(Tensor x, const Tensor& is_free) const {
  x = mended(x, is_free);
  bool may_have_moved = false;
  for (const auto& rule : rules_ | std::views::reverse) {
    if (rule.is_encoded || !rule.moves_source) continue;
    const auto sources = rule.kind == Kind::lookup && is_free.defined()
                             ? fitting_keys(rule, x, is_free)
                             : mended_sources(rule, x);
    x = replaced(x, rule.sum.sources[0], breaks(rule, x) & ~sources.isnan(), sources, is_free);
    may_have_moved = true;
  }
  return may_have_moved && rules_.size() > 1 ? mended(x, is_free) : x;
}

Tensor Rules::with_gaps(Tensor x, const Tensor& is_free) const {
  for (const auto& rule : rules_) {
    if (rule.kind == Kind::gap)
      x = replaced(x, rule.column, expected(rule, x) > 0.5, NAN * x.select(1, rule.column),
                   is_free);
  }
  return x;
}

}  // namespace ergon
