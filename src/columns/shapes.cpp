#include "columns/shapes.hpp"

#include "columns/profile.hpp"
#include "core/limits.hpp"
#include "kernels/autoregression.hpp"

namespace ergon {
namespace {

constexpr std::size_t kUsualValues = 40;
constexpr std::size_t kMostMarks =
    100000;  // A category's levels, times the columns that read them.
constexpr std::size_t kMostValues =
    640;  // Of all of the numbers. Each has weights in every later network.
constexpr double kCoveredShare = 0.95;

std::vector<double> rising_values(const std::vector<Tally>& tallies) {
  std::vector<double> values;
  std::ranges::transform(tallies, std::back_inserter(values), &Tally::value);
  std::ranges::sort(values);
  return values;
}

/// The `most` likeliest of the levels along a category's coordinate, by its knots. `rows` lie on
/// that.
std::vector<double> common_levels(const Transform& transform, double rows, std::size_t most) {
  std::vector<Tally> tallies;
  for (double level = 0;
       const double share : to_vector(at::special_ndtr(at::tensor(transform.knots.ys)).diff())) {
    if (share * rows >= kFewestRowsInMean - 1) tallies.push_back({.value = level, .count = share});
    ++level;
  }
  std::ranges::stable_sort(tallies, std::greater(), &Tally::count);
  tallies.resize(std::min(tallies.size(), most));
  return rising_values(tallies);
}

/// None of them is a heap.
std::vector<double> common_values(const Transform& transform, const Tensor& cells,
                                  std::size_t most) {
  if (transform.rounding.step == 0) return {};
  auto tallies =
      tally(to_vector(transform.is<Remainder>() ? cells.round(transform.decimals) : cells));
  std::erase_if(tallies, [&](const Tally& one) {
    return std::ranges::any_of(transform.levels, [&](const Transform::Level& heap) {
      return std::abs(heap.value - one.value) < transform.rounding.step / 2;
    });
  });
  double rows = 0;
  for (const auto& one : tallies) rows += one.count;
  std::erase_if(tallies, [](const Tally& one) { return one.count < kFewestRowsInMean; });
  std::ranges::stable_sort(tallies, std::greater(), &Tally::count);
  tallies.resize(std::min({tallies.size(), most, kernel::kMostMasses}));
  // Each costs weights, which pay only where the column has hardly any other values.
  double covered = 0;
  for (const auto& one : tallies) covered += one.count;
  if (covered < kCoveredShare * rows) tallies.resize(std::min(tallies.size(), kUsualValues));
  return rising_values(tallies);
}

/// Of any column, which may be no number. `cells` are a sample of so many `rows`.
Tensor values_to_mark(const Transform& transform, const Tensor& cells, std::int64_t rows,
                      const Schema& schema) {
  if (!transform.has_coordinate()) return at::empty({0}, at::kDouble);
  if (!transform.is_category())
    return at::tensor(common_values(
        transform, cells, kMostValues / static_cast<std::size_t>(schema.layout().continuous)));
  std::vector<double> heaps;
  std::ranges::transform(transform.levels, std::back_inserter(heaps), &Transform::Level::value);
  const double share = 1 - scalar(at::isin(cells, at::tensor(heaps)).mean(at::kDouble));
  return at::tensor(common_levels(transform, share * static_cast<double>(rows),
                                  kMostMarks / schema.transforms().size()));
}

}  // namespace

std::vector<CoordinateShape> coordinate_shapes(const Schema& schema, const Tensor& x,
                                               std::int64_t rows) {
  const auto parts = schema.parts_of(x);
  std::vector<CoordinateShape> shapes;
  std::vector<Tensor> common;
  std::int64_t groups = 0;
  for (std::int64_t part = 0; const auto& transform : schema.transforms()) {
    const bool has_group =
        !transform.joins_previous &&
        std::ranges::any_of(transform.levels, [](const auto& level) { return level.slot > 0; });
    common.push_back(values_to_mark(transform, parts.select(1, part), rows, schema));
    if (transform.has_coordinate())
      shapes.push_back({.heap = has_group ? groups : -1,
                        .noise_mean = transform.filler.mean,
                        .noise_deviation = transform.filler.deviation});
    groups += has_group ? 1 : 0;
    ++part;
  }
  const auto values = at::pad_sequence(common, /*batch_first=*/false, NAN);
  if (values.size(0) == 0) return shapes;
  const auto at_place = [&](double place) {
    return schema.parts_to_y(values, at::full({1, schema.layout().continuous}, place, at::kDouble))
        .y;
  };
  const auto edges = at::stack({at_place(0), at_place(1)}, 1).flatten(0, 1);
  for (std::int64_t c = 0; auto& shape : shapes)
    shape.edges = to_vector(without_nans(edges.select(1, c++)));
  return shapes;
}

}  // namespace ergon
