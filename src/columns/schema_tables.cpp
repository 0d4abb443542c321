#include <algorithm>

#include "columns/schema.hpp"

namespace ergon {
namespace {

constexpr double kReach = 3;  // How far a draw may lie past the data, in its ranges.

/// Rows of numbers, gathered into one tensor for each name.
class Gatherer {
 public:
  Gatherer(std::initializer_list<const char*> whole, std::initializer_list<const char*> real)
      : names_(whole), whole_(whole.size()) {
    names_.insert(names_.end(), real);
  }

  void add(std::initializer_list<std::int64_t> whole, std::initializer_list<double> real) {
    values_.insert(values_.end(), whole.begin(), whole.end());
    values_.insert(values_.end(), real);
  }

  void write(NamedTensors& tables) const {
    const auto count = std::ssize(names_);
    const auto all = at::tensor(values_).view({std::ssize(values_) / count, count});
    for (std::int64_t i = 0; i < count; ++i)
      tables[names_[i]] = all.select(1, i)
                              .to(std::cmp_less(i, whole_) ? at::kLong : at::kDouble)
                              .clone(at::MemoryFormat::Contiguous);
  }

 private:
  std::vector<const char*> names_;
  std::size_t whole_;
  std::vector<double> values_;
};

std::int64_t indicators_of(const Transform& transform) {
  return transform.levels.empty()
             ? 0
             : std::ranges::max(transform.levels, {}, &Transform::Level::slot).slot;
}

/// Where a transform's numbers go.
struct Places {
  std::int64_t part = 0;
  std::int64_t coordinate = 0;       ///< The one after the last, if it has none.
  std::int64_t first_indicator = 0;  ///< Of slot 1.
  std::int64_t rest = 0;             ///< Of slot 0, after all of the indicators.
};

/// A heap takes only its own value. Any other level takes the values that are nearest to it.
void add_levels(Gatherer& levels, const Transform& transform, const Places& places) {
  const auto& all = transform.levels;

  const auto place_of = [&](std::int64_t slot) {
    return slot == 0 ? places.rest : places.first_indicator + slot - 1;
  };
  std::vector<double> taken(1 + indicators_of(transform));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [value, slot, share] = all[i];
    const double tolerance = transform.tolerance + Transform::rounding_of(value);
    const double last = transform.is_category() ? value + 0.5 : HUGE_VAL;
    double low = i > 0 ? std::midpoint(all[i - 1].value, value) : -HUGE_VAL;
    double high = i + 1 < all.size() ? std::midpoint(value, all[i + 1].value) : last;
    if (transform.has_coordinate()) {
      low = std::max(low, value - tolerance);
      high = std::min(high, value + tolerance);
    }
    const double before = std::exchange(taken.at(slot), taken.at(slot) + share);
    levels.add({places.part, place_of(slot), places.coordinate},
               {low, high, value, tolerance, std::log(transform.unit / share), transform.novelty,
                transform.unit, before, taken[slot] > 1 - 1e-9 ? 2 : taken[slot]});
  }
  if (!transform.is_category() || transform.has_coordinate()) return;
  // Any level that training did not see. It counts as the rarest, and is never drawn.
  const auto count = static_cast<double>(all.size());
  levels.add({places.part, place_of(indicators_of(transform)), places.coordinate},
             {count - 0.5, HUGE_VAL, count, HUGE_VAL, transform.novelty, 0, 1, 2, 2});
}

void add_coordinate(Gatherer& coordinates, const Transform& transform, std::int64_t part) {
  const auto finite = [](double bound) { return std::abs(bound) < Range::kUnbounded ? bound : 0; };
  // A warp turns a wide tail into values of any size at all.
  const double reach = transform.warp.bends ? kReach * transform.seen.length() : Range::kUnbounded;
  coordinates.add(
      {part},
      {transform.rounding.step, transform.rounding.snaps ? transform.rounding.step : 0,
       transform.rounding.origin, transform.decimals < 0 ? 0 : std::pow(10.0, transform.decimals),
       transform.bounds.low, transform.bounds.high,
       transform.tolerance + Transform::rounding_of(finite(transform.bounds.low)) +
           Transform::rounding_of(finite(transform.bounds.high)),
       transform.novelty, transform.warp.centre, transform.warp.width,
       transform.warp.bends ? 1.0 : 0.0, transform.filler.mean, transform.filler.deviation,
       transform.seen.low - reach, transform.seen.high + reach});
}

/// `[coordinates, segments]` for each name. The first segment, and the last, go on with a slope
/// of 1.
void add_segments(const std::vector<const Transform*>& transforms, NamedTensors& tables) {
  std::int64_t most = 0;
  for (const auto* transform : transforms) most = std::max(most, std::ssize(transform->knots.xs));
  const auto count = std::ssize(transforms);
  const auto knots = tables["knots"] = at::full({count, most + 1}, HUGE_VAL, at::kDouble);
  const auto heights = tables["heights"] = knots.clone();
  const auto slopes = tables["slopes"] = at::ones_like(knots);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto x = at::tensor(transforms[i]->knots.xs);
    const auto y = at::tensor(transforms[i]->knots.ys);
    const auto size = x.size(0);
    TORCH_CHECK(y.size(0) == size, "a transform has more knots than heights, or fewer");
    knots[i][0] = size > 0 ? transforms[i]->knots.xs[0] : 0;
    heights[i][0] = size > 0 ? transforms[i]->knots.ys[0] : 0;
    if (size == 0) continue;
    knots[i].narrow(0, 1, size).copy_(x);
    heights[i].narrow(0, 1, size).copy_(y);
    slopes[i].narrow(0, 1, size - 1).copy_(y.diff() / x.diff());
  }
  TORCH_CHECK(((slopes > 0) & slopes.isfinite()).all().item<bool>(),
              "a transform's knots do not rise");
}

}  // namespace

NamedTensors tabulate(const std::vector<Transform>& transforms, Layout& layout) {
  std::vector<const Transform*> with_coordinates;
  std::vector<std::int64_t> indicator_parts;
  for (std::int64_t part = 0; const auto& transform : transforms) {
    if (transform.has_coordinate()) with_coordinates.push_back(&transform);
    const auto count = indicators_of(transform);
    TORCH_CHECK(count >= 0 && count <= std::ssize(transform.levels) &&
                    (transform.has_coordinate() || !transform.levels.empty()),
                "a transform's levels are not numbered in turn");
    indicator_parts.insert(indicator_parts.end(), count, part++);
    if (count == 0) continue;
    if (!transform.joins_previous || layout.groups.empty()) layout.groups.push_back(0);
    layout.groups.back() += count;
  }
  layout.continuous = std::ssize(with_coordinates);

  Gatherer parts({"part_columns"}, {"divisors", "periods", "shifts"});
  Gatherer levels({"level_parts", "level_places", "level_coordinates"},
                  {"level_lows", "level_highs", "level_values", "level_tolerances", "level_costs",
                   "level_novelties", "level_units", "share_lows", "share_highs"});
  Gatherer coordinates(
      {"coordinate_parts"},
      {"steps", "grids", "origins", "scales", "lows", "highs", "tolerances", "novelties", "centres",
       "widths", "warped", "filler_means", "filler_deviations", "floors", "ceilings"});
  Places next{.rest = layout.indicators()};
  for (const auto& transform : transforms) {
    if (const auto* date = transform.as<DatePart>()) {
      parts.add({transform.column}, {date->divisor, date->period, DatePart::kWeekStart});
    } else {
      parts.add({transform.column}, {0, 0, 0});
    }
    auto places = next;
    if (!transform.has_coordinate()) places.coordinate = layout.continuous;
    add_levels(levels, transform, places);
    if (transform.has_coordinate()) {
      add_coordinate(coordinates, transform, next.part);
      ++next.coordinate;
    }
    next.first_indicator += indicators_of(transform);
    ++next.part;
    ++next.rest;
  }
  NamedTensors tables{{"indicator_parts", at::tensor(indicator_parts)}};
  for (const auto* gatherer : {&parts, &levels, &coordinates}) gatherer->write(tables);
  add_segments(with_coordinates, tables);
  return tables;
}

}  // namespace ergon
