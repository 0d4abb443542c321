#include "sequence/lattice/lattice.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ergon::chains {

void Lattice::load(const SequenceView& sequence, std::span<const float> offsets) {
  own_terms_.assign(*weights_, sequence);
  load(sequence, own_terms_, offsets);
}

void Lattice::load(const SequenceView& sequence, const Terms& terms,
                   std::span<const float> offsets) {
  sequence_ = sequence;
  terms_ = &terms;
  rows_.resize(sequence.length() * shape_.stride);
  std::ranges::fill(rows_, 0.0);
  for (std::size_t t = 0; t < sequence.length() && !offsets.empty(); ++t)
    std::copy_n(&offsets[t * shape_.labels], shape_.labels, row(t).begin());
  kernel::add_scores(shape_, terms, weights_->values.data(), rows_.data());
}

template <class Visit>
void Lattice::each_transition(std::size_t t, const Visit& visit) const {
  if (weights_->transitions.empty()) return;
  sequence_.each(t, [&](std::int32_t attribute, double value) {
    const auto [first, count] = weights_->transitions[attribute];
    for (auto place = first; place < first + count; ++place) visit(place, value);
  });
}

const Doubles& Lattice::logs_into(std::size_t t) {
  if (weights_->transitions.empty()) return weights_->moves.logs;
  moves_.logs = weights_->moves.logs;
  each_transition(t, [&](std::size_t place, double value) {
    moves_.logs[weights_->cells[place]] += value * weights_->values[place];
  });
  return moves_.logs;
}

const Moves& Lattice::moves_into(std::size_t t) {
  if (weights_->transitions.empty()) return weights_->moves;
  logs_into(t);
  moves_.exponentiate(shape_.labels, shape_.stride);
  return moves_;
}

double Lattice::score(std::span<const std::int32_t> path) {
  double total = 0;
  for (std::size_t t = 0; t < path.size(); ++t)
    total += row(t)[path[t]] + (t > 0 ? logs_into(t)[path[t - 1] * shape_.stride + path[t]] : 0);
  return total;
}

std::vector<std::int32_t> Lattice::best() {
  const auto [labels, stride] = shape_;
  forward_.assign(rows_.size(), 0);
  for (std::size_t t = 0; t < sequence_.length(); ++t) {
    auto* here = &forward_[t * stride];
    if (t > 0) kernel::maximise(shape_, here - stride, logs_into(t).data(), here);
    std::ranges::transform(row(t), std::span(here, labels), here, std::plus());
  }
  std::vector<std::int32_t> path(sequence_.length());
  for (auto t = path.size(); t-- > 0;) {
    const std::span here(&forward_[t * stride], labels);
    if (t + 1 < path.size()) {
      const auto& logs = logs_into(t + 1);
      for (std::size_t j = 0; j < labels; ++j) here[j] += logs[j * stride + path[t + 1]];
    }
    path[t] = static_cast<std::int32_t>(std::ranges::max_element(here) - here.begin());
  }
  return path;
}

void Lattice::sweep(std::span<std::int32_t> path, Random& random) {
  const auto [labels, stride] = shape_;
  std::vector<double> padded(stride);
  const auto odds = std::span(padded).first(labels);
  for (std::size_t t = 0; t < path.size(); ++t) {
    std::ranges::copy(row(t), odds.begin());
    if (t > 0)
      std::ranges::transform(odds, std::span(logs_into(t)).subspan(path[t - 1] * stride),
                             odds.begin(), std::plus());
    if (t + 1 < path.size()) {
      const auto& logs = logs_into(t + 1);
      for (std::size_t j = 0; j < labels; ++j) odds[j] += logs[j * stride + path[t + 1]];
    }
    kernel::subtract_tops(shape_, padded);
    kernel::exponentiate(padded);
    std::inclusive_scan(odds.begin(), odds.end(), odds.begin());
    const double threshold = odds.back() * uniform(random);
    path[t] = static_cast<std::int32_t>(std::ranges::count_if(
        odds.first(labels - 1), [&](double below) { return below <= threshold; }));
  }
}

/// Turns the scores into odds, and gives log Z.
double Lattice::forward() {
  const auto [labels, stride] = shape_;
  double log_z = kernel::subtract_tops(shape_, rows_);
  double product = 1;  // Of scales whose logarithm is yet to be taken.
  kernel::exponentiate(rows_);
  forward_.resize(rows_.size());
  scales_.resize(sequence_.length());
  for (std::size_t t = 0; t < sequence_.length(); ++t) {
    const std::span here(&forward_[t * stride], labels);
    if (t == 0) {
      std::fill_n(forward_.begin(), stride, 0);
      std::ranges::fill(here, 1);
    } else {
      const auto& moves = moves_into(t);
      kernel::multiply(shape_, here.data() - stride, moves.odds.data(), here.data());
      log_z += moves.shift;
    }
    product *= scales_[t] = kernel::weigh(shape_, row(t).data(), here.data());
    if (product > 1e30 || product < 1e-30) log_z -= std::log(std::exchange(product, 1));
  }
  return log_z - std::log(product);
}

/// Adds the transitions' marginals to `gradient`, if there is one.
double Lattice::forward_backward(std::span<double> gradient) {
  const auto [labels, stride] = shape_;
  const double log_z = forward();
  backward_.assign(stride, 1);
  ahead_.resize(rows_.size());
  pairs_.assign(gradient.empty() ? 0 : labels * stride, 0);
  const bool moves_vary = !weights_->transitions.empty();
  for (auto t = sequence_.length(); t-- > 0;) {
    const auto* here = &forward_[t * stride];
    auto* ahead = &ahead_[t * stride];
    auto* odds = row(t).data();
    const double scale = scales_[t];
#pragma omp simd
    for (std::size_t k = 0; k < shape_.stride; ++k) {
      ahead[k] = odds[k] * backward_[k] * scale;
      odds[k] = here[k] * backward_[k];
    }
    if (t == 0) break;
    const auto& moves = moves_into(t);
    kernel::multiply(shape_, ahead, moves.reversed.data(), backward_.data());
    if (gradient.empty() || (t > 1 && !moves_vary)) continue;
    kernel::add_outer(shape_, moves_vary ? 1 : sequence_.length() - 1, here - stride, ahead,
                      pairs_.data());
    add_pairs(t, moves, gradient);
  }
  return log_z;
}

void Lattice::add_pairs(std::size_t t, const Moves& moves, std::span<double> gradient) {
  for (std::size_t i = 0; i < pairs_.size(); ++i)
    gradient[i] += pairs_[i] *= sequence_.weight * moves.odds[i];
  each_transition(t, [&](std::size_t place, double value) {
    gradient[place] += value * pairs_[weights_->cells[place]];
  });
  std::ranges::fill(pairs_, 0);
}

/// Adds the path's transitions to `gradient`, and its states to the rows.
void Lattice::add_path(std::span<const std::int32_t> path, double weight,
                       std::span<double> gradient) {
  for (std::size_t t = 0; t < path.size(); ++t) {
    row(t)[path[t]] += weight;
    if (t == 0) continue;
    const auto cell = path[t - 1] * shape_.stride + path[t];
    gradient[cell] += weight;
    each_transition(t, [&](std::size_t place, double value) {
      gradient[place] += weights_->cells[place] == cell ? weight * value : 0;
    });
  }
}

double Lattice::add_gradient(std::span<double> gradient) {
  const double truth = score(sequence_.labels);
  const double log_z = forward_backward(gradient);
  if (const double weight = sequence_.weight; weight != 1) {
    for (auto& value : rows_) value *= weight;
  }
  add_path(sequence_.labels, -sequence_.weight, gradient);
  kernel::add_rows(shape_, *terms_, rows_.data(), gradient.data());
  return sequence_.weight * (log_z - truth);
}

void Lattice::add_contrast(std::span<const std::int32_t> drawn, std::span<double> gradient) {
  std::ranges::fill(rows_, 0);
  add_path(drawn, sequence_.weight, gradient);
  add_path(sequence_.labels, -sequence_.weight, gradient);
  kernel::add_rows(shape_, *terms_, rows_.data(), gradient.data());
}

}  // namespace ergon::chains
