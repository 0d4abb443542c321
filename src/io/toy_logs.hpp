#pragma once

#include <functional>

#include "core/tensor.hpp"

namespace ergon::io {

/// The log of a made-up machine.
struct ToyLog {
  std::vector<std::string> columns;
  /// The next rows, and each one's true log-density given those before it.
  std::function<std::pair<Tensor, Tensor>(std::int64_t count, Generator& generator)> draw;
};

std::vector<std::string> toy_log_names();
std::optional<ToyLog> find_toy_log(std::string_view name);

}  // namespace ergon::io
