#pragma once

#include <string>
#include <vector>

#include "core/tensor.hpp"

namespace ergon {

/// What training does about columns that have no ordinary density.
class ColumnTreatment {
 public:
  /// `x` is float64, with NaN for a missing cell.
  ColumnTreatment(const Tensor& x, const std::vector<std::string>& names, Generator& generator);

  /// Each column's one value, or NaN if it varies.
  [[nodiscard]] const Tensor& constants() const { return constants_; }

  /// For each column, whether a warp suits it.
  [[nodiscard]] const Tensor& warpable() const { return warpable_; }

  /// Whether equal rows are copies of one observation, being too many to be equal by chance.
  [[nodiscard]] bool repeated_rows_are_copies() const { return chance_repeats_ < 0.05; }

  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

  /// Adds noise, in place, to values that repeat and to columns that follow from others.
  void dequantise(const Tensor& x, Generator& generator) const;

 private:
  struct Noise {
    double resolution = 0;
    std::vector<double> atoms = {};
    double atom_width = 0;
    double deviation = 0;  ///< Of Gaussian noise, for a collinear column.
  };

  void find_collinear(const Tensor& sample, const std::vector<std::string>& names);

  Tensor constants_;
  Tensor warpable_;
  std::vector<Noise> noises_;
  double chance_repeats_ = 0;  // How many others a row would equal if the columns were independent.
  std::vector<std::string> notices_;
};

}  // namespace ergon
