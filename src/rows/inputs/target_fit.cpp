#include "columns/classes.hpp"
#include "columns/knots.hpp"
#include "columns/warp.hpp"
#include "core/errors.hpp"
#include "core/text/names.hpp"
#include "rows/inputs/target_map.hpp"

namespace ergon {
namespace {

/// In nats a row. A milder skew may be the inputs' own, and a warp would bend a straight trend.
constexpr double kClearWarp = 0.15;

Tensor spread_coordinates(const std::vector<Transform>& transforms, const Tensor& targets,
                          Generator& generator) {
  const TargetMap map({.transforms = transforms});
  const auto count = map.shape().outputs;
  return map.encode(targets, at::rand({targets.size(0), count}, generator, at::kDouble))
      .y.slice(1, 0, count);
}

/// Common values are not widened as a table's are, since the inputs may explain them.
void fit_coordinate(Transform& transform, const Tensor& cells, Generator& generator) {
  const bool may_warp = std::exchange(transform.warp.bends, false);
  fit_knots(transform, tally(to_vector(Schema({transform}).x_to_y(cells).y.select(1, 0))),
            {.widens_common_values = false, .bends_edges = may_warp});
  transform.warp =
      fit_column_warp(to_vector(without_nans(spread_coordinates({transform}, cells, generator))));
  transform.warp.bends = may_warp && transform.warp.gain > kClearWarp;
}

Transform transform_for(const Tensor& cells, const ColumnSpec& column, bool is_linear,
                        Generator& generator) {
  if (const auto values = tally(to_vector(cells)); values.size() < 2)
    throw bad_input("the target {} {}, so there is nothing to predict. Choose another `target`.",
                    in_quotes(column.name), values.empty() ? "is empty" : "is constant");
  if (is_linear && column.levels > 0)
    throw bad_input("the target {} is a category, and a potential of your own is for numbers.",
                    in_quotes(column.name));
  auto transform = choose_transforms(cells, {column},
                                     is_linear ? Encoding::numbers : Encoding::pooled, generator)
                       .at(0);
  if (is_linear || column.is_straight) transform.warp.bends = false;
  if (!is_linear && transform.has_coordinate()) fit_coordinate(transform, cells, generator);
  // Even a rare level has its own probability.
  for (std::int64_t slot = 0; column.levels > 0 && slot < column.levels; ++slot)
    transform.levels[slot] = {.value = static_cast<double>(slot), .slot = slot};
  return transform;
}

}  // namespace

TargetMap::Description fit_targets(const Tensor& targets, std::vector<ColumnSpec> columns,
                                   bool is_linear, Generator& generator, Notices& notices) {
  std::vector<Transform> transforms;
  std::int64_t slots = 0;
  for (std::int64_t t = 0; auto& column : columns) {
    const auto values = without_nans(targets.select(1, t));
    const bool may_be_codes = column.levels == 0 && values.equal(values.round()) &&
                              tally(to_vector(values)).size() <= kMostClasses;
    column.is_date = false;  // It is a number of seconds.
    auto& transform = transforms.emplace_back(
        transform_for(targets.narrow(1, t, 1), column, is_linear, generator));
    transform.column = t++;
    slots += std::ssize(transform.levels);
    if (may_be_codes)
      notices.emplace_back(
          "target_as_number",
          fmt::format(
              "The target {} is taken as a number, so its estimate is a mean. If its values name "
              "classes, pass `categorical = {}`.",
              in_quotes(column.name), in_quotes(column.name)));
  }
  if (slots > TargetMap::kMostSlots)
    throw bad_input(
        "`target` has {} levels in all, and the limit is {}. Merge the rare ones, or predict "
        "fewer columns at once.",
        slots, TargetMap::kMostSlots);
  std::ranges::copy(describe_transforms(transforms, columns), std::back_inserter(notices));
  const auto coordinates = spread_coordinates(transforms, targets, generator);
  const auto means = coordinates.nanmean(0);
  return {.transforms = transforms,
          .means = to_vector(means),
          .deviations = to_vector((coordinates - means).square().nanmean(0).sqrt()),
          .follows_lines = true};
}

}  // namespace ergon
