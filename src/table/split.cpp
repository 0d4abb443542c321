#include "table/prepared_data.hpp"

#include <algorithm>

#include "core/hash.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostValidationRows = 20000;

std::int64_t validation_count(std::int64_t rows) {
  return std::min(std::max(rows / 10, std::min<std::int64_t>(rows / 5, 200)), kMostValidationRows);
}

}  // namespace

Split split_rows(const Tensor& x, bool keep_together, Generator& generator) {
  const auto order = at::randperm(x.size(0), generator, at::kLong);
  const auto count = validation_count(x.size(0));
  if (keep_together) {
    const auto keys = hash_rows(x, next_seed(generator)).index_select(0, order);
    const auto held_out = keys <= std::get<0>(keys.kthvalue(count));
    // One row can have so many copies that it would be most of a side.
    if (scalar(held_out.sum()) < 1.5 * static_cast<double>(count)) {
      return {.training = order.masked_select(held_out.logical_not()),
              .validation = order.masked_select(held_out)};
    }
  }
  return {.training = order.slice(0, count), .validation = order.slice(0, 0, count)};
}

}  // namespace ergon
