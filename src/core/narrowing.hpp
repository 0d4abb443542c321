#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// As float32, if it is a large float64 tensor that loses nothing by that. Most weights were
/// trained in float32.
inline Tensor narrowed(const Tensor& values) {
  constexpr std::int64_t kFewestValues = 256;
  if (values.scalar_type() != at::kDouble || values.numel() < kFewestValues) return values;
  const auto floats = values.to(at::kFloat);
  return floats.to(at::kDouble).equal(values) ? floats : values;
}

}  // namespace ergon
