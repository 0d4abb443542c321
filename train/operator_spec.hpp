#pragma once

#include <filesystem>

#include "ergon/solve.hpp"
#include "io/arrays.hpp"

namespace ergon::cli {

/// What --operator names.
class OperatorSpec {
 public:
  /// Reads any file that it names. The unknown is an image if it has no `columns`.
  OperatorSpec(const std::string& text, const std::string& boundary,
               const std::vector<std::string>& columns);

  /// The C, H and W of the unknown that gives such an observation, or none if that is not plain.
  [[nodiscard]] std::vector<std::int64_t> unknown_shape(const Tensor& observed) const;

  /// Whether a row's observation has a value for each of its columns.
  [[nodiscard]] bool keeps_columns() const { return gives_images() && factor_ == 1 && !shrinks_; }

  /// Whether an image's observation is an image too, whatever its shape.
  [[nodiscard]] bool gives_images() const { return kind_ != "matrix" && kind_ != "script"; }

  /// With NaN where a mask is zero, so that it does not matter what the file has there.
  [[nodiscard]] Tensor measured(const Tensor& observed) const;

  Operator forward = nullptr;
  std::vector<std::string> notices;
  std::filesystem::path file;  ///< Empty if it names none.

 private:
  std::string kind_;
  Tensor values_;  // The mask, the kernel or the matrix.
  std::int64_t factor_ = 1;
  bool shrinks_ = false;
};

}  // namespace ergon::cli
