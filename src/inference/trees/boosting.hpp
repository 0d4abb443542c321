#pragma once

#include <span>
#include <vector>

namespace ergon {

/// Rows are dealt to the folds in turn.
inline constexpr std::size_t kDiscriminationFolds = 3;

/// How well boosted trees tell two sets of rows apart.
struct Discrimination {
  double auroc = 0.5;  ///< Over three folds; 0.5 if they cannot.
  double error = 0;
  std::vector<double> importance;  ///< Each column's share of the splits' gain.
};

/// Both are row-major, `width` wide and in random order, with no NaN.
Discrimination discriminate(std::span<const double> first, std::span<const double> second,
                            std::size_t width);

}  // namespace ergon
