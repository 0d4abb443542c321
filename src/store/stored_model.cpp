#include "store/stored_model.hpp"

#include "core/errors.hpp"
#include "inference/conditional_mixture.hpp"
#include "notation/names.hpp"
#include "store/archive.hpp"
#include "store/summary_json.hpp"

namespace ergon {

Tensor StoredModel::best(const Tensor& /*x*/) const {
  throw bad_input("best: only a CRF has labels. Use impute.");
}

nlohmann::json StoredModel::describe() const {
  auto description = own_description();
  description.update({{"format_version", kFormatVersion},
                      {"columns", columns},
                      {"categories", levels},
                      {"log_z", summary.log_z.value},
                      {"log_z_error", summary.log_z.error},
                      {"settings", settings},
                      {"summary", summary}});
  return description;
}

void require_cells(const Tensor& x, const std::vector<std::string>& columns, const Levels& levels,
                   std::string_view operation) {
  const auto rows = x.contiguous();
  const auto values = values_of(rows);
  for (std::size_t first = 0; first < values.size(); first += columns.size()) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      const double value = values[first + j];
      if (std::isinf(value)) throw bad_input("{}: x holds an infinity.", operation);
      const auto count = static_cast<double>(levels[j].size());
      if (count == 0 || std::isnan(value) ||
          (value >= 0 && value < count && value == static_cast<std::int32_t>(value)))
        continue;
      throw bad_input("{}: row {}, column {}: {} is not a level's index. Those run from 0 to {}.",
                      operation, first / columns.size() + 1, in_quotes(columns[j]), value,
                      count - 1);
    }
  }
}

Tensor by_completeness(const Tensor& x, const std::function<Tensor(const Tensor&)>& of_complete,
                       const std::function<Tensor(const Tensor&)>& of_incomplete) {
  const auto incomplete = incomplete_rows(x);
  if (incomplete.numel() == 0) return of_complete(x);
  const auto complete = x.isnan().any(1).logical_not().nonzero().flatten();
  const auto results = at::cat(
      {of_complete(x.index_select(0, complete)), of_incomplete(x.index_select(0, incomplete))});
  return results.index_copy(0, at::cat({complete, incomplete}), results);
}

bool is_utf8(const std::string& text) {
  try {
    return std::ranges::all_of(text, [](unsigned char c) { return c < 128; }) ||
           !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

void require_utf8(std::string_view what, const std::string& text) {
  if (!is_utf8(text)) throw bad_input("{} {:?} is not UTF-8. Save the data as UTF-8.", what, text);
}

Tensor continuous_columns(const Levels& levels) {
  std::vector<std::int64_t> columns;
  for (std::int64_t j = 0; j < std::ssize(levels); ++j) {
    if (levels[j].empty()) columns.push_back(j);
  }
  return at::tensor(columns);
}

}  // namespace ergon
