#include <algorithm>

#include "columns/schema.hpp"

namespace ergon {
namespace {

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

std::int64_t indicators_of(const Codec& codec) {
  return codec.levels.empty() ? 0 : std::ranges::max(codec.levels, {}, &Codec::Level::slot).slot;
}

/// Where a codec's numbers go.
struct Places {
  std::int64_t part = 0;
  std::int64_t coordinate = 0;       ///< The one after the last, if it has none.
  std::int64_t first_indicator = 0;  ///< Of slot 1.
  std::int64_t rest = 0;             ///< Of slot 0, after all of the indicators.
};

/// A heap takes only its own value. Any other level takes the values that are nearest to it.
void add_levels(Gatherer& levels, const Codec& codec, const Places& places) {
  const auto& all = codec.levels;
  const bool is_category =
      codec.type == Codec::Type::categorical || codec.type == Codec::Type::boolean;
  const auto place_of = [&](std::int64_t slot) {
    return slot == 0 ? places.rest : places.first_indicator + slot - 1;
  };
  std::vector<double> taken(1 + indicators_of(codec));
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [value, slot, share] = all[i];
    const double tolerance = codec.tolerance + Codec::rounding_of(value);
    const double last = is_category ? value + 0.5 : HUGE_VAL;
    double low = i > 0 ? std::midpoint(all[i - 1].value, value) : -HUGE_VAL;
    double high = i + 1 < all.size() ? std::midpoint(value, all[i + 1].value) : last;
    if (codec.has_coordinate()) {
      low = std::max(low, value - tolerance);
      high = std::min(high, value + tolerance);
    }
    const double before = std::exchange(taken.at(slot), taken.at(slot) + share);
    levels.add({places.part, place_of(slot), places.coordinate},
               {low, high, value, tolerance, std::log(codec.unit / share), codec.novelty,
                codec.unit, before, taken[slot] > 1 - 1e-9 ? 2 : taken[slot]});
  }
  if (!is_category) return;
  // Any level that training did not see. It counts as the rarest, and is never drawn.
  const auto count = static_cast<double>(all.size());
  levels.add({places.part, place_of(indicators_of(codec)), places.coordinate},
             {count - 0.5, HUGE_VAL, count, HUGE_VAL, codec.novelty, 0, 1, 2, 2});
}

void add_coordinate(Gatherer& coordinates, const Codec& codec, std::int64_t part) {
  const auto finite = [](double bound) { return std::abs(bound) < Codec::kUnbounded ? bound : 0; };
  coordinates.add({part},
                  {codec.step, codec.snaps ? codec.step : 0, codec.origin,
                   codec.decimals < 0 ? 0 : std::pow(10.0, codec.decimals), codec.low, codec.high,
                   codec.tolerance + Codec::rounding_of(finite(codec.low)) +
                       Codec::rounding_of(finite(codec.high)),
                   codec.novelty, codec.centre, codec.width, codec.warped ? 1.0 : 0.0,
                   codec.filler_mean, codec.filler_deviation});
}

/// `[coordinates, segments]` for each name. The first segment, and the last, go on with a slope
/// of 1.
void add_segments(const std::vector<const Codec*>& codecs, NamedTensors& tables) {
  std::int64_t most = 0;
  for (const auto* codec : codecs) most = std::max(most, std::ssize(codec->knots));
  const auto count = std::ssize(codecs);
  const auto knots = tables["knots"] = at::full({count, most + 1}, HUGE_VAL, at::kDouble);
  const auto heights = tables["heights"] = knots.clone();
  const auto slopes = tables["slopes"] = at::ones_like(knots);
  for (std::int64_t i = 0; i < count; ++i) {
    const auto x = at::tensor(codecs[i]->knots);
    const auto y = at::tensor(codecs[i]->heights);
    const auto size = x.size(0);
    TORCH_CHECK(y.size(0) == size, "a codec has more knots than heights, or fewer");
    knots[i][0] = size > 0 ? codecs[i]->knots[0] : 0;
    heights[i][0] = size > 0 ? codecs[i]->heights[0] : 0;
    if (size == 0) continue;
    knots[i].narrow(0, 1, size).copy_(x);
    heights[i].narrow(0, 1, size).copy_(y);
    slopes[i].narrow(0, 1, size - 1).copy_(y.diff() / x.diff());
  }
  TORCH_CHECK(((slopes > 0) & slopes.isfinite()).all().item<bool>(), "a codec's knots do not rise");
}

}  // namespace

NamedTensors tabulate(const std::vector<Codec>& codecs, Layout& layout) {
  std::vector<const Codec*> with_coordinates;
  std::vector<std::int64_t> indicator_parts;
  for (std::int64_t part = 0; const auto& codec : codecs) {
    if (codec.has_coordinate()) with_coordinates.push_back(&codec);
    const auto count = indicators_of(codec);
    TORCH_CHECK(count >= 0 && count <= std::ssize(codec.levels) &&
                    (codec.has_coordinate() || !codec.levels.empty()),
                "a codec's levels are not numbered in turn");
    indicator_parts.insert(indicator_parts.end(), count, part++);
    if (count == 0) continue;
    if (!codec.joins_previous || layout.groups.empty()) layout.groups.push_back(0);
    layout.groups.back() += count;
  }
  layout.continuous = std::ssize(with_coordinates);

  Gatherer parts({"part_columns"}, {"divisors", "periods", "shifts"});
  Gatherer levels({"level_parts", "level_places", "level_coordinates"},
                  {"level_lows", "level_highs", "level_values", "level_tolerances", "level_costs",
                   "level_novelties", "level_units", "lot_lows", "lot_highs"});
  Gatherer coordinates(
      {"coordinate_parts"},
      {"steps", "grids", "origins", "scales", "lows", "highs", "tolerances", "novelties", "centres",
       "widths", "warped", "filler_means", "filler_deviations"});
  Places next{.rest = layout.indicators()};
  for (const auto& codec : codecs) {
    parts.add({codec.column},
              {codec.divisor, codec.period, codec.is_date_part() ? Codec::kWeekStart : 0});
    auto places = next;
    if (!codec.has_coordinate()) places.coordinate = layout.continuous;
    add_levels(levels, codec, places);
    if (codec.has_coordinate()) {
      add_coordinate(coordinates, codec, next.part);
      ++next.coordinate;
    }
    next.first_indicator += indicators_of(codec);
    ++next.part;
    ++next.rest;
  }
  NamedTensors tables{{"indicator_parts", at::tensor(indicator_parts)}};
  for (const auto* gatherer : {&parts, &levels, &coordinates}) gatherer->write(tables);
  add_segments(with_coordinates, tables);
  return tables;
}

}  // namespace ergon
