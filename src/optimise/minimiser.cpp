#include "optimise/minimiser.hpp"

#include <deque>
#include <ranges>
#include "sampling/posterior_target.hpp"

namespace ergon {
namespace {

constexpr std::size_t kWindow = 10;

/// The inverse Hessian of each row, from its latest steps.
class Curvature {
 public:
  Curvature(std::int64_t memory, Tensor scale) : memory_(memory), scale_(std::move(scale)) {}

  [[nodiscard]] Tensor solve(const Tensor& gradient) const {
    auto result = gradient.clone();
    std::vector<Tensor> shares;
    for (const auto& pair : std::views::reverse(pairs_))
      result.addcmul_(shares.emplace_back(pair.inverse * row_dot(pair.move, result)), pair.change,
                      -1);
    result *= scale_;
    for (const auto& pair : pairs_) {
      result.addcmul_(shares.back() - pair.inverse * row_dot(pair.change, result), pair.move);
      shares.pop_back();
    }
    return result;
  }

  /// A step that curves the wrong way counts for nothing.
  void learn(const Tensor& move, const Tensor& change, const Tensor& succeeded) {
    const auto product = row_dot(move, change);
    const auto ratio = product / row_dot(change, change);
    const auto is_sound = (ratio > 0) & (ratio + 1 / product).isfinite();
    scale_ = at::where(is_sound, ratio, scale_ * (1 + succeeded));
    pairs_.push_back({.move = move,
                      .change = change.nan_to_num_(0, 0, 0),
                      .inverse = at::where(is_sound, 1 / product, 0)});
    if (std::ssize(pairs_) > memory_) pairs_.pop_front();
  }

 private:
  struct Pair {
    Tensor move;
    Tensor change;
    Tensor inverse;  // Of their product.
  };

  std::int64_t memory_;
  Tensor scale_;
  std::deque<Pair> pairs_;
};

}  // namespace

Minimum minimise(const Target& target, Tensor x, const MinimiserSettings& settings) {
  auto here = target.evaluate(x);
  const auto dimensions = static_cast<double>(x.size(1));
  Curvature curvature(settings.memory,
                      settings.first_move * std::sqrt(dimensions) /
                          row_dot(here.gradient, here.gradient).sqrt().clamp_min(1e-12));
  auto lengths = at::ones({x.size(0), 1}, x.options());
  std::deque<Tensor> history;
  Minimum result;
  while (result.steps < settings.most_steps && result.stop_reason == StopReason::step_limit) {
    const auto move = curvature.solve(here.gradient).mul_(-lengths).nan_to_num_(0, 0, 0);
    const auto there = target.evaluate(x + move);
    const auto falls =
        (there.energy < here.energy + 1e-4 * row_dot(move, here.gradient).flatten().clamp_max(0)) &
        (there.energy + there.gradient.sum(1)).isfinite();
    const auto succeeded = falls.unsqueeze(1);
    if (settings.memory > 0) curvature.learn(move, there.gradient - here.gradient, succeeded);
    lengths = at::where(succeeded, settings.memory > 0 ? at::ones_like(lengths) : 1.25 * lengths,
                        0.3 * lengths);
    x = x.addcmul(succeeded.to(x.dtype()), move);
    here = {.energy = at::where(falls, there.energy, here.energy),
            .gradient = at::where(succeeded, there.gradient, here.gradient)};

    ++result.steps;
    history.push_back(here.energy);
    if (history.size() > kWindow) {
      if (scalar((history.front() - here.energy).nan_to_num(0).max()) <
          settings.tolerance * dimensions)
        result.stop_reason = StopReason::converged;
      history.pop_front();
    }
    if (settings.go_on && !settings.go_on(result.steps, scalar(here.energy.sum())))
      result.stop_reason = StopReason::interrupted;
  }
  result.x = std::move(x);
  result.energy = here.energy;
  return result;
}

Tensor denoise(const Target& prior, const Tensor& noisy, double variance) {
  const PosteriorTarget target(
      prior, 1, [&](const Tensor& x) { return (x - noisy).square().sum(1) / (2 * variance); });
  return minimise(target, noisy, {.most_steps = 200}).x;
}

}  // namespace ergon
