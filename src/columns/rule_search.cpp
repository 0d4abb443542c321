#include "columns/rule_search.hpp"

#include <numbers>
#include <set>

#include "core/hash.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

using Kind = Rule::Kind;

constexpr std::int64_t kFewestRows = 100;
constexpr std::int64_t kSearchedRows = 50000;       // The rest only confirm what these suggest.
constexpr std::int64_t kMostSearchedColumns = 200;  // Each pair is tried.
/// Minus the log of the chance that independent columns keep a rule. Among all pairs of that many
/// columns, one table in a million would have one.
constexpr double kEvidence = 25;
/// A new row breaks a rule about once in as many rows as there were. With one rule for so many,
/// those false alarms are half of the default rate.
constexpr std::int64_t kRowsForEachRule = 200;
constexpr std::int64_t kFewestAllowedRules = 6;
constexpr double kKnownShare = 0.8;        // Of the rows, whose source is a key that repeats.
constexpr std::size_t kFewestOrdered = 5;  // With fewer values, a number is a flag or a code.
constexpr double kRareTies = 0.01;
constexpr double kNearness = 0.25;  // Of the usual distance between two columns: the least.
constexpr double kDay = DatePart::kDay;
constexpr double kClearDeviations = 6;

struct Column {
  std::int64_t place = 0;
  bool is_category = false;
  bool is_date = false;
  bool is_in_sum = false;  ///< Mending it would undo what a transform keeps.
  bool is_later = false;   ///< A date that is modelled as the time since another.
  Rule::Grid grid = {};
  std::vector<double> cells = {};
  std::vector<Tally> tallies = {};
  std::vector<std::int32_t> codes = {};  ///< Among the tallies, or −1.
  double rows = 0;                       ///< That have it.
  double mean = 0;
};

struct Found {
  Rule rule;
  double evidence = 0;
};

Rule::Grid grid_of(const Column& column, const std::vector<Transform>& transforms) {
  const auto& own = *std::ranges::find(transforms, column.place, &Transform::column);
  const auto grid = column.tallies.size() > 1 ? find_grid(column.tallies) : Grid();
  Rule::Grid result{.step = grid.is_exact ? grid.step : 0,
                    .origin = grid.is_exact ? grid.origin : 0};
  if (column.is_date) {
    const auto is_plain = [](const Tally& one) { return std::fmod(one.value, kDay) == 0; };
    return {.step = std::ranges::all_of(column.tallies, is_plain) ? kDay : 1};
  }
  if (const auto decimals = decimals_of(column.tallies); result.step == 0 && decimals >= 0)
    result.step = std::pow(10.0, -decimals);
  // Heaps may lie outside a transform's bounds.
  const bool has_bounds = own.has_coordinate() && own.is<WholeCell>();
  result.bounds = {
      .low = std::min(column.tallies.front().value, has_bounds ? own.bounds.low : HUGE_VAL),
      .high = std::max(column.tallies.back().value, has_bounds ? own.bounds.high : -HUGE_VAL)};
  return result;
}

const LinearSum* sum_of(const Transform& transform) {
  if (const auto* remainder = transform.as<Remainder>()) return &remainder->sum;
  const auto* copy = transform.as<Collinear>();
  return copy != nullptr ? &copy->sum : nullptr;
}

std::vector<Column> read_columns(const Tensor& x, const std::vector<ColumnSpec>& specs,
                                 const std::vector<Transform>& transforms) {
  std::vector<Column> columns;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    auto& column = columns.emplace_back(Column{.place = j,
                                               .is_category = specs[j].levels > 0,
                                               .is_date = specs[j].is_date,
                                               .cells = to_vector(x.select(1, j)),
                                               .mean = scalar(x.select(1, j).nanmean())});
    column.tallies = tally(column.cells, /*merges=*/false);
    for (const double cell : column.cells) {
      const auto place = std::ranges::lower_bound(column.tallies, cell, {}, &Tally::value);
      column.codes.push_back(
          std::isnan(cell) ? -1 : static_cast<std::int32_t>(place - column.tallies.begin()));
      column.rows += std::isnan(cell) ? 0 : 1;
    }
    if (column.rows > 0) column.grid = grid_of(column, transforms);
  }
  for (const auto& transform : transforms) {
    const auto* sum = sum_of(transform);
    if (sum == nullptr) continue;
    auto& own = columns[transform.column];
    own.is_later = own.is_date && transform.type != Transform::Type::constant;
    own.is_in_sum = !own.is_later;
    for (const auto source : sum->sources) columns[source].is_in_sum = true;
  }
  std::erase_if(columns, [](const Column& column) { return column.rows == 0; });
  return columns;
}

/// Whether each value of `source` has one `outcome`, which is a place in `outcomes` or else −1.
std::optional<Found> find_table(const Column& source, const std::vector<Tally>& outcomes,
                                bool are_names,
                                const std::function<std::int32_t(std::size_t)>& outcome) {
  std::vector<std::int32_t> seen(source.tallies.size(), -1);
  std::vector<double> counts(seen.size());
  double rows = 0;
  for (std::size_t i = 0; i < source.codes.size(); ++i) {
    const auto key = source.codes[i];
    if (key < 0 || outcome(i) < 0) continue;
    if (seen[key] >= 0 && seen[key] != outcome(i)) return std::nullopt;
    seen[key] = outcome(i);
    ++counts[key];
    ++rows;
  }
  std::vector<double> totals(outcomes.size());
  for (std::size_t key = 0; key < seen.size(); ++key) totals[std::max(seen[key], 0)] += counts[key];
  Found found{.rule = {.sum = {.sources = {source.place}, .coefficients = {1}}}};
  double known = 0;
  for (std::size_t key = 0; key < seen.size(); ++key) {
    // A level's name is stored anyway, but a number of one row's would give that row away.
    const std::int64_t fewest = are_names ? 1 : 2;
    if (counts[key] < static_cast<double>(source.is_category ? fewest : kFewestRowsInMean))
      continue;
    found.rule.keys.push_back(source.tallies[key].value);
    found.rule.values.push_back(outcomes[seen[key]].value);
    found.evidence += (counts[key] - 1) * std::log(rows / totals[seen[key]]);
    known += counts[key] > 1 ? counts[key] : 0;
  }
  const bool is_small = std::ssize(found.rule.keys) <= kMostTrainedLevels;
  if (found.evidence < kEvidence || known < kKnownShare * rows || !is_small) return std::nullopt;
  return found;
}

std::optional<Found> find_lookup(const Column& own, const Column& source) {
  // Of two that name each other, the later follows the earlier.
  if (own.is_in_sum ||
      std::pair(own.tallies.size(), source.place) >= std::pair(source.tallies.size(), own.place))
    return std::nullopt;
  return find_table(source, own.tallies, own.is_category,
                    [&](std::size_t i) { return own.codes[i]; });
}

std::optional<Found> find_gap(const Column& own, const Column& source) {
  if (own.rows == static_cast<double>(own.cells.size())) return std::nullopt;
  auto found = find_table(source, {{.value = 0}, {.value = 1}}, /*are_names=*/true,
                          [&](std::size_t i) { return own.codes[i] < 0 ? 1 : 0; });
  if (found) found->rule.kind = Kind::gap;
  return found;
}

/// The share of all pairs of their cells in which `own` is over `source` by more than `slack`.
double share_above(const Column& own, const Column& source, double slack) {
  double pairs = 0;
  double below = 0;
  auto next = source.tallies.begin();
  for (const auto& [value, count] : own.tallies) {
    for (; next != source.tallies.end() && next->value + slack < value; ++next)
      below += next->count;
    pairs += count * below;
  }
  return pairs / (own.rows * source.rows);
}

std::optional<Found> find_order(const Column& own, const Column& source) {
  if (own.is_category || source.is_category || own.is_date != source.is_date ||
      std::min(own.tallies.size(), source.tallies.size()) < kFewestOrdered)
    return std::nullopt;
  // Any time of a day is on that day.
  const double slack = source.is_date && source.grid.step > own.grid.step ? kDay - 1 : 0;
  std::vector<double> distances;
  for (std::size_t i = 0; i < own.cells.size(); ++i) {
    const double distance = source.cells[i] + slack - own.cells[i];
    if (distance < 0) return std::nullopt;
    if (!std::isnan(distance)) distances.push_back(distance);
  }
  if (static_cast<double>(distances.size()) < kEvidence) return std::nullopt;
  const auto rows = static_cast<double>(distances.size());
  const double evidence = -rows * std::log1p(-share_above(own, source, slack));
  if (evidence < kEvidence) return std::nullopt;
  std::ranges::sort(distances);
  // Two that rise together, and never come near, need no rule. Two that are equal are no order.
  const double least = distances[kFewestRowsInMean];
  if (distances.back() == 0 ||
      (!own.is_date && least > kNearness * distances[distances.size() / 2]))
    return std::nullopt;
  return Found{.rule = {.kind = Kind::order,
                        .sum = {.sources = {source.place}, .coefficients = {1}},
                        .allowed = {.low = -Range::kUnbounded, .high = slack},
                        .mirrors = !own.is_later && static_cast<double>(std::ranges::count(
                                                        distances, 0.0)) < kRareTies * rows},
               .evidence = evidence};
}

/// A count of years, months, weeks, days, hours, minutes or seconds from one date to another.
std::optional<Found> find_age(const Column& own, const Column& start, const Column& end) {
  if (own.is_category || own.is_date || own.is_in_sum || own.grid.step == 0) return std::nullopt;
  for (const double unit : {365.2425 * kDay, 30.436875 * kDay, 7 * kDay, kDay, 3600.0, 60.0, 1.0}) {
    Range range{.low = HUGE_VAL, .high = -HUGE_VAL};
    double rows = 0;
    for (std::size_t i = 0; i < own.cells.size() && range.length() < 2.1 * own.grid.step; ++i) {
      const double residual = own.cells[i] - (end.cells[i] - start.cells[i]) / unit;
      if (std::isnan(residual)) continue;
      range = {.low = std::min(range.low, residual), .high = std::max(range.high, residual)};
      ++rows;
    }
    const double spread = (own.tallies.back().value - own.tallies.front().value) / own.grid.step;
    if (rows < kFewestRows || range.low < -1.1 * own.grid.step ||
        range.high > 1.1 * own.grid.step || spread < 6)
      continue;
    // Months and years differ in length, and some value of the grid must always fit.
    const double margin =
        std::max(unit > 7 * kDay ? kDay / unit : 0, (1.02 * own.grid.step - range.length()) / 2);
    return Found{.rule = {.kind = Kind::sum,
                          .sum = {.sources = {end.place, start.place},
                                  .coefficients = {1 / unit, -1 / unit}},
                          .allowed = {.low = range.low - margin, .high = range.high + margin}},
                 .evidence = rows};
  }
  return std::nullopt;
}

/// A price times a quantity, rounded to the column's step.
std::optional<Found> find_product(const Column& own, const Column& first, const Column& second) {
  const auto is_number = [](const Column& one) {
    return !one.is_category && !one.is_date && one.tallies.size() > 2;
  };
  if (own.is_in_sum || !is_number(own) || !is_number(first) || !is_number(second))
    return std::nullopt;
  const double slack =
      0.501 * own.grid.step + 1e-9 * std::max(-own.tallies.front().value, own.tallies.back().value);
  double telling = 0;
  for (std::size_t i = 0; i < own.cells.size(); ++i) {
    const double error = std::abs(own.cells[i] - first.cells[i] * second.cells[i]);
    if (error > slack) return std::nullopt;
    // A factor of 0 or 1 shows nothing.
    if (error <= slack && own.cells[i] != first.cells[i] && own.cells[i] != second.cells[i] &&
        own.cells[i] != 0)
      ++telling;
  }
  if (telling < kEvidence) return std::nullopt;
  return Found{.rule = {.kind = Kind::product,
                        .sum = {.sources = {first.place, second.place}, .coefficients = {1, 1}},
                        .allowed = {.low = -slack, .high = slack}},
               .evidence = telling};
}

/// The whole turn, in degrees or radians, that a column's values fill.
std::optional<Range> turn_of(const Column& own) {
  if (own.is_category || own.is_date || own.is_in_sum || own.tallies.size() <= kFewValues)
    return std::nullopt;
  const Range seen{.low = own.tallies.front().value, .high = own.tallies.back().value};
  for (const double turn : {360.0, 6.3}) {
    for (const double low : {0.0, -turn / 2}) {
      if (seen.low < low || seen.high > low + turn || seen.length() < 0.93 * turn) continue;
      // Rounding may take a value in radians past the end.
      const double exact = turn == 360 ? 1 : 2 * std::numbers::pi / turn;
      return Range{.low = std::min(seen.low, low * exact),
                   .high = std::max(seen.high, (low + turn) * exact)};
    }
  }
  return std::nullopt;
}

/// Whether both ends of the turn are alike, and unlike its middle: in how many rows they have, or
/// in what any column of `features` holds there.
bool ends_meet(const Tensor& places, const Tensor& features) {
  const auto parts =
      at::stack({places < 0.1, places > 0.9, (places - 0.5).abs() < 0.2}).to(at::kDouble);
  const auto rows = to_vector(parts.sum(1));
  const double fewer = std::min(rows[0], rows[1]);
  if (fewer - rows[2] / 4 > kClearDeviations * std::sqrt(fewer + rows[2] / 16) &&
      std::max(rows[0], rows[1]) < 2 * fewer)
    return true;
  const auto means = parts.mm(features) / parts.sum(1, /*keepdim=*/true);
  const auto nearer = (means.slice(0, 0, 2) - means[2]).abs().amin(0);
  return ((nearer > kClearDeviations * std::sqrt(1 / fewer + 1 / rows[2])) &
          ((means[0] - means[1]).abs() < nearer))
      .any()
      .item<bool>();
}

void add_angles(const std::vector<Column>& columns, std::vector<Found>& found) {
  const auto place_in = [](const Column& own, const Range& turn) {
    return (at::tensor(own.cells) - turn.low) / turn.length();
  };
  for (const auto& own : columns) {
    const auto turn = turn_of(own);
    if (!turn) continue;
    std::vector features{at::zeros({std::ssize(own.cells)}, at::kDouble)};
    for (const auto& other : columns) {
      if (&other == &own) continue;
      const auto others = turn_of(other);
      const auto values = others ? (2 * std::numbers::pi * place_in(other, *others)).cos()
                                 : at::tensor(other.cells);
      const auto centred = values - values.nanmean();
      features.push_back((centred / centred.square().nanmean().sqrt()).nan_to_num(0).clamp(-3, 3));
    }
    if (ends_meet(place_in(own, *turn), at::stack(features, 1)))
      found.push_back(
          {.rule = {.kind = Kind::angle, .column = own.place, .allowed = *turn, .grid = own.grid},
           .evidence = own.rows});
  }
}

/// What the transforms keep by themselves.
void add_encoded(const std::vector<Transform>& transforms, std::vector<Found>& found) {
  for (const auto& transform : transforms) {
    const auto* sum = sum_of(transform);
    const auto* copy = transform.as<Collinear>();
    if (sum == nullptr || (copy == nullptr && transform.type != Transform::Type::constant))
      continue;
    const double value = copy != nullptr ? copy->intercept : transform.levels[0].value;
    const double slack = copy != nullptr ? 5 * copy->jitter : transform.tolerance;
    if (sum->step == 0)
      found.push_back({.rule = {.kind = Kind::sum,
                                .column = transform.column,
                                .sum = *sum,
                                .allowed = {.low = value - slack, .high = value + slack},
                                .is_encoded = true},
                       .evidence = HUGE_VAL});
  }
}

/// Whether one is the other plus a remainder, whose bound then keeps their order.
bool is_encoded(const Column& one, const Column& other, const std::vector<Transform>& transforms) {
  return std::ranges::any_of(transforms, [&](const Transform& transform) {
    const auto* remainder = transform.as<Remainder>();
    return remainder != nullptr && remainder->sum.coefficients == std::vector{1.0} &&
           std::minmax(transform.column, remainder->sum.sources[0]) ==
               std::minmax(one.place, other.place);
  });
}

void add_pairs(const Column& own, const std::vector<Column>& columns,
               const std::vector<Transform>& transforms, std::vector<Found>& found) {
  const auto add = [&](std::optional<Found> one, const Column& source) {
    if (!one) return;
    auto& rule = found.emplace_back(std::move(*one)).rule;
    std::tie(rule.column, rule.grid, rule.source_grid) = std::tie(own.place, own.grid, source.grid);
    rule.moves_source = rule.kind == Kind::sum || (rule.kind != Kind::gap && !source.is_in_sum);
  };
  for (const auto& source : columns) {
    if (&source == &own) continue;
    const auto lookup = find_lookup(own, source);
    add(lookup, source);
    add(find_gap(own, source), source);
    const bool is_kept = is_encoded(own, source, transforms);
    if (auto order =
            lookup || (own.is_in_sum && !is_kept) ? std::nullopt : find_order(own, source)) {
      order->rule.is_encoded = is_kept;
      add(order, source);
    }
    for (const auto& start : columns) {
      // The finer factor comes first, since that is the one to mend.
      if (&start != &own && std::pair(start.tallies.size(), start.place) <
                                std::pair(source.tallies.size(), source.place))
        add(find_product(own, source, start), source);
      if (source.is_date && start.is_date && &start != &source)
        add(find_age(own, start, source), source);
    }
  }
}

/// As when two other rules of its kind lead from its source to its column, by one with no gaps.
bool is_implied(const Rule& rule, const std::vector<Found>& found, const Tensor& has_gaps) {
  const auto joins = [&](Kind kind, std::int64_t column, std::int64_t source) {
    return std::ranges::any_of(found, [&](const Found& other) {
      return other.rule.kind == kind && other.rule.column == column &&
             other.rule.sum.sources[0] == source;
    });
  };
  // A factor never passes its product in any case.
  if (rule.kind == Kind::order && std::ranges::any_of(found, [&](const Found& other) {
        return other.rule.kind == Kind::product && other.rule.column == rule.sum.sources[0] &&
               std::ranges::count(other.rule.sum.sources, rule.column) > 0;
      }))
    return true;
  if (rule.sum.sources.size() != 1 || rule.kind == Kind::sum) return false;
  return std::ranges::any_of(found, [&](const Found& last) {
    if (last.rule.kind != rule.kind || last.rule.column != rule.column) return false;
    const auto between = last.rule.sum.sources[0];
    return !values_of<bool>(has_gaps)[between] &&
           joins(rule.kind == Kind::gap ? Kind::lookup : rule.kind, between, rule.sum.sources[0]);
  });
}

/// Each after those that mend its sources. One that would close a circle is left out.
std::vector<Rule> in_order(std::vector<Rule> rules) {
  std::vector<Rule> ordered;
  while (!rules.empty()) {
    const auto next = std::ranges::find_if(rules, [&](const Rule& rule) {
      return rule.is_encoded || std::ranges::none_of(rules, [&](const Rule& other) {
               return other.kind != Kind::gap && !other.is_encoded &&
                      std::ranges::count(rule.sum.sources, other.column) > 0;
             });
    });
    if (next != rules.end()) ordered.push_back(*next);
    rules.erase(next != rules.end() ? next : rules.end() - 1);
  }
  return ordered;
}

}  // namespace

Rules find_rules(const Tensor& x, const std::vector<ColumnSpec>& specs,
                 const std::vector<Transform>& transforms) {
  // A copy of a row is no more evidence. The order of the hashes is as good as random.
  const auto [hashes, order] = hash_rows(x, 0).sort();
  const auto distinct = order.masked_select(hashes != hashes.roll(1));
  // Levels alone repeat by nature.
  const bool are_levels = std::ranges::none_of(transforms, &Transform::has_coordinate);
  const auto rows =
      x.index_select(
           0, are_levels ? at::randperm(x.size(0), seeded_generator(0), at::kLong) : distinct)
          .slice(0, 0, kSearchedRows);
  if (rows.size(0) < kFewestRows || x.size(1) > kMostSearchedColumns) return {};

  const auto columns = read_columns(rows, specs, transforms);
  std::vector<Found> found;
  add_encoded(transforms, found);
  add_angles(columns, found);
  for (const auto& own : columns) add_pairs(own, columns, transforms, found);
  std::ranges::stable_sort(found, std::greater(), &Found::evidence);

  const auto most = std::max(kFewestAllowedRules, x.size(0) / kRowsForEachRule);
  found.resize(
      std::min<std::size_t>(found.size(), 20 * std::min<std::int64_t>(most, kMostSearchedColumns)));
  std::erase_if(
      found, [&](const Found& one) { return Rules({one.rule}, 1).broken(x).any().item<bool>(); });
  const auto has_gaps = x.isnan().any(0);
  std::vector<Rule> rules;
  for (const auto& [rule, evidence] : found) {
    if (std::ssize(rules) < std::min(most, kMostSearchedColumns) &&
        !is_implied(rule, found, has_gaps))
      rules.push_back(rule);
  }
  return {in_order(std::move(rules)), x.size(0)};
}

}  // namespace ergon
