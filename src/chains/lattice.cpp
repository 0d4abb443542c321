#include "chains/lattice.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ergon::chains {
namespace {

/// Gives what it subtracted.
double subtract_top(std::span<double> row) {
  const double top = std::ranges::max(row);
  for (auto& value : row) value -= top;
  return top;
}

}  // namespace

void Lattice::load(const SequenceView& sequence, std::span<const float> offsets) {
  sequence_ = sequence;
  rows_.assign(sequence.length() * shape_.stride, 0);
  for (std::size_t t = 0; t < sequence.length() && !offsets.empty(); ++t)
    std::copy_n(&offsets[t * shape_.labels], shape_.labels, row(t).begin());
  kernel::add_scores(*weights_, sequence, rows_.data());
}

template <class Visit>
void Lattice::each_transition(std::size_t t, const Visit& visit) const {
  if (weights_->transitions.empty()) return;
  sequence_.each(t, [&](std::int32_t attribute, double value) {
    const auto [first, count] = weights_->transitions[attribute];
    for (auto place = first; place < first + count; ++place) visit(place, value);
  });
}

const std::vector<double>& Lattice::logs_into(std::size_t t) {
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

void Lattice::sweep(std::span<std::int32_t> path, graphs::Random& random) {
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
    subtract_top(odds);
    std::ranges::fill(std::span(padded).subspan(labels), 0);
    kernel::exponentiate(padded);
    std::inclusive_scan(odds.begin(), odds.end(), odds.begin());
    const double lot = odds.back() * graphs::uniform(random);
    path[t] = static_cast<std::int32_t>(
        std::ranges::count_if(odds.first(labels - 1), [&](double below) { return below <= lot; }));
  }
}

/// Turns the scores into odds, and gives log Z.
double Lattice::forward() {
  const auto [labels, stride] = shape_;
  double log_z = 0;
  for (std::size_t t = 0; t < sequence_.length(); ++t) log_z += subtract_top(row(t));
  kernel::exponentiate(rows_);
  forward_.resize(rows_.size());
  scales_.resize(sequence_.length());
  for (std::size_t t = 0; t < sequence_.length(); ++t) {
    const std::span here(&forward_[t * stride], labels);
    if (t == 0) {
      std::ranges::fill(here, 1);
    } else {
      const auto& moves = moves_into(t);
      kernel::multiply(shape_, here.data() - stride, moves.odds.data(), here.data());
      log_z += moves.shift;
    }
    std::ranges::transform(here, row(t), here.begin(), std::multiplies());
    const double scale = scales_[t] = 1 / std::reduce(here.begin(), here.end());
    for (auto& value : here) value *= scale;
    log_z -= std::log(scale);
  }
  return log_z;
}

/// Adds the transitions' marginals to `gradient`, if there is one.
double Lattice::forward_backward(std::span<double> gradient) {
  const auto [labels, stride] = shape_;
  const double log_z = forward();
  std::vector<double> backward(stride, 1);
  std::vector<double> ahead(stride);
  pairs_.assign(gradient.empty() ? 0 : labels * stride, 0);
  for (auto t = sequence_.length(); t-- > 0;) {
    const auto* here = &forward_[t * stride];
    const auto odds = row(t);
    for (std::size_t k = 0; k < labels; ++k) {
      ahead[k] = odds[k] * backward[k] * scales_[t];
      odds[k] = here[k] * backward[k];
    }
    if (t == 0) break;
    const auto& moves = moves_into(t);
    kernel::multiply(shape_, ahead.data(), moves.reversed.data(), backward.data());
    if (gradient.empty()) continue;
    kernel::add_outer(shape_, here - stride, ahead.data(), pairs_.data());
    if (t == 1 || !weights_->transitions.empty()) add_pairs(t, moves, gradient);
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
  for (auto& value : rows_) value *= sequence_.weight;
  add_path(sequence_.labels, -sequence_.weight, gradient);
  kernel::add_rows(*weights_, sequence_, rows_.data(), gradient.data());
  return sequence_.weight * (log_z - truth);
}

void Lattice::add_contrast(std::span<const std::int32_t> drawn, std::span<double> gradient) {
  std::ranges::fill(rows_, 0);
  add_path(drawn, sequence_.weight, gradient);
  add_path(sequence_.labels, -sequence_.weight, gradient);
  kernel::add_rows(*weights_, sequence_, rows_.data(), gradient.data());
}

double negative_log_likelihood(const Corpus& corpus, const Weights& weights,
                               std::span<double> gradient) {
  const auto cuts = corpus.cuts(omp_get_max_threads());
  std::vector<double> totals(cuts.size() - 1);
  std::vector<std::vector<double>> gradients(totals.size());
#pragma omp parallel for
  for (std::size_t part = 0; part < totals.size(); ++part) {
    gradients[part].resize(weights.values.size());
    Lattice lattice(weights);
    double total = 0;
    for (auto i = cuts[part]; i < cuts[part + 1]; ++i) {
      lattice.load(corpus[i]);
      total += lattice.add_gradient(gradients[part]);
    }
    totals[part] = total;
  }
  std::ranges::fill(gradient, 0);
  for (const auto& part : gradients) weights.gather(part, gradient);
  return std::reduce(totals.begin(), totals.end());
}

}  // namespace ergon::chains
