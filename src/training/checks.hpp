#pragma once

#include <set>

#include "core/limits.hpp"
#include "core/options.hpp"
#include "core/tensor.hpp"
#include "core/text/names.hpp"
#include "core/utf8.hpp"
#include "ergon/tagger.hpp"

// What every kind of fit asks of its options.
namespace ergon {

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

inline Levels checked_levels(Levels levels, const std::vector<std::string>& columns) {
  if (levels.empty()) levels.resize(columns.size());
  if (levels.size() != columns.size())
    throw bad_input("there are {} lists of levels for {} columns.", levels.size(), columns.size());
  for (std::size_t j = 0; j < levels.size(); ++j) {
    for (const auto& level : levels[j]) require_utf8("the level", level);
    if (std::set(levels[j].begin(), levels[j].end()).size() < levels[j].size())
      throw bad_input("the column {} lists a level twice.", in_quotes(columns[j]));
  }
  return levels;
}

/// Ones, if `given` is undefined.
inline Tensor checked_weights(const Tensor& given, std::int64_t rows) {
  if (!given.defined()) return at::ones({rows}, at::kDouble);
  if (given.sizes() != at::IntArrayRef{rows})
    throw bad_input("the weights must be [{}], but they are {}.", rows, c10::str(given.sizes()));
  auto weights = given.detach().to(at::kCPU, at::kDouble).contiguous();
  const auto bad = ((weights >= 0) & weights.isfinite()).logical_not().nonzero();
  if (bad.size(0) == 0) return weights;
  const auto row = bad[0][0].item<std::int64_t>();
  throw bad_input("row {} has the weight {}. A weight must be finite, and not negative.", row + 1,
                  scalar(weights[row]));
}

inline void check_depth(const std::vector<std::int64_t>& hidden) {
  require_within<std::int64_t>("the number of hidden layers", std::ssize(hidden), 0, kMostLayers);
}

inline void check_penalty(const Penalty& penalty, bool is_stochastic) {
  check_options(TaggerOptions{.penalty = penalty});
  if (penalty.c1 > 0 && is_stochastic)
    throw bad_input("an L1 penalty needs the method exact, and no network.");
}

}  // namespace ergon
