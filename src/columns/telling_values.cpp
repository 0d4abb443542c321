#include "columns/input_map.hpp"
#include "core/blocks.hpp"
#include "core/limits.hpp"
#include "optimise/ridge.hpp"

namespace ergon {
namespace {

constexpr std::size_t kMostValues = 512;  // They set the first layer's cost.
constexpr std::size_t kRowsForValue = 6;
constexpr std::int64_t kMostTargetLevels = 8;
constexpr double kMostWork = 4e9;  // Multiplications, for the regression.
// A column's values must explain this many times what chance does, and by so many errors.
constexpr double kLeastRatio = 1.5;
constexpr double kLeastErrors = 6;

/// `[N, any]`: each numeric target's rank, and indicators of each category's first levels.
Tensor responses(const GivenCells& given) {
  std::vector<Tensor> all;
  for (std::int64_t j = 0; j < std::ssize(given.columns); ++j) {
    if (std::ranges::count(given.places, j) > 0) continue;
    const auto y = given.independent.narrow(1, j, 1).contiguous();
    if (const auto levels = given.columns[j].levels; levels > 0) {
      all.push_back((y == at::arange(std::min(levels, kMostTargetLevels))) + 0 * y);
    } else {
      all.push_back(at::searchsorted(std::get<0>(without_nans(y.flatten()).sort()), y) + 0 * y);
    }
  }
  const auto joined = at::cat(all, 1);
  return (joined - joined.nanmean(0)).nan_to_num(0);
}

/// What a regression on the features leaves of those, with unit variance.
Tensor residuals_of(const InputMap& map, const Tensor& parts, const Tensor& y) {
  const auto width = static_cast<double>(map.parts.numel());
  const auto some = std::llround(kMostWork / width / width);
  const auto features = [&](const Tensor& rows) {
    return at::constant_pad_nd(map.features_of(rows), {0, 1}, 1);
  };
  auto left = y;
  if (static_cast<double>(some) > 2 * width) {
    const auto weights = ridge(features(parts.slice(0, 0, some)), y.slice(0, 0, some), 0.1);
    left =
        y - in_blocks(parts, 2048, [&](const Tensor& rows) { return features(rows).mm(weights); });
  }
  return left / left.square().mean(0).sqrt().clamp_min(1e-300);
}

struct Repeated {
  TellingValue value;
  double count = 0;
};

/// Of one part. None, unless rows that share a value have alike residuals.
std::vector<Repeated> telling_among(std::int64_t part, const Tensor& cells,
                                    const Tensor& residuals) {
  const auto known = (~cells.isnan()).nonzero().flatten();
  const auto [values, places, counts] =
      at::_unique2(cells.take(known), /*sorted=*/true,
                   /*return_inverse=*/true, /*return_counts=*/true);
  const auto repeated = (counts >= kFewestRowsInMean).nonzero().flatten();
  if (values.numel() < 3 || repeated.numel() == 0) return {};
  const auto sums = at::zeros({values.numel(), residuals.size(1)}, at::kDouble)
                        .index_add_(0, places, residuals.index_select(0, known));
  const double ratio =
      scalar((sums.square() / counts.unsqueeze(1)).index_select(0, repeated).mean(0).max());
  if (ratio < std::max(kLeastRatio,
                       1 + kLeastErrors * std::sqrt(2 / static_cast<double>(repeated.numel()))))
    return {};
  const auto gaps = at::constant_pad_nd(values.diff(), {1, 1}, HUGE_VAL);
  // A value must pass when it comes as float32, and not be taken for a new one near it.
  const auto tolerances =
      (gaps.slice(0, 1).minimum(gaps.slice(0, 0, -1)) / 4).clamp_max(1e-3).contiguous();
  std::vector<Repeated> found;
  for (const auto i : values_of<std::int64_t>(repeated))
    found.push_back({.value = {.part = part,
                               .value = values_of(values)[i],
                               .tolerance = values_of(tolerances)[i]},
                     .count = static_cast<double>(values_of<std::int64_t>(counts)[i])});
  return found;
}

}  // namespace

std::vector<TellingValue> telling_values(const InputMap& map, const GivenCells& given) {
  if (!given.takes_values) return {};
  const auto parts = map.parts_of(given.independent);
  const auto residuals = residuals_of(map, parts, responses(given));
  // No later row has a date of training.
  const auto numbers =
      ((map.level_counts == 0) & ((map.scales > 0) | (map.periods > 0))).nonzero().flatten();
  std::vector<Repeated> all;
  for (const auto part : values_of<std::int64_t>(numbers))
    std::ranges::copy(telling_among(part, parts.select(1, part), residuals),
                      std::back_inserter(all));
  std::ranges::stable_sort(all, std::greater(), &Repeated::count);
  // On few rows, so many would only name the rows' recipes, which the networks then learn by heart.
  if (kRowsForValue * std::min(all.size(), kMostValues) > static_cast<std::size_t>(parts.size(0)))
    return {};
  std::vector<TellingValue> values(std::min(all.size(), kMostValues));
  std::ranges::transform(std::span(all).first(values.size()), values.begin(), &Repeated::value);
  return values;
}

}  // namespace ergon
