#include "columns/relations.hpp"

#include <algorithm>
#include <set>

#include "core/limits.hpp"
#include "core/rows.hpp"

namespace ergon {
namespace {

constexpr double kMostMissing = 0.02;  // Of a column in a sum. With more, few rows would be whole.
constexpr std::int64_t kRegressedCells = 500000;
constexpr std::int64_t kMostSearchedColumns = 64;  // The search grows faster than the columns.
constexpr double kFeeShare = 0.85;  // Of the rows, whose remainder is one of those few values.
constexpr double kTightCorrelation = 0.97;  // A bend would then leave the line.
constexpr double kClearSaving = 1.5;        // Nats a row.
// In standard deviations of the column: the largest residual that is only rounding, and the noise
// that then gives the column a width of its own.
constexpr double kCollinearResidual = 1e-3;
constexpr double kCollinearNoise = 1e-2;

/// As its sources, those of `others` that column `j` is a linear function of, and none if it is
/// not. No answer if too few rows have all of these columns.
std::optional<Collinear> regress(const Tensor& rows, std::int64_t j,
                                 std::vector<std::int64_t> others) {
  others.push_back(j);
  auto x = rows.index_select(1, at::tensor(others));
  x = x.index_select(0, complete_rows(x));
  if (x.size(0) < x.size(1) + kFewestValues) return std::nullopt;
  const auto means = x.mean(0);
  x = x - x[0];
  x -= x.mean(0);
  const auto scatter = x.t().mm(x);
  const auto lengths = at::where(scatter.diag() > 0, scatter.diag().sqrt(), 1.0);
  const auto correlations = scatter / lengths / lengths.unsqueeze(1);
  const auto shared = correlations[-1].slice(0, 0, -1);
  const auto slopes = at::linalg_pinv(correlations.slice(0, 0, -1).slice(1, 0, -1)).mv(shared);

  Collinear fitted;
  if (1 - scalar(slopes.dot(shared)) > kCollinearResidual * kCollinearResidual) return fitted;
  fitted.intercept = scalar(means[-1]);
  for (const auto& index : (slopes.abs() > kCollinearResidual).nonzero().unbind()) {
    const auto i = index.item<std::int64_t>();
    fitted.sum.sources.push_back(others[i]);
    fitted.intercept -=
        fitted.sum.coefficients.emplace_back(scalar(slopes[i] * lengths[-1] / lengths[i])) *
        scalar(means[i]);
  }
  return fitted;
}

double entropy_of(const std::vector<Tally>& tallies, double rows) {
  double entropy = 0;
  for (const auto& one : tallies) entropy -= one.count / rows * std::log(one.count / rows);
  return entropy;
}

/// Whether `remainders` are much simpler than the column's own `values`.
bool are_fees(const Tensor& remainders, const std::vector<Tally>& values) {
  auto tallies = tally(to_vector(remainders));
  const auto rows = static_cast<double>(remainders.numel());
  std::ranges::sort(tallies, std::greater(), &Tally::count);
  double common = 0;
  for (const auto& one : std::span(tallies).first(std::min(kFewValues, tallies.size())))
    common += one.count;
  return common >= kFeeShare * rows &&
         entropy_of(tallies, rows) < entropy_of(values, rows) - kClearSaving;
}

std::vector<Relation> find_durations(const Tensor& sample, const std::vector<ColumnSpec>& columns,
                                     Encoding encoding) {
  std::vector<Relation> found;
  std::vector<std::int64_t> starts;
  const auto is_plain = [&](std::int64_t j) {
    return scalar(sample.select(1, j).remainder(DatePart::kDay).nansum()) == 0;
  };
  for (std::int64_t j = 0; j < sample.size(1); ++j) {
    if (!columns[j].is_date) continue;
    const auto spread = [](const Tensor& values) {
      return scalar((values - values.nanmedian()).abs().nanmean());
    };
    const auto start = std::ranges::find_if(starts, [&](std::int64_t i) {
      const auto apart = sample.select(1, j) - sample.select(1, i);
      // The later date may be one that has not come yet.
      const auto counted =
          encoding == Encoding::full ? apart.masked_select(~sample.select(1, j).isnan()) : apart;
      return scalar(counted.isnan().mean(at::kDouble)) < 0.05 &&
             spread(apart) < 0.2 * spread(sample.select(1, j));
    });
    if (start == starts.end()) {
      starts.push_back(j);
    } else {
      // A plain date follows the day of a time, and so stays plain.
      const bool is_coarser = encoding == Encoding::full && is_plain(j) && !is_plain(*start);
      found.push_back({.column = j,
                       .sum = {.sources = {*start},
                               .coefficients = {1},
                               .step = is_coarser ? DatePart::kDay : 0},
                       .decimals = 6});
    }
  }
  return found;
}

/// False for each of `columns` that the earlier ones plainly leave room for. It spares a wide table
/// a regression for each.
std::vector<bool> may_be_collinear(const Tensor& rows, const std::vector<std::int64_t>& columns) {
  auto x = rows.index_select(1, at::tensor(columns));
  x = x.index_select(0, complete_rows(x));
  std::vector<bool> may(columns.size(), x.size(1) <= kMostSearchedColumns);
  if (x.size(0) < x.size(1) + kFewestValues || x.size(1) < 2) return may;
  const auto correlations =
      (x - x[0]).t().corrcoef().nan_to_num(0) + 1e-9 * at::eye(x.size(1), at::kDouble);
  const auto [root, fault] = at::linalg_cholesky_ex(correlations);
  if (fault.item<int>() != 0) return may;
  const auto left = to_vector(root.diagonal());
  for (std::size_t j = 0; j < may.size(); ++j) may[j] = left[j] < 3 * kCollinearResidual;

  return may;
}

}  // namespace

std::vector<Relation> find_totals(const Tensor& sample, const std::vector<ColumnSpec>& columns,
                                  Encoding encoding) {
  auto found = find_durations(sample, columns, encoding);
  const auto rows = sample.slice(0, 0, kRegressedCells / kMostSearchedColumns);
  std::vector<std::int64_t> places;
  std::vector<std::int64_t> decimals;
  for (std::int64_t j = 0; j < rows.size(1) && rows.size(1) <= kMostSearchedColumns; ++j) {
    const auto& column = columns[j];
    const auto tallies = tally(to_vector(rows.select(1, j)));
    if (column.levels > 0 || column.is_date || tallies.size() < 2 || decimals_of(tallies) < 0 ||
        scalar(rows.select(1, j).isnan().mean(at::kDouble)) > kMostMissing)
      continue;
    places.push_back(j);
    decimals.push_back(decimals_of(tallies));
  }
  auto x = rows.index_select(1, at::tensor(places));
  x = x.index_select(0, complete_rows(x));
  if (x.size(1) < 2 || x.size(0) < x.size(1) + 5 * kFewestValues) return found;

  // Each row of the precision is one column's regression on all of the others.
  const auto covariance = x.t().cov();
  const auto precision =
      at::linalg_pinv(covariance + (1e-9 * covariance.diag()).diag(), 1e-15, /*hermitian=*/true);
  std::set<std::int64_t> used;
  std::set<std::int64_t> totals;
  for (const auto order = x.mean(0).abs().argsort(0, /*descending=*/true);
       const auto i : values_of<std::int64_t>(order)) {
    const auto values = tally(to_vector(x.select(1, i)));
    const auto& column = columns[places[i]];
    if (used.contains(i) || values.size() <= kFewValues || column.is_continuous || column.bounds)
      continue;
    const auto signs = (-precision[i] / precision[i][i]).round();
    Relation relation{.column = places[i], .decimals = decimals[i]};
    std::vector<std::int64_t> terms;
    for (std::int64_t k = 0; k < x.size(1); ++k) {
      if (k == i || scalar(signs[k]) == 0) continue;
      terms.push_back(k);
      relation.sum.sources.push_back(places[k]);
      relation.sum.coefficients.push_back(scalar(signs[k]));
      relation.decimals = std::max(relation.decimals, decimals[k]);
    }
    if (terms.empty() || scalar(signs.abs().max()) != 1 ||
        std::ranges::any_of(terms, [&](auto k) { return totals.contains(k); }) ||
        !are_fees(x.mv(signs).round(relation.decimals), values))
      continue;
    used.insert(terms.begin(), terms.end());
    totals.insert(i);
    found.push_back(relation);
  }
  return found;
}

std::vector<std::int64_t> find_straight(const Tensor& sample,
                                        const std::vector<ColumnSpec>& columns,
                                        const Tensor& targets) {
  // In widths of the target's middle half, which a few huge rows do not set.
  constexpr double kMostLeft = 0.02;
  constexpr double kMostDeviation = 10;
  const auto count = std::ssize(columns);
  auto is_input = sample.isnan().mean(0, false, at::kDouble) <= kMostMissing;
  for (std::int64_t j = 0; j < count; ++j) {
    if (columns[j].levels > 0) is_input[j] = false;
  }
  const auto inputs = is_input.index_fill(0, targets, false).nonzero().flatten();
  std::vector<std::int64_t> straight;
  for (const auto target : values_of<std::int64_t>(targets)) {
    auto x = sample.index_select(1, at::cat({inputs, at::tensor({target})}));
    x = x.index({~x.isnan().any(1)});
    if (columns[target].levels > 0 || inputs.numel() == 0 || x.size(0) < 10 * x.size(1)) continue;
    const auto y = x.select(1, -1);
    const double middle = scalar((y.quantile(0.75) - y.quantile(0.25)) / y.std());
    const auto z = ((x - x.mean(0)) / x.std(0)).nan_to_num(0, 0, 0);
    const auto own = z.slice(1, 0, -1);
    const auto weights = at::linalg_solve(
        own.t().mm(own) + 1e-6 * at::eye(own.size(1), at::kDouble), own.t().mv(z.select(1, -1)));
    const double left = scalar((z.select(1, -1) - own.mv(weights)).std());
    const bool is_sum = left < kMostLeft * middle && kMostDeviation * middle > 1;
    if (!is_sum) continue;
    straight.push_back(target);
    const auto sources = inputs.masked_select(weights.abs() > kMostLeft * middle);
    std::ranges::copy(values_of<std::int64_t>(sources), std::back_inserter(straight));
  }
  return straight;
}

Tensor follows_another(const Tensor& rows) {
  const auto some = rows.slice(0, 0, kRegressedCells / rows.size(1) + kFewestValues);
  const auto seen = (~some.isnan()).to(at::kDouble);
  const auto x = (some - some.nanmean(0)).nan_to_num(0);
  // Each pair's sums are over the rows that have both.
  const auto counts = seen.t().mm(seen);
  const auto sums = x.t().mm(seen);
  const auto squares = x.square().t().mm(seen) - sums.square() / counts;
  const auto correlations =
      (x.t().mm(x) - sums * sums.t() / counts) / (squares * squares.t()).sqrt();
  return ((correlations.abs() > kTightCorrelation) & (counts >= kFewestValues))
      .fill_diagonal_(false)
      .any(1);
}

std::vector<std::vector<std::int64_t>> find_one_hot_groups(const Tensor& x,
                                                           const std::vector<ColumnSpec>& columns) {
  const auto is_flag = ((x == 0) | (x == 1) | x.isnan()).all(0) & (x == 0).any(0) & (x == 1).any(0);
  const auto flags = values_of<bool>(is_flag);
  std::vector<std::vector<std::int64_t>> groups;
  for (std::int64_t first = 0; first < x.size(1); ++first) {
    auto sums = at::zeros({x.size(0)}, at::kDouble);
    for (auto j = first;
         j < x.size(1) && flags[j] && columns[j].levels == 0 && !columns[j].is_continuous; ++j) {
      sums += x.select(1, j);
      if ((sums > 1).any().item<bool>()) break;
      if ((sums == 0).any().item<bool>() || scalar(sums.nansum()) < 2 * kFewestValues) continue;
      const auto order =
          first +
          x.slice(1, first, j + 1).nansum(0).argsort(/*stable=*/true, 0, /*descending=*/true);
      groups.emplace_back(values_of<std::int64_t>(order).begin(),
                          values_of<std::int64_t>(order).end());
      first = j;
      break;
    }
  }
  return groups;
}

void find_collinear(const Tensor& sample, std::vector<Transform>& transforms) {
  const auto rows =
      sample.slice(0, 0, std::max(2 * sample.size(1), kRegressedCells / sample.size(1)));
  std::map<std::int64_t, Transform*> plain;
  std::vector<std::int64_t> places;
  for (auto& transform : transforms) {
    if (!transform.has_coordinate() || !transform.levels.empty() || !transform.is<WholeCell>())
      continue;
    plain[places.emplace_back(transform.column)] = &transform;
  }
  const auto may = may_be_collinear(rows, places);
  std::vector<std::int64_t> independent;
  for (std::size_t place = 0; const auto j : places) {
    auto fitted = may[place++] ? regress(rows, j, independent) : Collinear();
    // Too few rows have all of those columns, but a copy shows in a pair.
    for (std::size_t i = 0, pairs = fitted ? 0 : independent.size();
         i < pairs && (!fitted || fitted->sum.sources.empty()); ++i)
      fitted = regress(rows, j, {independent[i]});
    if (!fitted || fitted->sum.sources.empty()) {
      independent.push_back(j);
      continue;
    }
    // Warps would bend the plane that these columns lie on.
    for (const auto source : fitted->sum.sources) plain[source]->warp.bends = false;
    auto& transform = *plain[j];
    transform.warp.bends = false;
    fitted->jitter = kCollinearNoise * scalar(without_nans(rows.select(1, j)).std());
    transform.part = *fitted;
  }
}

}  // namespace ergon
