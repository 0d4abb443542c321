#pragma once

#include "tests/support/columns.hpp"

namespace ergon::test {

/// The last `count` columns are the targets.
inline Model predictor_of(const Tensor& rows, TrainOptions options = {}, std::int64_t count = 1) {
  for (auto j = rows.size(1) - count; j < rows.size(1); ++j)
    options.targets.push_back(fmt::format("x{}", j + 1));
  if (options.hidden.empty()) options.hidden = {24, 24};
  if (!options.steps) options.steps = 400;
  return train(rows, options).model;
}

inline std::vector<std::string> warnings_of(const Model& model) {
  std::vector<std::string> names;
  for (const auto& check : model.summary().checks) {
    if (!check.warning.empty()) names.push_back(check.name);
  }
  return names;
}

/// Of the rows whose last cell is in its 90% interval.
inline double coverage_of(const Model& model, const Tensor& x) {
  const auto found = model.predict(x);
  return share((x.slice(1, -1) >= found.low) & (x.slice(1, -1) <= found.high));
}

}  // namespace ergon::test
