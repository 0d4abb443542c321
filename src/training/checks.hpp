#pragma once

#include <set>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/tensor.hpp"
#include "core/utf8.hpp"
#include "ergon/options.hpp"

// What every kind of fit asks of its options.
namespace ergon {

inline constexpr std::int64_t kMostSteps = 1'000'000'000;
inline constexpr std::int64_t kExactSteps =
    10000;  ///< The default limit on an exact fit's iterations.

template <class Number>
void require_within(std::string_view option, Number value, Number lowest, Number highest) {
  if (value >= lowest && value <= highest) return;
  throw bad_input("{} is {}, but it must be from {} to {}.", option, value, lowest, highest);
}

/// `names` for rows of `shape`, or x1, x2, … if there are none.
inline std::vector<std::string> column_names(std::vector<std::string> names, at::IntArrayRef shape,
                                             std::int64_t most) {
  if (shape.size() != 2)
    throw bad_input("the rows must be [N, D], but they are {}.", c10::str(shape));
  require_within<std::int64_t>("the number of columns", shape[1], 1, most);
  if (names.empty()) {
    for (std::int64_t j = 1; j <= shape[1]; ++j) names.push_back(fmt::format("x{}", j));
  }
  if (std::ssize(names) != shape[1])
    throw bad_input("there are {} column names for {} columns.", names.size(), shape[1]);
  std::set<std::string> seen;
  for (const auto& name : names) {
    if (!seen.insert(name).second)
      throw bad_input("two columns are called \"{}\". Rename one.", name);
    require_utf8("the column name", name);
  }
  return names;
}

inline void check_hidden(const std::vector<std::int64_t>& hidden) {
  require_within<std::int64_t>("the number of hidden layers", std::ssize(hidden), 1, kMostLayers);
  for (const auto width : hidden) {
    require_within<std::int64_t>("a hidden layer's width", width, 2, kWidestLayer);
  }
}

/// The options that tables and images share.
inline void check_training(const TrainOptions& options) {
  if (options.learning_rate)
    require_within("the learning rate", *options.learning_rate, 1e-12, 1e3);
  if (options.step_size) require_within("the step size", *options.step_size, 1e-12, 1e12);
  if (options.time_limit) require_within("the time limit", options.time_limit->count(), 0.0, 1e9);
  if (options.steps)
    require_within<std::int64_t>("the number of steps", *options.steps, 0, kMostSteps);
  if (options.chain_steps)
    require_within<std::int64_t>("the number of chain steps", *options.chain_steps, 1, 10000);
  if (options.batch) require_within<std::int64_t>("the batch", *options.batch, 1, 1 << 16);
  if (options.noise) require_within("the noise", *options.noise, 1e-4, 0.99);
}

inline void check_penalty(const Penalty& penalty, bool is_stochastic) {
  require_within("c1", penalty.c1, 0.0, 1e12);
  require_within("c2", penalty.c2, 0.0, 1e12);
  if (penalty.c1 > 0 && is_stochastic)
    throw bad_input("an L1 penalty needs the method exact, and no network.");
}

}  // namespace ergon
