#include <c10/util/hash.h>

#include "archive/row_model.hpp"
#include "archive/source_text.hpp"
#include "ergon/export.hpp"

namespace ergon {
namespace {

constexpr std::string_view kFrame =
#include "frame.txt.inc"
    ;
std::string names(const std::vector<std::string>& list) {
  std::string items;
  for (const auto& name : list) items += "\n    " + source::text(name) + ",";
  return items;
}

}  // namespace

std::string to_header(const Model& model, std::string_view name_space) {
  source::require_namespace(name_space);
  const auto& parts = model.stored();
  const auto& log_z = parts.summary.log_z;
  std::vector<std::string> categories;
  std::vector<std::size_t> starts{0};
  for (const auto& levels : parts.levels) {
    categories.insert(categories.end(), levels.begin(), levels.end());
    starts.push_back(categories.size());
  }
  const auto code = parts.header_code();
  return fmt::format(
      fmt::runtime(kFrame), fmt::arg("namespace", name_space),
      fmt::arg("guard", c10::sha1(fmt::format("{} {}", name_space, code)).str()),
      fmt::arg("column_count", parts.columns.size()), fmt::arg("columns", names(parts.columns)),
      fmt::arg("category_count", categories.size()), fmt::arg("categories", names(categories)),
      fmt::arg("first_categories", fmt::join(starts, ", ")),
      fmt::arg("reference", source::array("reference_energies", parts.held_out_energies)),
      fmt::arg("computation", code),
      fmt::arg("log_prob", log_z.trusted ? fmt::format("{{ return -energy(row) - double({}); }}",
                                                       source::number(log_z.value))
                                         : "= delete;  // This model's log Z cannot be trusted."));
}

}  // namespace ergon
