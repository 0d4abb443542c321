#include "columns/transform_choice.hpp"

#include <algorithm>
#include <numeric>

#include "columns/relations.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon {
namespace {

using Type = Transform::Type;

constexpr std::size_t kFewestLevelsToWarp = 10;  // Fewer do not show a skew.
constexpr std::size_t kMostSlots = 64;           // Each widens the latent row.
constexpr double kRareCount = 5;                 // Levels with fewer rows are pooled.
constexpr double kEdgeCount = 8;                 // An extreme with this many rows is a bound.
constexpr double kNoveltyFloor = 8;              // Nats past what one row in all would cost.

double rows_in(const std::vector<Tally>& tallies) {
  return std::transform_reduce(tallies.begin(), tallies.end(), 0.0, std::plus(),
                               [](const Tally& one) { return one.count; });
}

/// Gives each value a slot, the commonest first. With `pools`, the rare ones share the last.
std::vector<Transform::Level> slots_for(const std::vector<Tally>& tallies, bool pools) {
  std::vector<std::size_t> order(tallies.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return tallies[i].count; });
  const std::size_t common =
      std::ranges::count_if(tallies, [](const Tally& one) { return one.count >= kRareCount; });
  const auto pool = pools ? std::clamp<std::size_t>(common, 2, kMostSlots - 1) : tallies.size();
  double pooled = 0;
  for (auto rank = pool; rank < order.size(); ++rank) pooled += tallies[order[rank]].count;
  std::vector<Transform::Level> levels(tallies.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const auto& [value, count] = tallies[order[rank]];
    levels[order[rank]] = {.value = value,
                           .slot = static_cast<std::int64_t>(std::min(rank, pool)),
                           .share = rank < pool ? 1 : count / pooled};
  }
  return levels;
}

/// Each level past the commonest has an interval of a standard normal, as likely as it is.
Transform many_levels_transform(const std::vector<Tally>& tallies,
                                const std::vector<Transform::Level>& slots) {
  constexpr double kSliver = 1e-9;
  constexpr double kOutermost = 1e-6;  // Of the normal, on each side.
  const Range range{.low = 0, .high = tallies.back().value};
  Transform transform{.type = Type::many_levels,
                      .decimals = 0,
                      .rounding = {.step = 1, .snaps = true},
                      .knots = {.xs = {-0.5}},
                      .bounds = range,
                      .seen = range};
  std::vector shares{0.0};
  for (const auto& [value, slot, share] : slots) {
    const bool is_heap = std::cmp_less(slot, kMostSlots - 1);
    if (is_heap) transform.levels.push_back({.value = value, .slot = slot + 1});
    transform.knots.xs.push_back(value + 0.5);
    shares.push_back(shares.back() + (is_heap ? kSliver : share));
  }
  transform.knots.ys = to_vector(
      at::special_ndtri(kOutermost + (1 - 2 * kOutermost) * at::tensor(shares) / shares.back()));
  return transform;
}

Transform category_transform(const std::vector<double>& values, const ColumnSpec& column,
                             Encoding encoding) {
  // Half a row keeps a level possible that is listed, but that no row has.
  std::vector<Tally> tallies(column.levels, {.count = 0.5});
  for (std::int64_t level = 0; auto& one : tallies) one.value = static_cast<double>(level++);
  for (const double value : values) {
    auto& count = tallies.at(static_cast<std::size_t>(value)).count;
    count = std::floor(count) + 1;
  }
  if (column.levels > 30 && std::cmp_greater(10 * column.levels, 9 * values.size()))
    throw bad_input(
        "column {:?} has {} levels in {} rows, so it cannot be categorical. Leave it out, or take "
        "it as a number.",
        column.name, column.levels, values.size());
  const auto slots = slots_for(tallies, /*pools=*/true);
  const std::size_t common =
      std::ranges::count_if(tallies, [](const Tally& one) { return one.count >= kRareCount; });
  if (encoding == Encoding::full && common > kMostSlots)
    return many_levels_transform(tallies, slots);
  return {.type = column.levels == 2 ? Type::boolean : Type::categorical, .levels = slots};
}

/// Values that stand far above their neighbours; or the common ones, where a few scattered values
/// make up most of the column.
std::vector<double> find_heaps(const std::vector<Tally>& tallies, const ColumnProfile& profile,
                               double step) {
  const double rows = rows_in(tallies);
  auto common = tallies;
  std::ranges::stable_sort(common, std::greater(), &Tally::count);
  common.resize(std::min(common.size(), kFewValues));
  std::erase_if(common,
                [&](const Tally& one) { return one.count < std::max(kRareCount, 0.005 * rows); });
  if (rows_in(common) < 0.85 * rows) return profile.atoms;
  std::ranges::sort(common, {}, &Tally::value);
  // A count's common values are neighbours.
  if (common.size() > 1 &&
      common.back().value - common.front().value < 2 * step * static_cast<double>(common.size()))
    return profile.atoms;
  std::vector<double> heaps;
  std::ranges::transform(common, std::back_inserter(heaps), &Tally::value);
  return heaps;
}

/// `rest` is `all` less any heaps.
void guess_bounds(Transform& transform, const std::vector<Tally>& all,
                  const std::vector<Tally>& rest) {
  const auto& [lowest, at_lowest] = all.front();
  const auto& [highest, at_highest] = all.back();
  if (lowest >= 0) transform.bounds.low = 0;
  if (highest <= 0) transform.bounds.high = 0;
  if (lowest >= 0 && highest > 0.5 && highest <= 1) transform.bounds.high = 1;
  if (lowest >= 0 && highest == 100 && at_highest > 1) transform.bounds.high = 100;
  if (at_lowest >= kEdgeCount) transform.bounds.low = lowest;
  if (at_highest >= kEdgeCount) transform.bounds.high = highest;
  // A heap on a bound has all of that value's probability.
  if (transform.rounding.snaps && transform.bounds.low == lowest &&
      rest.front().value >= lowest + transform.rounding.step)
    transform.bounds.low += transform.rounding.step;
  if (transform.rounding.snaps && transform.bounds.high == highest &&
      rest.back().value <= highest - transform.rounding.step)
    transform.bounds.high -= transform.rounding.step;
}

Type plain_type(const Transform& transform) {
  if (!transform.levels.empty()) return Type::heaped;
  if (transform.rounding.step > 0)
    return transform.decimals == 0 && transform.bounds.low >= 0 ? Type::count : Type::rounded;
  if (transform.bounds.high < Range::kUnbounded) return Type::bounded;
  return transform.bounds.low > -Range::kUnbounded ? Type::positive : Type::continuous;
}

/// Those that decoding keeps to lie on the step.
void set_bounds(Transform& transform, const Range& wanted) {
  const auto [low, high] = wanted;
  const auto inward = [&](double bound, double side) {
    if (!transform.rounding.snaps || std::abs(bound) >= Range::kUnbounded) return bound;
    const double value =
        transform.rounding.origin +
        side *
            std::ceil(side * (bound - transform.rounding.origin) / transform.rounding.step - 1e-6) *
            transform.rounding.step;
    const double scale = std::pow(10.0, transform.decimals);
    return (transform.decimals < 0 ? value : std::round(value * scale) / scale) + 0.0;
  };
  transform.bounds.low = std::min(inward(low, 1), std::max(low, transform.seen.low));
  transform.bounds.high = std::max(inward(high, -1), std::min(high, transform.seen.high));
}

Transform number_transform(const std::vector<double>& values, const ColumnSpec& column,
                           bool allows_levels) {
  const auto all = tally(values);
  if (all.size() == 1) return Transform::constant(0, all[0].value);
  const auto profile = profile_column(values);
  const auto whole_grid = find_grid(all);
  const bool may_have_levels = allows_levels && !column.is_continuous;
  const auto heaps =
      may_have_levels ? find_heaps(all, profile, whole_grid.step) : std::vector<double>();
  auto rest = all;
  std::erase_if(rest,
                [&](const Tally& one) { return std::ranges::binary_search(heaps, one.value); });

  const bool are_few = all.size() <= kFewValues && values.size() >= 3 * all.size() &&
                       (profile.whole || std::ranges::count(all, 1.0, &Tally::count) <= 1);
  if (may_have_levels &&
      (are_few || rest.size() < 3 || (!heaps.empty() && rows_in(rest) < kFewestValues)))
    return {.type = Type::ordered,
            .levels = slots_for(all, /*pools=*/false),
            .unit = profile.resolution > 0 ? profile.resolution
                                           : std::max(whole_grid.step, profile.atom_width),
            .decimals = decimals_of(all)};

  const auto grid = heaps.empty() ? whole_grid : find_grid(rest);
  Transform transform{.decimals = column.is_continuous ? -1 : decimals_of(all),
                      .rounding = {.step = grid.step,
                                   .snaps = grid.is_exact && !column.is_continuous,
                                   .origin = grid.origin},
                      .seen = {.low = rest.front().value, .high = rest.back().value}};
  for (const double heap : heaps)
    transform.levels.push_back({.value = heap, .slot = std::ssize(transform.levels) + 1});
  transform.unit = transform.rounding.step > 0 ? transform.rounding.step : profile.atom_width;
  // Where a heap can have no level, it is spread out, so that the density grows no spike on it.
  if (heaps.empty() && !profile.atoms.empty() && !grid.is_exact)
    transform.rounding.step = std::max(transform.rounding.step, profile.atom_width / 8);
  transform.warp.bends =
      rest.size() >= kFewestLevelsToWarp && (!heaps.empty() || profile.atoms.empty());
  if (!column.is_continuous) guess_bounds(transform, all, rest);
  set_bounds(transform, column.bounds.value_or(transform.bounds));
  transform.type = plain_type(transform);
  return transform;
}

std::vector<Transform> date_transforms(const std::vector<double>& seconds, bool allows_levels) {
  // Months and years have no weekly cycle, and no step in seconds.
  const auto dates = tally(seconds);
  const auto are_near = [](const Tally& a, const Tally& b) {
    return b.value - a.value < 28 * DatePart::kDay;
  };
  if (allows_levels && dates.size() > 1 && seconds.size() >= 3 * dates.size() &&
      std::ranges::adjacent_find(dates, are_near) == dates.end())
    return {{.type = Type::ordered, .levels = slots_for(dates, /*pools=*/true)}};
  std::vector<Transform> transforms;
  for (const auto& [divisor, period] :
       {std::pair(7 * DatePart::kDay, 0.0), std::pair(DatePart::kDay, 7.0),
        std::pair(0.0, DatePart::kDay)}) {
    auto parts = at::tensor(seconds) - DatePart::kWeekStart;
    if (divisor > 0) parts = (parts / divisor).floor();
    if (period > 0) parts = parts.remainder(period).round(6);
    ColumnSpec part;
    part.bounds = period > 0 ? Range{.low = 0, .high = period - 1e-3} : Range();
    auto& transform =
        transforms.emplace_back(number_transform(to_vector(parts), part, allows_levels));
    transform.part = DatePart{.divisor = divisor, .period = period};
    transform.tolerance = 1e-5;
    // A later week is no fault in the way that another value of a constant is.
    transform.novelty = 0;
  }
  return transforms;
}

Transform residual_transform(const Tensor& sample, const Relation& relation) {
  auto remainders = sample.select(1, relation.column) - relation.sum.of(sample);
  remainders = without_nans(remainders).round(relation.decimals) + 0.0;
  auto transform = number_transform(to_vector(remainders), {}, /*allows_levels=*/true);
  transform.part = Remainder{relation.sum};
  transform.decimals = relation.decimals;
  transform.tolerance = 0.4 * std::pow(10.0, -relation.decimals);
  return transform;
}

/// The first column is what the others leave of 1.
std::vector<Transform> one_hot_transforms(const std::vector<std::int64_t>& group) {
  std::vector transforms{Transform::constant(group[0], 1)};
  transforms[0].part = Remainder{{.sources = {group.begin() + 1, group.end()},
                                  .coefficients = std::vector(group.size() - 1, -1.0)}};
  for (const auto column : std::span(group).subspan(1))
    transforms.push_back({.type = Type::one_hot,
                          .column = column,
                          .levels = {{.value = 0}, {.value = 1, .slot = 1}},
                          .joins_previous = column != group[1]});
  return transforms;
}

using TransformsByColumn = std::vector<std::optional<std::vector<Transform>>>;

/// For the columns that follow from others. A one-hot group's all stand under its first column.
TransformsByColumn related_transforms(const Tensor& sample, const std::vector<ColumnSpec>& columns,
                                      Encoding encoding) {
  TransformsByColumn chosen(columns.size());
  for (const auto& group : find_one_hot_groups(sample, columns)) {
    for (const auto j : group) chosen[j].emplace();
    chosen[group[0]] = one_hot_transforms(group);
  }
  for (const auto& relation : find_totals(sample, columns, encoding)) {
    const auto is_taken = [&](std::int64_t j) { return chosen[j].has_value(); };
    if (is_taken(relation.column) || std::ranges::any_of(relation.sum.sources, is_taken)) continue;
    chosen[relation.column].emplace(1, residual_transform(sample, relation))[0].column =
        relation.column;
  }
  return chosen;
}

void check_column(const Tensor& cells, const ColumnSpec& column, bool allows_levels) {
  if (const auto count = (~cells.isnan()).sum().item<std::int64_t>();
      std::cmp_less(count, kFewestValues))
    throw bad_input("column {:?} has {} values, and needs at least {}. Leave it out.", column.name,
                    count, kFewestValues);
  if (column.levels > 0 && !allows_levels)
    throw bad_input(
        "column {:?} is categorical, which needs the default potential and a base with levels, an "
        "objective with chains, and preprocessing. Leave it out, or leave those options unset.",
        column.name);
  if (!column.bounds) return;
  const auto [low, high] = *column.bounds;
  const auto outside = cells.masked_select((cells < low) | (cells > high));
  if (outside.numel() > 0)
    throw bad_input(
        "column {:?} has {} value{} outside its `bounds`, such as {}. Widen them, or fix the data.",
        column.name, outside.numel(), outside.numel() == 1 ? "" : "s", scalar(outside[0]));
}

}  // namespace

Tensor sample_of(const Tensor& x, Generator& generator) {
  return x.size(0) <= kProfiledRows
             ? x
             : x.index_select(
                   0, at::randperm(x.size(0), generator, at::kLong).slice(0, 0, kProfiledRows));
}

std::vector<double> observed_values(const Tensor& x, const Tensor& sample, std::int64_t j) {
  std::vector<double> values;
  // A sample can miss the few rows in which a column varies.
  for (const auto& rows : {sample, x}) {
    values = to_vector(without_nans(rows.select(1, j)));
    if (values.size() >= kFewestValues && std::ranges::min(values) < std::ranges::max(values))
      break;
  }
  return values;
}

std::vector<Transform> choose_transforms(const Tensor& x, const std::vector<ColumnSpec>& columns,
                                         Encoding encoding, Generator& generator) {
  const bool allows_levels = encoding != Encoding::numbers;
  const auto sample = sample_of(x, generator);
  for (std::int64_t j = 0; j < x.size(1); ++j)
    check_column(x.select(1, j), columns[j], allows_levels);
  const auto chosen = allows_levels ? related_transforms(sample, columns, encoding)
                                    : TransformsByColumn(columns.size());
  std::vector<Transform> transforms;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto& column = columns[j];
    if (const auto& ready = chosen[j]) {
      std::ranges::copy(*ready, std::back_inserter(transforms));
      continue;
    }
    const auto values = observed_values(x, column.levels > 0 ? x : sample, j);
    auto own = column.is_date ? date_transforms(values, allows_levels)
                              : std::vector{column.levels > 0
                                                ? category_transform(values, column, encoding)
                                                : number_transform(values, column, allows_levels)};
    for (auto& transform : own) transforms.emplace_back(std::move(transform)).column = j;
  }
  for (auto& transform : transforms) {
    if (transform.novelty == 0) transform.novelty = kNoveltyFloor + std::log(x.size(0));
  }
  if (std::ranges::all_of(transforms, [](const Transform& transform) {
        return !transform.has_coordinate() && transform.levels.size() == 1;
      }))
    throw bad_input("every column is constant, so there is no density to learn.");
  find_collinear(sample, transforms);
  return transforms;
}

}  // namespace ergon
