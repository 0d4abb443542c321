#include "graphical/exact/margin_matching.hpp"

#include <cmath>

#include "optimise/convex/lbfgs.hpp"

namespace ergon::graphs {
namespace {

constexpr double kMatched = 1e-9;

/// Decides when a fit has ended.
class Judge {
 public:
  explicit Judge(const MarginProblem& problem) : problem_(&problem) {}

  /// `errors` is the gradient in the tables.
  std::optional<StopReason> operator()(const Tables& errors, double log_likelihood) {
    fit.gap = 0;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      const double size = problem_->margins[i] + problem_->ridge;
      if (size > 0)
        fit.gap = std::isnan(errors[i]) ? HUGE_VAL : std::max(fit.gap, std::abs(errors[i]) / size);
    }
    if (!problem_->go_on(fit.steps, log_likelihood)) return StopReason::interrupted;
    if (fit.gap < kMatched) return StopReason::converged;
    if (fit.steps == problem_->most_steps) return StopReason::step_limit;
    ++fit.steps;
    return std::nullopt;
  }

  MarginFit fit;

 private:
  const MarginProblem* problem_;
};

Tables without_empty_margins(Tables tables, const MarginProblem& problem) {
  for (std::size_t i = 0; i < tables.size() && problem.ridge == 0; ++i) {
    if (problem.margins[i] == 0) tables[i] = -HUGE_VAL;
  }
  return tables;
}

/// Writes the model's margins less the data's, and gives the mean log-likelihood.
double compare(const MarginProblem& problem, const Tables& tables, Tables& errors) {
  errors.resize(tables.size());
  const double log_z = problem.tree->marginals(tables, errors);
  std::ranges::transform(errors, problem.margins, errors.begin(), std::minus());
  return mean_score(problem.margins, tables) - log_z;
}

}  // namespace

double mean_score(const Tables& margins, const Tables& tables) {
  double total = 0;
  for (std::size_t i = 0; i < tables.size(); ++i)
    total += margins[i] > 0 ? margins[i] * tables[i] : 0;
  return total;
}

MarginFit fit_by_lbfgs(const MarginProblem& problem) {
  const Coordinates coordinates(problem.terms->graph(), problem.margins, true, problem.ridge);
  Judge judge(problem);
  Tables weights;
  Tables errors;
  double likelihood = 0;
  const auto evaluate = [&](std::span<const double> x, std::span<double> gradient) {
    weights = coordinates.tables_at(x);
    likelihood = compare(problem, without_empty_margins(weights, problem), errors);
    const double penalty = problem.terms->add_penalty(weights, problem.ridge, errors);
    std::ranges::copy(errors, gradient.begin());
    coordinates.pull_back(gradient);
    return penalty - likelihood;
  };
  const auto verdict = [&](auto&&...) { return judge(errors, likelihood); };

  std::vector<double> x(problem.margins.size());
  std::vector<double> start_gradient(x.size());
  evaluate(x, start_gradient);
  auto reason = verdict();
  if (!reason) reason = minimise(x, {.evaluate = evaluate, .judge = verdict, .memory = 30});

  // Rounding hides the objective's last falls long before the gradient is zero. The trapezoid rule
  // gives them from gradients alone, and is exact for the quadratic that is left.
  for (int attempt = 0; attempt < 3 && !reason; ++attempt) {
    const auto start = x;
    evaluate(start, start_gradient);
    const auto fall = [&](std::span<const double> point, std::span<double> gradient) {
      evaluate(point, gradient);
      double change = 0;
      for (std::size_t i = 0; i < start.size(); ++i)
        change += (gradient[i] + start_gradient[i]) * (point[i] - start[i]) / 2;
      return change;
    };
    reason = minimise(x, {.evaluate = fall, .judge = verdict, .memory = 30});
  }
  judge.fit.stop_reason = reason.value_or(judge.fit.gap <= kCloseMargins ? StopReason::converged
                                                                         : StopReason::diverged);
  judge.fit.tables = without_empty_margins(coordinates.tables_at(x), problem);
  return judge.fit;
}

MarginFit fit_proportionally(const MarginProblem& problem) {
  const auto& factors = problem.terms->graph().factors();
  Judge judge(problem);
  Tables weights(problem.margins.size());
  Tables errors;
  for (;;) {
    judge.fit.tables = without_empty_margins(weights, problem);
    const double likelihood = compare(problem, judge.fit.tables, errors);
    if (const auto reason = judge(errors, likelihood)) {
      judge.fit.stop_reason = *reason;
      return judge.fit;
    }
    problem.tree->rescale(problem.terms->maximal(), [&](std::size_t f, std::span<double> values) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const auto cell = factors[f].offset + i;
        values[i] = values[i] > 0 ? problem.margins[cell] / values[i] : 0;
        if (values[i] > 0) weights[cell] += std::log(values[i]);
      }
    });
  }
}

}  // namespace ergon::graphs
