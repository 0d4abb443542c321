#include "optimise/convex/penalised.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "optimise/convex/lbfgs.hpp"

namespace ergon {
namespace {

constexpr std::size_t kWindow = 10;
constexpr double kSmallestGap = 5e-6;  // As a share of the objective.
constexpr std::int64_t kCheckingSteps = 30;
constexpr double kCloseEnough = 0.01;

/// How much further the objective will fall, if its falls go on shrinking at the same rate.
double fall_to_come(std::span<const double> history) {
  if (history.size() <= 2 * kWindow) return INFINITY;
  const auto last = history.last(2 * kWindow + 1);
  const double fall = last[kWindow] - last.back();
  const double rate = std::clamp(fall / (last.front() - last[kWindow] + 1e-300), 0.3, 0.9);
  return fall * rate / (1 - rate);
}

}  // namespace

double Penalised::penalty_at(std::span<const double> w) const {
  double total = 0;
  for (const double value : w) total += penalty.c1 * std::abs(value) + penalty.c2 * value * value;
  return total;
}

double Penalised::loss_at(std::span<const double> w) const {
  std::vector<double> unused(w.size());
  return loss(w, unused);
}

void Penalised::minimise(std::span<double> w, std::int64_t most_steps, const Observer& go_on,
                         Summary& summary) const {
  const auto units = scales.empty() ? std::vector<double>(w.size(), 1) : scales;
  std::vector<double> x(w.size());
  std::ranges::transform(w, units, x.begin(), std::divides());

  double steepest = 0;  // At the latest point, with any L1 penalty holding a weight at zero.
  const auto evaluate = [&](std::span<const double> point, std::span<double> gradient) {
    std::ranges::transform(point, units, w.begin(), std::multiplies());
    double total = loss(w, gradient);
    steepest = 0;
    for (std::size_t i = 0; i < w.size(); ++i) {
      total += penalty.c2 * w[i] * w[i];
      gradient[i] = (gradient[i] + 2 * penalty.c2 * w[i]) * units[i];
      steepest = std::max(steepest, std::abs(gradient[i]) - penalty.c1 * units[i]);
    }
    return total;
  };

  std::vector<double> history;
  const auto judge = [&](std::span<const double>, double objective) -> std::optional<StopReason> {
    history.push_back(objective);
    if (!go_on(std::ssize(history), objective, w)) return StopReason::interrupted;
    if (fall_to_come(history) < kSmallestGap * std::max(objective, 1e-3))
      return StopReason::converged;
    return std::ssize(history) < most_steps ? std::nullopt : std::optional(StopReason::step_limit);
  };
  const Minimisation problem{.evaluate = evaluate, .judge = judge, .memory = 10};
  auto l1 = penalty.c1 > 0 ? units : std::vector<double>();
  for (double& weight : l1) weight *= penalty.c1;
  const auto reason = l1.empty() ? ergon::minimise(x, problem) : minimise_with_l1(x, l1, problem);

  std::vector<double> gradient(w.size());
  const double objective = evaluate(x, gradient);
  if (!std::isfinite(objective))
    throw run_failed("the objective is not finite. Scale the values and weights down.");
  summary.steps = summary.best_step = std::ssize(history);
  // A search also finds no lower point when the problem is too badly scaled.
  summary.stop_reason = reason.value_or(steepest < 1e-3 * (1 + objective) ? StopReason::converged
                                                                          : StopReason::diverged);
}

void Penalised::check(std::span<const double> w, Summary& summary) const {
  if (summary.stop_reason != StopReason::step_limit) return;
  const double reached = loss_at(w) + penalty_at(w);
  double lowest = reached;
  std::vector<double> copy(w.begin(), w.end());
  Summary unused;
  minimise(
      copy, kCheckingSteps,
      [&](std::int64_t, double objective, auto) {
        lowest = objective;
        return true;
      },
      unused);
  const double gap = 1 - lowest / reached;
  if (gap < kCloseEnough) summary.stop_reason = StopReason::converged;
  summary.notices.emplace_back(
      "short_of_optimum",
      fmt::format("{} steps on the exact gradient would lower the objective by {:.2g}%.",
                  unused.steps, 100 * gap));
}

}  // namespace ergon
