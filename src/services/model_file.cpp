#include "services/model_file.hpp"

#include "archive/parts.hpp"
#include "archive/script_potential.hpp"
#include "archive/summary_json.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "graphical/crf_model.hpp"
#include "graphical/graph_model.hpp"
#include "image/model.hpp"
#include "sequence/model.hpp"
#include "table/model.hpp"

namespace ergon {

std::string what_it_is(const std::filesystem::path& path, const AnyModel& model) {
  constexpr std::array kKinds{"a model of a table's rows", "a chain CRF", "a prior over images"};
  return fmt::format("{} is {}", path.string(), kKinds.at(model.index()));
}

AnyModel load_model(const std::filesystem::path& path, at::Device device) {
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
  if (!device.is_cpu() &&
      ((kind != "table" && kind != "image") ||
       archive.description.at("architecture").at("potential") == kScriptPotential))
    throw bad_input(
        "{} runs on the CPU alone, since it is not one of train's own potentials. Leave --device "
        "out.",
        path.string());
  try {
    if (kind == "table")
      return Parts::into<Model>(finished(TableModel::rebuild(archive, bytes, device)));
    if (kind == "graph") return Parts::into<Model>(finished(GraphModel::rebuild(archive)));
    if (kind == "crf") return Parts::into<Model>(finished(CrfModel::rebuild(archive)));
    if (kind == "image")
      return Parts::into<ImagePrior>(finished(ImageModel::rebuild(archive, bytes, device)));
    if (kind == "chain") return Parts::into<Tagger>(finished(ChainModel::rebuild(archive)));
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
