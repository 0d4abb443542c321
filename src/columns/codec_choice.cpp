#include "columns/codec_choice.hpp"

#include <algorithm>
#include <numeric>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "columns/relations.hpp"

namespace ergon {
namespace {

using Type = Codec::Type;

constexpr std::int64_t kSampleRows = 100000;
constexpr std::size_t kFewestLevelsToWarp = 10;
constexpr std::size_t kMostOrderedLevels = 12;
constexpr std::size_t kMostSlots = 64;
constexpr double kRareCount = 5;     // Levels with fewer rows are pooled.
constexpr double kEdgeCount = 8;     // An extreme with this many rows is a bound.
constexpr double kNoveltyFloor = 8;  // Nats past what one row in all would cost.

double rows_in(const std::vector<Tally>& tallies) {
  return std::transform_reduce(tallies.begin(), tallies.end(), 0.0, std::plus(),
                               [](const Tally& one) { return one.count; });
}

/// Gives each value a slot, the commonest first. With `pools`, the rare ones share the last.
std::vector<Codec::Level> slots_for(const std::vector<Tally>& tallies, bool pools) {
  std::vector<std::size_t> order(tallies.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return tallies[i].count; });
  const std::size_t common =
      std::ranges::count_if(tallies, [](const Tally& one) { return one.count >= kRareCount; });
  const auto pool = pools ? std::clamp<std::size_t>(common, 2, kMostSlots - 1) : tallies.size();
  double pooled = 0;
  for (auto rank = pool; rank < order.size(); ++rank) pooled += tallies[order[rank]].count;
  std::vector<Codec::Level> levels(tallies.size());
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const auto& [value, count] = tallies[order[rank]];
    levels[order[rank]] = {.value = value,
                           .slot = static_cast<std::int64_t>(std::min(rank, pool)),
                           .share = rank < pool ? 1 : count / pooled};
  }
  return levels;
}

Codec category_codec(const std::vector<double>& values, const ColumnSpec& column) {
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
  return {.type = column.levels == 2 ? Type::boolean : Type::categorical,
          .levels = slots_for(tallies, /*pools=*/true)};
}

/// Values that stand far above their neighbours; or the common ones, where a few scattered values
/// make up most of the column.
std::vector<double> find_heaps(const std::vector<Tally>& tallies, const ColumnProfile& profile,
                               double step) {
  const double rows = rows_in(tallies);
  auto common = tallies;
  std::ranges::stable_sort(common, std::greater(), &Tally::count);
  common.resize(std::min(common.size(), kMostOrderedLevels));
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
void guess_bounds(Codec& codec, const std::vector<Tally>& all, const std::vector<Tally>& rest) {
  const auto& [lowest, at_lowest] = all.front();
  const auto& [highest, at_highest] = all.back();
  if (lowest >= 0) codec.low = 0;
  if (highest <= 0) codec.high = 0;
  if (lowest >= 0 && highest > 0.5 && highest <= 1) codec.high = 1;
  if (lowest >= 0 && highest == 100 && at_highest > 1) codec.high = 100;
  if (at_lowest >= kEdgeCount) codec.low = lowest;
  if (at_highest >= kEdgeCount) codec.high = highest;
  // A heap on a bound has all of that value's probability.
  if (codec.snaps && codec.low == lowest && rest.front().value >= lowest + codec.step)
    codec.low += codec.step;
  if (codec.snaps && codec.high == highest && rest.back().value <= highest - codec.step)
    codec.high -= codec.step;
}

Type plain_type(const Codec& codec) {
  if (!codec.levels.empty()) return Type::heaped;
  if (codec.step > 0) return codec.decimals == 0 && codec.low >= 0 ? Type::count : Type::rounded;
  if (codec.high < Codec::kUnbounded) return Type::bounded;
  return codec.low > -Codec::kUnbounded ? Type::positive : Type::continuous;
}

/// Those that decoding keeps to lie on the step.
void set_bounds(Codec& codec, double low, double high) {
  const auto inward = [&](double bound, double side) {
    if (!codec.snaps || std::abs(bound) >= Codec::kUnbounded) return bound;
    const double value =
        codec.origin +
        side * std::ceil(side * (bound - codec.origin) / codec.step - 1e-6) * codec.step;
    const double scale = std::pow(10.0, codec.decimals);
    return (codec.decimals < 0 ? value : std::round(value * scale) / scale) + 0.0;
  };
  codec.low = std::min(inward(low, 1), std::max(low, codec.lowest));
  codec.high = std::max(inward(high, -1), std::min(high, codec.highest));
}

Codec number_codec(const std::vector<double>& values, const ColumnSpec& column,
                   bool allows_levels) {
  const auto all = tally(values);
  if (all.size() == 1) return Codec::constant(0, all[0].value);
  const auto profile = profile_column(values);
  const auto whole_grid = find_grid(all);
  const bool may_have_levels = allows_levels && !column.is_continuous;
  const auto heaps =
      may_have_levels ? find_heaps(all, profile, whole_grid.step) : std::vector<double>();
  auto rest = all;
  std::erase_if(rest,
                [&](const Tally& one) { return std::ranges::binary_search(heaps, one.value); });

  const bool are_few = all.size() <= kMostOrderedLevels && values.size() >= 3 * all.size() &&
                       (profile.whole || std::ranges::count(all, 1.0, &Tally::count) <= 1);
  if (may_have_levels &&
      (are_few || rest.size() < 3 || (!heaps.empty() && rows_in(rest) < kFewestValues)))
    return {.type = Type::ordered,
            .levels = slots_for(all, /*pools=*/false),
            .unit = profile.resolution > 0 ? profile.resolution
                                           : std::max(whole_grid.step, profile.atom_width),
            .decimals = decimals_of(all)};

  const auto grid = heaps.empty() ? whole_grid : find_grid(rest);
  Codec codec{.step = grid.step,
              .snaps = grid.is_exact && !column.is_continuous,
              .origin = grid.origin,
              .decimals = column.is_continuous ? -1 : decimals_of(all),
              .lowest = rest.front().value,
              .highest = rest.back().value};
  for (const double heap : heaps)
    codec.levels.push_back({.value = heap, .slot = std::ssize(codec.levels) + 1});
  codec.unit = codec.step > 0 ? codec.step : profile.atom_width;
  // Where a heap can have no level, it is spread out, so that the density grows no spike on it.
  if (heaps.empty() && !profile.atoms.empty() && !grid.is_exact)
    codec.step = std::max(codec.step, profile.atom_width / 8);
  codec.warped = rest.size() >= kFewestLevelsToWarp && (!heaps.empty() || profile.atoms.empty());
  if (!column.is_continuous) guess_bounds(codec, all, rest);
  const auto [low, high] = column.bounds.value_or(std::pair(codec.low, codec.high));
  set_bounds(codec, low, high);
  codec.type = plain_type(codec);
  return codec;
}

std::vector<Codec> date_codecs(const std::vector<double>& seconds, bool allows_levels) {
  // Months and years have no weekly cycle, and no step in seconds.
  const auto dates = tally(seconds);
  const auto are_near = [](const Tally& a, const Tally& b) {
    return b.value - a.value < 28 * Codec::kDay;
  };
  if (allows_levels && dates.size() > 1 && seconds.size() >= 3 * dates.size() &&
      std::ranges::adjacent_find(dates, are_near) == dates.end())
    return {{.type = Type::ordered, .levels = slots_for(dates, /*pools=*/true)}};
  std::vector<Codec> codecs;
  for (const auto& [divisor, period] : {std::pair(7 * Codec::kDay, 0.0),
                                        std::pair(Codec::kDay, 7.0), std::pair(0.0, Codec::kDay)}) {
    auto parts = at::tensor(seconds) - Codec::kWeekStart;
    if (divisor > 0) parts = (parts / divisor).floor();
    if (period > 0) parts = parts.remainder(period).round(6);
    ColumnSpec part;
    part.bounds = period > 0 ? std::pair(0.0, period - 1e-3)
                             : std::pair(-Codec::kUnbounded, Codec::kUnbounded);
    auto& codec = codecs.emplace_back(number_codec(to_vector(parts), part, allows_levels));
    codec.divisor = divisor;
    codec.period = period;
    codec.tolerance = 1e-5;
    // A later week is no fault in the way that another value of a constant is.
    codec.novelty = 0;
  }
  return codecs;
}

Codec residual_codec(const Tensor& sample, const Relation& relation) {
  auto remainders =
      sample.select(1, relation.column) -
      sample.index_select(1, at::tensor(relation.sources)).mv(at::tensor(relation.coefficients));
  remainders = remainders.masked_select(~remainders.isnan()).round(relation.decimals) + 0.0;
  auto codec = number_codec(to_vector(remainders), {}, /*allows_levels=*/true);
  codec.sources = relation.sources;
  codec.coefficients = relation.coefficients;
  codec.decimals = relation.decimals;
  codec.tolerance = 0.4 * std::pow(10.0, -relation.decimals);
  return codec;
}

/// The first column is what the others leave of 1.
std::vector<Codec> one_hot_codecs(const std::vector<std::int64_t>& group) {
  std::vector codecs{Codec::constant(group[0], 1)};
  codecs[0].sources.assign(group.begin() + 1, group.end());
  codecs[0].coefficients.assign(group.size() - 1, -1);
  for (const auto column : std::span(group).subspan(1))
    codecs.push_back({.type = Type::one_hot,
                      .column = column,
                      .levels = {{.value = 0}, {.value = 1, .slot = 1}},
                      .joins_previous = column != group[1]});
  return codecs;
}

using CodecsByColumn = std::vector<std::optional<std::vector<Codec>>>;

/// For the columns that follow from others. A one-hot group's all stand under its first column.
CodecsByColumn related_codecs(const Tensor& sample, const std::vector<ColumnSpec>& columns) {
  CodecsByColumn chosen(columns.size());
  for (const auto& group : find_one_hot_groups(sample, columns)) {
    for (const auto j : group) chosen[j].emplace();
    chosen[group[0]] = one_hot_codecs(group);
  }
  for (const auto& relation : find_totals(sample, columns)) {
    const auto is_taken = [&](std::int64_t j) { return chosen[j].has_value(); };
    if (is_taken(relation.column) || std::ranges::any_of(relation.sources, is_taken)) continue;
    chosen[relation.column].emplace(1, residual_codec(sample, relation))[0].column =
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
        "objective with chains, and preprocessing. Leave it out, or use the defaults.",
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
  return x.size(0) <= kSampleRows
             ? x
             : x.index_select(
                   0, at::randperm(x.size(0), generator, at::kLong).slice(0, 0, kSampleRows));
}

std::vector<double> observed_values(const Tensor& x, const Tensor& sample, std::int64_t j) {
  std::vector<double> values;
  // A sample can miss the few rows in which a column varies.
  for (const auto& rows : {sample, x}) {
    values = to_vector(rows.select(1, j));
    std::erase_if(values, [](double value) { return std::isnan(value); });
    if (values.size() >= kFewestValues && std::ranges::min(values) < std::ranges::max(values))
      break;
  }
  return values;
}

std::vector<Codec> choose_codecs(const Tensor& x, const std::vector<ColumnSpec>& columns,
                                 bool allows_levels, Generator& generator) {
  const auto sample = sample_of(x, generator);
  for (std::int64_t j = 0; j < x.size(1); ++j)
    check_column(x.select(1, j), columns[j], allows_levels);
  const auto chosen =
      allows_levels ? related_codecs(sample, columns) : CodecsByColumn(columns.size());
  std::vector<Codec> codecs;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto& column = columns[j];
    if (const auto& ready = chosen[j]) {
      std::ranges::copy(*ready, std::back_inserter(codecs));
      continue;
    }
    const auto values = observed_values(x, column.levels > 0 ? x : sample, j);
    auto own = column.is_date
                   ? date_codecs(values, allows_levels)
                   : std::vector{column.levels > 0 ? category_codec(values, column)
                                                   : number_codec(values, column, allows_levels)};
    for (auto& codec : own) codecs.emplace_back(std::move(codec)).column = j;
  }
  for (auto& codec : codecs) {
    if (codec.novelty == 0) codec.novelty = kNoveltyFloor + std::log(x.size(0));
  }
  if (std::ranges::all_of(codecs, [](const Codec& codec) {
        return !codec.has_coordinate() && codec.levels.size() == 1;
      }))
    throw bad_input("every column is constant, so there is no density to learn.");
  find_collinear(sample, codecs);
  return codecs;
}

}  // namespace ergon
