#include "columns/warp.hpp"
#include "columns/knots.hpp"
#include "rows/inputs/target_map.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

/// In nats a row. A milder skew may be the inputs' own, and a warp would bend a straight trend.
constexpr double kClearWarp = 0.15;

Tensor spread_coordinates(const std::vector<Codec>& codecs, const Tensor& targets,
                          Generator& generator) {
  const TargetMap map({.codecs = codecs});
  const auto count = map.shape().outputs;
  return map.encode(targets, at::rand({targets.size(0), count}, generator, at::kDouble))
      .y.slice(1, 0, count);
}

std::vector<double> without_gaps(const Tensor& values) {
  return to_vector(values.masked_select(~values.isnan()));
}

/// Common values are not widened as a table's are, since the inputs may explain them.
void fit_coordinate(Codec& codec, const Tensor& cells, Generator& generator) {
  const bool may_warp = std::exchange(codec.warped, false);
  fit_knots(codec, tally(without_gaps(Schema({codec}).x_to_y(cells).y.select(1, 0))),
            {.widens_common_values = false, .bends_edges = may_warp});
  const auto heights = without_gaps(spread_coordinates({codec}, cells, generator));
  const auto warp = fit_column_warp(heights);
  codec.warped = may_warp && warp.gain > kClearWarp;
  codec.centre = warp.centre;
  codec.width = warp.width;
}

Codec codec_for(const Tensor& cells, const ColumnSpec& column, Generator& generator) {
  if (const auto values = tally(to_vector(cells)); values.size() < 2)
    throw bad_input("the target {} {}, so there is nothing to predict. Choose another `target`.",
                    in_quotes(column.name), values.empty() ? "is empty" : "is constant");
  auto codec = choose_codecs(cells, {column}, /*allows_levels=*/true, generator).at(0);
  if (codec.has_coordinate()) fit_coordinate(codec, cells, generator);
  // Even a rare level has its own probability.
  for (std::int64_t slot = 0; column.levels > 0 && slot < column.levels; ++slot)
    codec.levels[slot] = {.value = static_cast<double>(slot), .slot = slot};
  return codec;
}

}  // namespace

TargetMap::Description fit_targets(const Tensor& targets, std::vector<ColumnSpec> columns,
                                   Generator& generator, std::vector<std::string>& notices) {
  std::vector<Codec> codecs;
  std::int64_t slots = 0;
  for (std::int64_t t = 0; auto& column : columns) {
    column.is_date = false;  // It is a number of seconds.
    auto& codec = codecs.emplace_back(codec_for(targets.narrow(1, t, 1), column, generator));
    codec.column = t++;
    slots += std::ssize(codec.levels);
    if (codec.type == Codec::Type::ordered)
      notices.push_back(fmt::format(
          "The target {} is taken as a number, so its estimate is a mean. If its values name "
          "classes, pass `categorical = {}`.",
          in_quotes(column.name), in_quotes(column.name)));
  }
  require_within<std::int64_t>("the number of the targets' levels", slots, 0,
                               TargetMap::kMostSlots);
  std::ranges::copy(describe_codecs(codecs, columns), std::back_inserter(notices));
  const auto coordinates = spread_coordinates(codecs, targets, generator);
  const auto means = coordinates.nanmean(0);
  return {.codecs = codecs,
          .means = to_vector(means),
          .deviations = to_vector((coordinates - means).square().nanmean(0).sqrt())};
}

}  // namespace ergon
