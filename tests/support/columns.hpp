#pragma once

#include "tests/support/support.hpp"

namespace ergon::test {

inline Tensor normals(std::int64_t count, std::uint64_t seed) {
  return at::randn({count}, seeded_generator(seed), at::kDouble);
}

inline Tensor uniforms(std::int64_t count, std::uint64_t seed) {
  return at::rand({count}, seeded_generator(seed), at::kDouble);
}

inline Tensor row_of(const std::vector<double>& values) { return at::tensor(values).unsqueeze(0); }

inline Tensor table_of(std::vector<Tensor> columns) {
  for (auto& column : columns) column = column.to(at::kDouble);
  return at::stack(columns, 1);
}

inline double share(const Tensor& is_so) { return scalar(is_so.mean(at::kDouble)); }

}  // namespace ergon::test
