#include "archive/stored_model.hpp"

#include "archive/archive.hpp"
#include "archive/summary_json.hpp"
#include "core/errors.hpp"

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

}  // namespace ergon
