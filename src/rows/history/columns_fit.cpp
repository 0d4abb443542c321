#include "columns/profile.hpp"
#include "columns/warp.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "rows/history/context_fit.hpp"

namespace ergon {
namespace {

constexpr double kClearWarp = 0.3;  // Nats a row. A milder skew may be a drift or a second regime.
constexpr double kMostFlags = 64;   // Their table of switches grows as its square.

/// In mean log-likelihood of the steps between values. A warp can suit a column's histogram only
/// because it has two modes, and would then squeeze one of them.
double gain_in_steps(const std::vector<double>& values, const ColumnWarp& warp) {
  const auto u = (at::tensor(values) - warp.centre) / warp.width;
  return scalar((u.diff().abs().mean() / u.asinh().diff().abs().mean()).log() -
                u.square().log1p().mean() / 2);
}

void fit_scales(LogColumns& columns, const Tensor& x, const std::vector<std::string>& names,
                const Tensor& unseasoned, Notices& notices) {
  const auto count = columns.numbers.numel();
  for (auto* zeros : {&columns.centres, &columns.warped, &columns.means})
    *zeros = at::zeros({count}, at::kDouble);
  for (auto* ones : {&columns.widths, &columns.scales}) *ones = at::ones({count}, at::kDouble);
  std::vector<std::string> constants;
  for (std::int64_t i = 0; const auto j : values_of<std::int64_t>(columns.numbers)) {
    const auto values = to_vector(without_nans(x.select(1, j)));
    if (values.size() < kFewestValues)
      throw bad_input("column {} has {} values, and needs at least {}. Leave it out.",
                      in_quotes(names[j]), values.size(), kFewestValues);
    const auto distinct = tally(values).size();
    ColumnWarp warp{.centre = values[0], .width = 1e-6 * std::abs(values[0]) + 1e-9};
    if (distinct == 1) constants.push_back(names[j]);
    if (distinct > 1)
      warp = {.centre = scalar(at::tensor(values).mean()),
              .width = scalar(at::tensor(values).std())};
    if (!std::isfinite(warp.width))
      throw bad_input("column {} has values that are too large to compute with. Fix them.",
                      in_quotes(names[j]));
    if (unseasoned.defined() && distinct > 5 * kFewestValues) {
      if (const auto fitted = fit_column_warp(values);
          fitted.gain > kClearWarp && gain_in_steps(values, fitted) > kClearWarp / 3 &&
          fit_column_warp(to_vector(unseasoned.select(1, j).masked_select(~x.select(1, j).isnan())))
                  .gain > kClearWarp / 2)
        warp = fitted;
    }
    columns.centres[i] = warp.centre;
    columns.widths[i] = warp.width;
    columns.warped[i++] = warp.bends ? 1 : 0;
  }
  const auto z = columns.encode(x).slice(1, 0, count);
  columns.means = z.nanmean(0);
  columns.scales = mean_square(z - columns.means).sqrt();
  columns.scales.masked_fill_(columns.scales < 1e-4, 1);
  if (!constants.empty())
    notices.emplace_back("constant_columns",
                         fmt::format("Constant, so any other value counts as an anomaly: {}.",
                                     list_names(constants)));
}

}  // namespace

LogColumns fit_columns(const Tensor& x, const std::vector<std::string>& names, const Levels& levels,
                       const Tensor& unseasoned, Notices& notices) {
  const auto counts = at::zeros({x.size(1)}, at::kDouble);
  for (std::size_t j = 0; j < levels.size(); ++j)
    values_of(counts)[j] = static_cast<double>(levels[j].size());
  const auto is_flag =
      (counts == 0) & ((x == 0) | (x == 1) | x.isnan()).all(0) & (x == 0).any(0) & (x == 1).any(0);
  is_flag[0] = false;
  if (scalar(is_flag.sum()) <= kMostFlags && scalar(((counts == 0) & ~is_flag).sum()) > 1)
    counts.masked_fill_(is_flag, 2);
  LogColumns columns;
  columns.numbers = (counts == 0).nonzero().flatten().slice(0, 1).clone();
  columns.categories = counts.nonzero().flatten();
  columns.level_counts = counts.take(columns.categories);
  columns.first_slots = (columns.level_counts + 1).cumsum(0) - columns.level_counts - 1;

  fit_scales(columns, x, names, unseasoned, notices);
  return columns;
}

Tensor rounding_steps(const LogColumns& columns, const Tensor& x) {
  const auto stretches = columns.log_stretches(x).exp();
  std::vector<double> steps;
  for (const auto j : values_of<std::int64_t>(columns.numbers)) {
    const auto values = tally(to_vector(x.select(1, j)));
    steps.push_back(values.size() > 1 ? find_grid(values).step
                                      : scalar(stretches[0][std::ssize(steps)]));
  }
  return (at::tensor(steps) / stretches).clamp_max(1);
}

}  // namespace ergon
