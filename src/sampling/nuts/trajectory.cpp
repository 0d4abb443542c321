#include "sampling/nuts/trajectory.hpp"

#include <algorithm>
#include <cmath>

namespace ergon::nuts {
namespace {

constexpr double kDivergentError = 1000;

double dot(const Values& a, const Values& b) { return (a * b).sum(); }

bool spreads(const Values& first, const Values& last, const Values& total) {
  return dot(first, total) > 0 && dot(last, total) > 0;
}

}  // namespace

Trajectory::Trajectory(const Point& start, Values scales, double step, int most_doublings,
                       std::uint64_t seed)
    : scales_(std::move(scales)), step_(step), most_doublings_(most_doublings), random_(seed) {
  Values momentum(start.position.size());
  std::normal_distribution<double> normal;
  for (auto& value : momentum) value = normal(random_);
  other_end_ = end_ = {.point = start, .momentum = momentum};
  start_hamiltonian_ = start.energy + dot(momentum, momentum) / 2;
  whole_ = {.first_momentum = momentum,
            .last_momentum = momentum,
            .total_momentum = momentum,
            .choice = start};
  choose_direction();
  depart();
}

void Trajectory::choose_direction() {
  if (std::bernoulli_distribution()(random_)) return;
  step_ = -step_;
  std::swap(end_, other_end_);
  whole_.first_momentum.swap(whole_.last_momentum);
}

void Trajectory::depart() {
  end_.momentum -= step_ / 2 * scales_ * end_.point.gradient;
  end_.point.position += step_ * scales_ * end_.momentum;
}

void Trajectory::arrive(double energy, std::span<const double> gradient) {
  auto& [point, momentum] = end_;
  point.energy = energy;
  std::ranges::copy(gradient, std::begin(point.gradient));
  momentum -= step_ / 2 * scales_ * point.gradient;
  ++leapfrogs_;

  const double error = energy + dot(momentum, momentum) / 2 - start_hamiltonian_;
  is_done_ = has_diverged_ = !std::isfinite(error) || error > kDivergentError;
  if (is_done_) return;
  chances_ += std::exp(-std::max(error, 0.0));
  is_done_ = !grow({.first_momentum = momentum,
                    .last_momentum = momentum,
                    .total_momentum = momentum,
                    .choice = point,
                    .log_weight = -error});
  if (!is_done_) depart();
}

bool Trajectory::grow(Tree leaf) {
  unfinished_.push_back(std::move(leaf));
  const auto take_last = [&] {
    auto last = std::move(unfinished_.back());
    unfinished_.pop_back();
    return last;
  };
  while (unfinished_.size() > 1 &&
         unfinished_.back().doublings == unfinished_[unfinished_.size() - 2].doublings) {
    auto next = take_last();
    if (!join(unfinished_.back(), std::move(next), /*favours_next=*/false)) return false;
  }
  if (unfinished_.front().doublings < whole_.doublings) return true;
  if (!join(whole_, take_last(), /*favours_next=*/true) || whole_.doublings == most_doublings_)
    return false;
  choose_direction();
  return true;
}

bool Trajectory::join(Tree& tree, Tree next, bool favours_next) {
  const double log_weight = std::max(tree.log_weight, next.log_weight) +
                            std::log1p(std::exp(-std::abs(tree.log_weight - next.log_weight)));
  const double chance = std::exp(next.log_weight - (favours_next ? tree.log_weight : log_weight));
  if (std::uniform_real_distribution()(random_) < chance) tree.choice = std::move(next.choice);

  // Each half is also tested with one point of the other, for a turn that falls between them.
  const bool goes_on =
      spreads(tree.first_momentum, next.last_momentum, tree.total_momentum + next.total_momentum) &&
      spreads(tree.first_momentum, next.first_momentum,
              tree.total_momentum + next.first_momentum) &&
      spreads(tree.last_momentum, next.last_momentum, tree.last_momentum + next.total_momentum);
  tree.last_momentum = std::move(next.last_momentum);
  tree.total_momentum += next.total_momentum;
  tree.log_weight = log_weight;
  ++tree.doublings;
  return goes_on;
}

}  // namespace ergon::nuts
