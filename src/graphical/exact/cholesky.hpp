#pragma once

#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace ergon::graphs {

/// A = LLᵀ, for the many small matrices of a network's nodes, where a call into LAPACK through
/// tensors would cost far more than the arithmetic.
class Cholesky {
 public:
  Cholesky() = default;

  /// Reads the lower triangle of a row-major matrix. A row that keeps less than `tolerance` of its
  /// diagonal counts as dependent on the earlier ones.
  Cholesky(std::vector<double> matrix, std::size_t size, double tolerance)
      : lower_(std::move(matrix)), size_(size) {
    for (std::size_t i = 0; i < size && !dependent_; ++i) {
      auto* row = &lower_[i * size];
      for (std::size_t j = 0; j < i; ++j)
        row[j] = (row[j] - std::inner_product(row, row + j, &lower_[j * size], 0.0)) / at(j, j);
      const double rest = row[i] - std::inner_product(row, row + i, row, 0.0);
      if (!(rest > tolerance * row[i])) dependent_ = i;
      row[i] = std::sqrt(rest);
    }
  }

  /// The first such row. If there is one, nothing else may be used.
  [[nodiscard]] std::optional<std::size_t> dependent() const { return dependent_; }

  [[nodiscard]] double at(std::size_t i, std::size_t j) const { return lower_[i * size_ + j]; }

  /// x ← L⁻¹x. A shorter x uses the leading block, here and below.
  void solve_lower(std::span<double> x) const {
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = (x[i] - std::inner_product(x.data(), &x[i], &lower_[i * size_], 0.0)) / at(i, i);
  }

  /// x ← L⁻ᵀx
  void solve_upper(std::span<double> x) const {
    for (auto i = x.size(); i-- > 0;) {
      x[i] /= at(i, i);
      for (std::size_t j = 0; j < i; ++j) x[j] -= at(i, j) * x[i];
    }
  }

 private:
  std::vector<double> lower_;
  std::size_t size_ = 0;
  std::optional<std::size_t> dependent_;
};

}  // namespace ergon::graphs
