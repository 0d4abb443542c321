#include "core/rows.hpp"

#include "core/errors.hpp"

namespace ergon {

void require_cells(const Tensor& x, const std::vector<std::string>& columns, const Levels& levels,
                   std::string_view operation, bool allows_unseen) {
  const auto rows = x.contiguous();
  const auto values = values_of(rows);
  for (std::size_t first = 0; first < values.size(); first += columns.size()) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      const double value = values[first + j];
      if (std::isinf(value)) throw bad_input("{}: x holds an infinity.", operation);
      const auto count = static_cast<double>(levels[j].size());
      if (count == 0 || std::isnan(value) ||
          (value >= 0 && value < count + (allows_unseen ? 1 : 0) &&
           value == static_cast<std::int32_t>(value)))
        continue;
      throw bad_input("{}: row {}, column {:?}: {} is not a level's index. Those run from 0 to {}.",
                      operation, first / columns.size() + 1, columns[j], value, count - 1);
    }
  }
}

// A sum is several times as quick as a search, and most tables have no gap.
Tensor incomplete_rows(const Tensor& x) {
  return std::isnan(scalar(x.sum())) ? x.isnan().any(1).nonzero().flatten()
                                     : at::empty({0}, x.options().dtype(at::kLong));
}

Tensor complete_rows(const Tensor& x) {
  return std::isnan(scalar(x.sum())) ? (~x.isnan().any(1)).nonzero().flatten()
                                     : at::arange(x.size(0), x.options().dtype(at::kLong));
}

Tensor by_completeness(const Tensor& x, const std::function<Tensor(const Tensor&)>& of_complete,
                       const std::function<Tensor(const Tensor&)>& of_incomplete) {
  const auto incomplete = incomplete_rows(x);
  if (incomplete.numel() == 0) return of_complete(x);
  const auto complete = complete_rows(x);
  const auto results = at::cat(
      {of_complete(x.index_select(0, complete)), of_incomplete(x.index_select(0, incomplete))});
  return results.index_copy(0, at::cat({complete, incomplete}), results);
}

Tensor continuous_columns(const Levels& levels) {
  std::vector<std::int64_t> columns;
  for (std::int64_t j = 0; j < std::ssize(levels); ++j) {
    if (levels[j].empty()) columns.push_back(j);
  }
  return at::tensor(columns);
}

}  // namespace ergon
