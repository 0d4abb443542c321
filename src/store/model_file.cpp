#include "store/model_file.hpp"

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "store/chain_model.hpp"
#include "store/crf_model.hpp"
#include "store/graph_model.hpp"
#include "store/image_model.hpp"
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

std::variant<Model, Tagger, ImagePrior> load_model(const std::filesystem::path& path) {
  const AutogradScope normal_tensors;
  auto bytes = read_file(path, kLargestModelBytes);
  const auto archive = read_archive(bytes, path.string());
  const auto finished = [&](auto model) {
    model->settings = archive.description.at("settings");
    model->summary = archive.description.at("summary");
    model->archive = std::move(bytes);
    return model;
  };
  const auto kind = archive.description.value("kind", nlohmann::json());
  try {
    if (kind == "table") return Model(finished(TableModel::rebuild(archive, bytes)));
    if (kind == "graph") return Model(finished(GraphModel::rebuild(archive)));
    if (kind == "crf") return Model(finished(CrfModel::rebuild(archive)));
    if (kind == "image") return ImagePrior(finished(ImageModel::rebuild(archive, bytes)));
    if (kind == "chain") return Tagger(finished(ChainModel::rebuild(archive)));
  } catch (const std::exception&) {
    throw bad_input(
        "{} describes a model that is inconsistent or past Ergon's limits. Use a file that ergon "
        "wrote.",
        path.string());
  }
  throw bad_input("{} is not a model: its kind is {}. Give a model file.", path.string(),
                  kind.dump());
}

}  // namespace ergon
