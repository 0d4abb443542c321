#pragma once

#include "chains/weights.hpp"

// The inner loops, on the widest vectors that the machine has. Every row is `stride` long, and a
// matrix has a row for each label.
namespace ergon::chains::kernel {

inline constexpr std::size_t kWidest = 8;

struct Shape {
  std::size_t labels = 0;
  std::size_t stride = 0;
};

/// Adds each item's state scores to its row.
void add_scores(const Weights& weights, const SequenceView& sequence, double* rows);

/// The transpose of that: adds each item's row to its attributes' places in `gradient`.
void add_rows(const Weights& weights, const SequenceView& sequence, const double* rows,
              double* gradient);

/// In place, with a floor of e^−300, so that a product of two stays a normal number.
void exponentiate(std::span<double> values);

/// out = row · matrix
void multiply(Shape shape, const double* row, const double* matrix, double* out);

/// The same, with + for × and max for +.
void maximise(Shape shape, const double* row, const double* matrix, double* out);

/// matrix += left ⊗ right
void add_outer(Shape shape, const double* left, const double* right, double* matrix);

}  // namespace ergon::chains::kernel
