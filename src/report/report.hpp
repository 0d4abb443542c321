#pragma once

#include <functional>

#include "ergon/io.hpp"
#include "ergon/model.hpp"

namespace ergon::report {

struct Options {
  std::string title;
  std::filesystem::path data;  ///< If empty, the model's reference rows stand in for it.
  TextFormat format;
  std::string weights;             ///< A column of the data, or empty.
  std::vector<std::string> slice;  ///< Two columns, or none.
  std::uint64_t seed = 0;
  /// Told how many rows have been scored.
  std::function<void(std::int64_t)> on_rows = [](std::int64_t) {};
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

/// One HTML page that needs no network.
std::string render(const Model& model, const Options& options);

}  // namespace ergon::report
