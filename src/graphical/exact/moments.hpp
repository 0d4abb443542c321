#pragma once

#include <span>
#include <vector>

namespace ergon::graphs {

/// A weighted mean and scatter matrix, updated about the running mean so that nothing cancels.
class Moments {
 public:
  explicit Moments(std::size_t size) : mean(size), scatter(size * size) {}

  /// Uses `x` as scratch space.
  void add(std::span<double> x, double added) {
    if (added == 0) return;
    const double share = added / (weight + added);
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] -= mean[i];
      mean[i] += share * x[i];
      const double scaled = weight * share * x[i];
      for (std::size_t j = 0; j <= i; ++j) scatter[i * x.size() + j] += scaled * x[j];
    }
    weight += added;
  }

  void merge(Moments other) {
    add(other.mean, other.weight);
    for (std::size_t i = 0; i < scatter.size(); ++i) scatter[i] += other.scatter[i];
  }

  [[nodiscard]] double& squares(std::size_t i) { return scatter[i * mean.size() + i]; }
  [[nodiscard]] double variance(std::size_t i) const {
    return scatter[i * mean.size() + i] / weight;
  }

  double weight = 0;
  std::vector<double> mean;
  std::vector<double> scatter;  ///< Row-major Σ w (x − mean)(x − mean)ᵀ; the lower triangle only.
};

}  // namespace ergon::graphs
