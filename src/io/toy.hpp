#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.hpp"

namespace ergon::io {

/// A distribution with exact draws and a known density, in float64.
struct Toy {
  std::string_view name;
  Tensor (*draw)(std::int64_t count, Generator& generator);
  Tensor (*log_density)(const Tensor& x);
  std::int64_t columns = 2;
};

Toy find_toy(std::string_view name);
std::vector<std::string> toy_names();

}  // namespace ergon::io
