#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "optimise/convex/lbfgs.hpp"

// Schmidt's active-set method (2010): L-BFGS among the weights that are free to move, in steps that
// stop each at zero. liblbfgs has only OWL-QN, with one penalty for all weights and so no
// preconditioning, and it also discards each part of a step that goes uphill by itself.
namespace ergon {
namespace {

constexpr double kSufficientFall = 1e-4;
constexpr int kMostBacktracks = 40;

using Values = std::vector<double>;

double dot(const Values& a, const Values& b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

void add(Values& sum, double factor, const Values& values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
}

struct Point {
  Values x;
  Values gradient;  // Of the smooth part.
  double objective = 0;
};

/// Past steps, and how each changed the gradient.
class Curvature {
 public:
  explicit Curvature(std::size_t memory) : memory_(memory) {}

  void add_step(const Point& from, const Point& to) {
    if (steps_.size() == memory_) steps_.pop_back();
    auto& step = steps_.emplace_front(from.x.size());
    for (std::size_t i = 0; i < step.size(); ++i)
      step[i] = {static_cast<float>(to.x[i] - from.x[i]),
                 static_cast<float>(to.gradient[i] - from.gradient[i])};
  }

  /// Gives whether there were any.
  bool forget() { return !std::exchange(steps_, {}).empty(); }

  /// Multiplies `values` by the inverse Hessian of the `free` weights.
  void solve(const std::vector<std::size_t>& free, Values& values) const {
    struct Pair {
      Values move;
      Values change;
      double product = 0;
      double share = 0;
    };
    std::vector<Pair> pairs;
    for (const auto& step : steps_) {
      Pair pair{.move = Values(free.size()), .change = Values(free.size())};
      for (std::size_t i = 0; i < free.size(); ++i)
        std::tie(pair.move[i], pair.change[i]) = step[free[i]];
      pair.product = dot(pair.move, pair.change);
      if (pair.product <= 1e-10 * dot(pair.change, pair.change)) continue;
      pair.share = dot(pair.move, values) / pair.product;
      add(values, -pair.share, pair.change);
      pairs.push_back(std::move(pair));
    }
    const double scale = pairs.empty() ? 1 / std::sqrt(dot(values, values))
                                       : pairs[0].product / dot(pairs[0].change, pairs[0].change);
    for (double& value : values) value *= scale;
    std::ranges::reverse(pairs);
    for (const auto& pair : pairs)
      add(values, pair.share - dot(pair.change, values) / pair.product, pair.move);
  }

 private:
  std::size_t memory_;
  std::deque<std::vector<std::pair<float, float>>> steps_;  // The latest first.
};

class ActiveSet {
 public:
  ActiveSet(std::span<const double> start, std::span<const double> weights,
            const Minimisation& problem)
      : weights_(weights),
        problem_(&problem),
        curvature_(problem.memory),
        here_{.x = {start.begin(), start.end()}, .gradient = Values(start.size())},
        there_(here_) {
    evaluate(here_);
  }

  /// Gives whether it could lower the objective.
  bool step() {
    find_free();
    if (free_.empty()) return false;
    while (!search()) {
      if (!curvature_.forget()) return false;
    }
    curvature_.add_step(here_, there_);
    std::swap(here_, there_);
    return true;
  }

  [[nodiscard]] const Point& point() const { return here_; }

 private:
  void evaluate(Point& point) const {
    point.objective = problem_->evaluate(point.x, point.gradient);
    for (std::size_t i = 0; i < weights_.size(); ++i)
      point.objective += weights_[i] * std::abs(point.x[i]);
  }

  /// A weight at zero stays there while its penalty outweighs its gradient.
  void find_free() {
    free_.clear();
    downhill_.clear();
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const double x = here_.x[i];
      const double gradient = here_.gradient[i];
      if (x == 0 && std::abs(gradient) <= weights_[i]) continue;
      free_.push_back(i);
      downhill_.push_back(-gradient - std::copysign(weights_[i], x == 0 ? -gradient : x));
    }
  }

  bool search() {
    auto direction = downhill_;
    curvature_.solve(free_, direction);
    there_.x = here_.x;
    double length = 1;
    for (int trial = 0; trial < kMostBacktracks; ++trial) {
      double promised = 0;
      for (std::size_t i = 0; i < free_.size(); ++i) {
        const double from = here_.x[free_[i]];
        const double to = from + length * direction[i];
        there_.x[free_[i]] = to * (from == 0 ? downhill_[i] : from) > 0 ? to : 0;
        promised += downhill_[i] * (there_.x[free_[i]] - from);
      }
      double shrink = 0.5;
      if (promised > 0) {
        evaluate(there_);
        const double fall = here_.objective - there_.objective;
        if (fall >= kSufficientFall * promised) return true;
        // To the lowest point of a parabola.
        if (std::isfinite(fall)) shrink = std::clamp(promised / (2 * (promised - fall)), 0.1, 0.5);
      }
      length *= shrink;
    }
    return false;
  }

  std::span<const double> weights_;
  const Minimisation* problem_;
  Curvature curvature_;
  Point here_;
  Point there_;
  std::vector<std::size_t> free_;
  Values downhill_;  // Of each free weight.
};

}  // namespace

std::optional<StopReason> minimise_with_l1(std::span<double> x, std::span<const double> weights,
                                           const Minimisation& problem) {
  ActiveSet descent(x, weights, problem);
  std::optional<StopReason> reason;
  while (!reason && descent.step())
    reason = problem.judge(descent.point().x, descent.point().objective);
  std::ranges::copy(descent.point().x, x.begin());
  return reason;
}

}  // namespace ergon
