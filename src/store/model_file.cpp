#include "store/model_file.hpp"

#include "core/errors.hpp"
#include "store/graph_model.hpp"
#include "store/summary_json.hpp"
#include "store/table_model.hpp"

namespace ergon {

nlohmann::json describe(const StoredModel& model) {
  auto description = model.own_description();
  description.update({{"format_version", kFormatVersion},
                      {"columns", model.columns},
                      {"categories", model.levels},
                      {"log_z", model.summary.log_z.value},
                      {"log_z_error", model.summary.log_z.error},
                      {"settings", model.settings},
                      {"summary", model.summary}});
  return description;
}

std::string encode_model(const StoredModel& model) {
  if (!model.archive.empty()) return model.archive;
  return write_archive({.description = describe(model), .tensors = model.tensors()},
                       model.script());
}

std::shared_ptr<StoredModel> decode_model(std::string bytes, const std::string& name) {
  const AutogradScope normal_tensors;
  const auto archive = read_archive(bytes, name);
  const auto kind = archive.description.value("kind", nlohmann::json());
  std::shared_ptr<StoredModel> model;
  try {
    if (kind == "table") model = TableModel::rebuild(archive, bytes);
    if (kind == "graph") model = GraphModel::rebuild(archive);
    if (model) {
      model->settings = archive.description.at("settings");
      model->summary = archive.description.at("summary");
      model->archive = std::move(bytes);
      return model;
    }
  } catch (const std::exception&) {
    throw inconsistent_model(name);
  }
  throw bad_input("{} is not a model of a table's rows: its kind is {}. Give such a model.", name,
                  kind.dump());
}

}  // namespace ergon
