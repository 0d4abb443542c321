#include "graphical/exact/annealing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ergon::graphs {
namespace {

/// Of the start, spread evenly, so that it reaches every level.
constexpr double kEvenShare = 0.02;

}  // namespace

std::vector<double> Particles::shares() const {
  const double total = log_mean_weight(log_weights).value + std::log(log_weights.size());
  auto result = log_weights;
  for (auto& value : result) value = std::exp(value - total);
  return result;
}

Annealing::Annealing(const FactorGraph& graph, std::span<const double> tables,
                     std::span<const double> start)
    : graph_(&graph), tables_(tables), sweep_(Sweep::gibbs(graph)) {
  for (std::size_t v = 0; v < graph.variables(); ++v) {
    const auto shares = graph.factors()[v].in(start);
    const double even = kEvenShare / static_cast<double>(shares.size());
    const double total = std::reduce(shares.begin(), shares.end()) + kEvenShare;
    for (const double share : shares) start_.push_back(std::log((share + even) / total));
  }
}

void Annealing::carry(Particles& particles, std::size_t temperatures, bool back,
                      std::uint64_t seed) const {
  const auto power_at = [&](std::size_t i) {
    return static_cast<double>(back ? temperatures - i : i) / static_cast<double>(temperatures);
  };
  for_blocks(particles.states, graph_->variables(), seed, [&](ChainBlock& block) {
    std::vector<Lanes<float>> fields(start_.size());
    for (std::size_t i = 0; i < temperatures; ++i) {
      const double power = power_at(i);
      for (std::size_t cell = 0; cell < fields.size(); ++cell)
        fields[cell].fill(static_cast<float>((1 - power) * start_[cell]));
      sweep_.run(tables_, block, fields, static_cast<float>(power));

      auto gaps = scores(*graph_, tables_, block);
      for (std::size_t c = 0; c < block.count; ++c) {
        for (std::size_t v = 0; v < graph_->variables(); ++v)
          gaps[c] -= start_[graph_->factors()[v].offset + block.states[v][c]];
        particles.log_weights[block.first + c] += (power_at(i + 1) - power) * gaps[c];
      }
    }
  });
}

Particles Annealing::forward(std::size_t chains, std::size_t temperatures,
                             std::uint64_t seed) const {
  // The first sweep, at power 0, is an exact draw from the start.
  Particles particles{.states = std::vector<std::int32_t>(chains * graph_->variables()),
                      .log_weights = std::vector<double>(chains)};
  carry(particles, temperatures, /*back=*/false, seed);
  return particles;
}

Estimate Annealing::backward(std::vector<std::int32_t> states, std::size_t temperatures,
                             std::uint64_t seed) const {
  const auto chains = states.size() / graph_->variables();
  Particles particles{.states = std::move(states), .log_weights = std::vector<double>(chains)};
  carry(particles, temperatures, /*back=*/true, seed);
  const auto inverse = log_mean_weight(particles.log_weights);
  return {.value = -inverse.value, .error = inverse.error};
}

std::vector<std::int32_t> Annealing::draw(const Particles& particles, std::size_t count,
                                          std::uint64_t seed) const {
  const auto width = graph_->variables();
  const auto shares = particles.shares();
  std::discrete_distribution<std::size_t> pick(shares.begin(), shares.end());
  Random random(seed);
  std::vector<std::int32_t> states(count * width);
  for (std::size_t i = 0; i < count; ++i)
    std::copy_n(&particles.states[pick(random) * width], width, &states[i * width]);
  for_blocks(states, width, random(), [&](ChainBlock& block) {
    for (int i = 0; i < kSweeps; ++i) sweep_.run(tables_, block);
  });
  return states;
}

}  // namespace ergon::graphs
