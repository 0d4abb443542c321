#include "graphical/exact/normal_estimates.hpp"

#include <numbers>

#include "core/errors.hpp"
#include "core/options.hpp"
#include "core/text/names.hpp"

namespace ergon::graphs {
namespace {

/// A column that others explain to within a millionth of its deviation is a function of them.
constexpr double kSingular = 1e-12;

Cholesky root_of(const Moments& moments) {
  return {moments.scatter, moments.mean.size(), kSingular};
}

Line line_of(const Moments& moments, const Cholesky& root, std::size_t column, double divisor) {
  Line line{moments.mean[column]};
  for (std::size_t j = 0; j < column; ++j) line.push_back(root.at(column, j));
  root.solve_upper(std::span(line).subspan(1));
  for (std::size_t j = 0; j < column; ++j) line[0] -= line[1 + j] * moments.mean[j];
  line.push_back(root.at(column, column) / std::sqrt(divisor));
  return line;
}

}  // namespace

double mean_log_density(const Moments& moments, const Line& line) {
  Line contrast(line.begin() + 1, line.end());  // The residual is intercept + contrast · columns.
  contrast.back() = -1;
  double bias = line[0];
  double squares = 0;
  for (std::size_t i = 0; i < contrast.size(); ++i) {
    const auto* row = &moments.scatter[i * moments.mean.size()];
    bias += contrast[i] * moments.mean[i];
    squares += contrast[i] *
               (row[i] * contrast[i] + 2 * std::inner_product(row, row + i, contrast.begin(), 0.0));
  }
  const double variance = line.back() * line.back();
  return -((squares / moments.weight + bias * bias) / variance +
           std::log(2 * std::numbers::pi * variance)) /
         2;
}

NormalEstimates::NormalEstimates(const Variables& variables, const Scope& columns,
                                 const Moments& pooled, Estimator estimator, const Prior& prior)
    : variables_(&variables),
      columns_(&columns),
      pooled_(&pooled),
      estimator_(estimator),
      prior_(&prior),
      count_(prior.count.value_or(defaults::kPriorCount)) {}

/// Lists in a prior have one value, or one for each continuous variable.
double NormalEstimates::for_column(const std::vector<double>& values, std::size_t i,
                                   double otherwise) const {
  if (values.empty()) return otherwise;
  std::size_t place = 0;
  for (std::size_t v = 0; v < (*columns_)[i]; ++v) place += variables_->is_continuous(v) ? 1 : 0;
  return values[place % values.size()];
}

double NormalEstimates::spread(std::size_t i) const {
  return pooled_->variance(i) > 0 ? pooled_->variance(i) : 1;
}

double NormalEstimates::divisor(double rows, double for_mode, double for_mean) const {
  if (estimator_ == Estimator::mle) return rows;
  const double total = rows + (estimator_ == Estimator::map ? for_mode : for_mean);
  if (total > 0) return total;
  throw bad_input("the variance has no posterior mean with so few rows. Use `estimate = map`.");
}

std::optional<Line> NormalEstimates::last_line(Moments moments) const {
  const auto last = columns_->size() - 1;
  const double rows = moments.weight;
  const double shape = prior_->shape.value_or(defaults::kPriorShape);
  if (estimator_ != Estimator::mle) {
    auto centre = pooled_->mean;
    centre[last] = for_column(prior_->mean, last, centre[last]);
    moments.add(centre, count_);
    for (std::size_t j = 0; j < last; ++j) moments.squares(j) += count_ * spread(j);
    moments.squares(last) += 2 * for_column(prior_->scale, last, spread(last) / 100);
  }
  // Any slope fits a parent that is constant here but not elsewhere. This makes it zero.
  for (std::size_t j = 0; j < last; ++j) {
    if (moments.variance(j) == 0) moments.squares(j) = pooled_->variance(j);
  }
  const auto root = root_of(moments);
  if (root.dependent()) return std::nullopt;
  return line_of(moments, root, last,
                 divisor(rows, static_cast<double>(last) + 3 + 2 * shape, 2 * shape - 2));
}

std::vector<Line> NormalEstimates::all_lines() const {
  auto moments = *pooled_;
  const auto size = static_cast<double>(columns_->size());
  const double df = prior_->df.value_or(size + 2);
  if (df <= size - 1) {
    throw bad_input("the prior has {} degrees of freedom, and {} columns need more than {}.", df,
                    size, size - 1);
  }
  if (estimator_ != Estimator::mle) {
    auto centre = moments.mean;
    for (std::size_t i = 0; i < centre.size(); ++i) {
      centre[i] = for_column(prior_->mean, i, centre[i]);
      moments.squares(i) += for_column(prior_->scale, i, spread(i));
    }
    moments.add(centre, count_);
  }
  const auto root = root_of(moments);
  if (root.dependent()) throw singular(moments);
  std::vector<Line> lines;
  lines.reserve(columns_->size());
  for (std::size_t i = 0; i < columns_->size(); ++i)
    lines.push_back(
        line_of(moments, root, i, divisor(pooled_->weight, df + size + 2, df - size - 1)));
  return lines;
}

Error NormalEstimates::singular(const Moments& moments) const {
  const auto column = root_of(moments).dependent().value_or(0);
  std::vector<std::string> earlier;
  earlier.reserve(column);
  for (std::size_t j = 0; j < column; ++j) earlier.push_back(variables_->names[(*columns_)[j]]);
  auto cause = fmt::format("is a linear function of {}", list_names(earlier));
  if (moments.variance(column) == 0) cause = "has one value only";
  if (!std::isfinite(moments.variance(column))) cause = "has values too large to square";
  return bad_input(
      "the covariance is singular: over {:g} rows, {} {}. Leave it out, add rows, or {}.",
      pooled_->weight, in_quotes(variables_->names[(*columns_)[column]]), cause,
      estimator_ == Estimator::mle ? "use `estimate = map`" : "raise `prior.scale`");
}

}  // namespace ergon::graphs
