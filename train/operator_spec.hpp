#pragma once

#include <filesystem>

#include "core/tensor.hpp"
#include "ergon/solve.hpp"

namespace ergon::cli {

/// What --operator names.
class OperatorSpec {
 public:
  /// Reads any file that it names. `for_image` is false if the unknowns are rows.
  OperatorSpec(const std::string& text, const std::string& boundary, bool for_image);

  /// The C, H and W of the unknown that gives such an observation, or none if that is not plain.
  [[nodiscard]] std::vector<std::int64_t> unknown_shape(const Tensor& observed) const;

  /// Whether an observation has a value for each of the unknown's, in the same place.
  [[nodiscard]] bool keeps_places() const { return kind_ == "identity" || kind_ == "mask"; }

  /// Whether an image's observation is an image too, whatever its shape.
  [[nodiscard]] bool gives_images() const { return kind_ != "matrix" && kind_ != "script"; }

  /// With NaN where a mask is zero, so that it does not matter what the file has there.
  [[nodiscard]] Tensor measured(const Tensor& observed) const;

  Operator forward = nullptr;
  std::filesystem::path file;  ///< Empty if it names none.

 private:
  std::string kind_;
  Tensor values_;  // The mask, the kernel or the matrix.
  std::int64_t factor_ = 1;
  bool shrinks_ = false;
};

}  // namespace ergon::cli
