#pragma once

#include "sequence/lattice/terms.hpp"

// The inner loops, on the widest vectors that the machine has. Every row is `stride` long, and a
// matrix has a row for each label.
namespace ergon::chains::kernel {

inline constexpr std::size_t kWidest = 8;

struct Shape {
  std::size_t labels = 0;
  std::size_t stride = 0;
};

/// Adds each item's state scores to its row.
void add_scores(Shape shape, const Terms& terms, const double* weights, double* rows);

/// The transpose of that: adds each item's row to its attributes' places in `gradient`.
void add_rows(Shape shape, const Terms& terms, const double* rows, double* gradient);

/// Lowers each row until its top is 0, and gives the sum of the tops.
double subtract_tops(Shape shape, std::span<double> rows);

/// Multiplies a row by `odds`, and then by what makes it sum to 1, which it gives. Its padding must
/// be 0.
double weigh(Shape shape, const double* odds, double* row);

/// In place, with a floor of e^−300, so that a product of two stays a normal number.
void exponentiate(std::span<double> values);

/// out = row · matrix
void multiply(Shape shape, const double* row, const double* matrix, double* out);

/// The same, with + for × and max for +.
void maximise(Shape shape, const double* row, const double* matrix, double* out);

/// matrix += leftᵀ right, for `count` rows of each.
void add_outer(Shape shape, std::size_t count, const double* left, const double* right,
               double* matrix);

}  // namespace ergon::chains::kernel
