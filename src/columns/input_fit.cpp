#include <set>

#include "columns/input_map.hpp"
#include "columns/warp.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostRamps = 8;     // For one number.
constexpr std::int64_t kRampsInAll = 512;  // They set the first layer's cost.
// Tall ramps let few rows show a bend. Many rows show it anyway, and gain more from less noise.
constexpr double kRampRows = 700;
constexpr double kTallestRamp = 0.7;
constexpr double kLowestRamp = 0.2;
constexpr std::size_t kMostLevelFeatures = 512;  // Likewise.
constexpr double kClearWarp = 0.2;               // Nats a row.
constexpr double kYear = 365.2425 * DatePart::kDay;

struct Part {
  std::int64_t column = 0;
  std::int64_t other = 0;
  double shift = 0;
  double period = 0;
  double divisor = 0;
  double centre = 0;
  double width = 1;
  double warped = 0;
  double level_count = 0;
  double scale = 0;
  bool is_calendar = false;  ///< New rows have later dates by nature.
  bool is_straight = false;
};

struct Feature {
  std::int64_t part = 0;
  double start = 0;
  double slope = 0;
  double height = 0;
  double mean = 0;
  double blank = 0;
};

template <class Item, class Value>
Tensor gathered(const std::vector<Item>& items, Value Item::* field) {
  std::vector<Value> values(items.size());
  std::ranges::transform(items, values.begin(), field);
  return at::tensor(values);
}

InputMap map_of(const std::vector<Part>& parts, const std::vector<Feature>& features) {
  InputMap map;
  map.columns = gathered(parts, &Part::column);
  map.others = gathered(parts, &Part::other);
  map.shifts = gathered(parts, &Part::shift);
  map.periods = gathered(parts, &Part::period);
  map.divisors = gathered(parts, &Part::divisor);
  map.centres = gathered(parts, &Part::centre);
  map.widths = gathered(parts, &Part::width);
  map.warped = gathered(parts, &Part::warped);
  map.level_counts = gathered(parts, &Part::level_count);
  const auto counts = map.level_counts.to(at::kLong);
  map.first_levels = (1 + counts.cumsum(0) - counts) * (counts > 0);
  map.is_learnt = at::ones({1 + counts.sum().item<std::int64_t>()}, at::kLong);
  map.scales = gathered(parts, &Part::scale);
  map.parts = gathered(features, &Feature::part);
  map.starts = gathered(features, &Feature::start);
  map.slopes = gathered(features, &Feature::slope);
  map.heights = gathered(features, &Feature::height);
  map.means = gathered(features, &Feature::mean);
  map.blanks = gathered(features, &Feature::blank);
  return map;
}

/// Sorted, less the missing ones.
Tensor observed(const Part& part, const Tensor& x) {
  const auto values = map_of({part}, {}).parts_of(x).flatten();
  return std::get<0>(without_nans(values).sort());
}

std::vector<Part> candidate_parts(const GivenCells& given) {
  const auto& columns = given.columns;
  std::vector<Part> parts;
  std::int64_t last_date = -1;
  for (const auto j : given.places) {
    const Part plain{.column = j,
                     .other = j,
                     .level_count = static_cast<double>(columns[j].levels),
                     .is_calendar = columns[j].is_date || std::ranges::count(given.calendar, j) > 0,
                     .is_straight = columns[j].is_straight};
    parts.push_back(plain);
    if (!columns[j].is_date) continue;
    const auto add_cycle = [&](double period, double divisor) {
      auto& part = parts.emplace_back(plain);
      std::tie(part.shift, part.period, part.divisor) =
          std::tie(DatePart::kWeekStart, period, divisor);
    };
    add_cycle(DatePart::kDay, 0);
    add_cycle(7 * DatePart::kDay, DatePart::kDay);
    if (const auto times = observed(plain, given.x);
        times.numel() > 0 && scalar(times[-1] - times[0]) > kYear)
      add_cycle(kYear, 0);
    if (last_date >= 0)
      parts.push_back({.column = j,
                       .other = last_date,
                       .is_straight = plain.is_straight && columns[last_date].is_straight});
    last_date = j;
  }
  return parts;
}

/// Gives the levels that it learns.
std::vector<std::int64_t> add_levels(std::vector<Feature>& features, std::int64_t part,
                                     const Tensor& values) {
  auto tallies = tally(to_vector(values));
  std::ranges::stable_sort(tallies, std::greater(), &Tally::count);
  tallies.resize(std::min(tallies.size(), kMostLevelFeatures));
  std::vector<std::int64_t> learnt;
  for (const auto& [level, count] : tallies) {
    if (count < 2) break;
    learnt.push_back(std::llround(level));
    if (tallies.size() > 1) features.push_back({.part = part, .start = level, .height = 1});
  }
  return learnt;
}

void fit_scale(Part& part, const Tensor& values) {
  part.centre = scalar(values.mean());
  part.width = scalar(values.std());
  if (part.is_calendar || part.is_straight || tally(to_vector(values)).size() <= kFewValues) return;
  if (const auto warp = fit_column_warp(to_vector(values)); warp.gain > kClearWarp) {
    part.centre = warp.centre;
    part.width = std::max(warp.width, part.width / 10);
    part.warped = 1;
  }
}

void add_ramps(std::vector<Feature>& features, std::int64_t place, Part& part, const Tensor& values,
               std::int64_t ramps) {
  const auto add = [&](double start, double end, double height) {
    features.push_back(
        {.part = place,
         .start = start,
         .slope = 1 / (end - start),
         .height = height,
         .mean = height * scalar(((values - start) / (end - start)).clamp(0, 1).mean())});
  };
  const auto sorted = values_of(values);
  const double range = sorted.back() - sorted.front();
  // A rare flag must not be many deviations high.
  const double deviation = std::max(scalar(values.std()), range / 12);
  add(sorted.front(), sorted.back(), range / deviation);
  std::vector knots{sorted.front()};
  for (std::int64_t i = 1; i <= ramps; ++i) {
    const double knot = sorted[i * (sorted.size() - 1) / ramps];
    if (knot > knots.back() + 1e-9 * range) knots.push_back(knot);
  }
  for (std::size_t i = 1; knots.size() > 2 && i < knots.size(); ++i)
    add(knots[i - 1], knots[i],
        std::clamp(kRampRows / static_cast<double>(sorted.size()), kLowestRamp, kTallestRamp));
  if (!part.is_calendar) part.scale = 1 / deviation;
}

/// Gathers parts and their features.
struct MapBuilder {
  void add(const Part& part, const Tensor& x) {
    const auto own = x.index_select(1, at::tensor({part.column, part.other}));
    auto local = part;
    std::tie(local.column, local.other) = std::pair(0, part.other == part.column ? 0 : 1);
    const auto values = observed(local, own);
    const bool varies =
        values.numel() > 1 && scalar(values[-1] - values[0]) > 1e-13 * scalar(values[0].abs());
    // A cell that is either one value or empty is a flag.
    const bool is_useful =
        varies || (values.numel() > 0 && values.numel() < x.size(0) && part.period == 0);
    if (!is_useful && part.level_count == 0) return;
    const auto place = std::ssize(parts);
    if (part.level_count > 0) {
      learnt[place] = add_levels(features, place, values);
    } else if (varies) {
      fit_scale(local, values);
      add_ramps(features, place, local, observed(local, own), ramps);
    }
    if (is_useful) {
      features.push_back({.part = place, .blank = 1});
      used.insert(part.column);
    }
    std::tie(local.column, local.other) = std::tie(part.column, part.other);
    parts.push_back(local);
  }

  [[nodiscard]] InputMap map() const {
    auto map = map_of(parts, features);
    map.is_learnt.slice(0, 1).zero_();
    for (const auto& [place, levels] : learnt)
      map.is_learnt.index_fill_(0, map.first_levels[place] + at::tensor(levels), 1);
    return map;
  }

  std::int64_t ramps = 0;
  std::vector<Part> parts = {};
  std::vector<Feature> features = {};
  std::map<std::int64_t, std::vector<std::int64_t>> learnt = {};
  std::set<std::int64_t> used = {};  // Columns.
};

}  // namespace

InputMap fit_inputs(const GivenCells& given, Notices& notices) {
  const auto& [x, columns, inputs] = std::tie(given.x, given.columns, given.places);
  const auto candidates = candidate_parts(given);
  const auto numbers = std::ranges::count(candidates, 0.0, &Part::level_count);
  MapBuilder builder{.ramps =
                         std::min(kMostRamps, kRampsInAll / std::max<std::int64_t>(numbers, 1))};
  for (const auto& part : candidates) builder.add(part, x);
  if (builder.used.empty())
    throw bad_input("no input column varies, so there is nothing to predict from. Add some.");
  if (std::ssize(builder.features) > kWidestLatentRow)
    throw bad_input(
        "the inputs have {} numbers and levels in all, and the limit is {}. Leave some out.",
        builder.features.size(), kWidestLatentRow);
  std::vector<std::string> idle;
  for (const auto j : inputs) {
    if (!builder.used.contains(j)) idle.push_back(columns[j].name);
  }
  if (!idle.empty())
    notices.emplace_back("constant_inputs", fmt::format("Constant, and so of no use as inputs: {}.",
                                                        list_names(idle)));
  for (const auto& [part, value, tolerance] : telling_values(builder.map(), given))
    builder.features.push_back({.part = part, .start = value, .slope = -tolerance, .height = 1});
  auto map = builder.map();
  fit_outside(map, given);
  return map;
}

}  // namespace ergon
