#include "services/load.hpp"

#include "core/device.hpp"
#include "core/limits.hpp"
#include "graphical/crf_model.hpp"
#include "graphical/graph_model.hpp"
#include "image/model.hpp"
#include "legacy/models.hpp"
#include "rows/history/model.hpp"
#include "rows/inputs/model.hpp"
#include "rows/table/model.hpp"
#include "sequence/model.hpp"

namespace ergon {
namespace {

template <class Handle, class Stored>
AnyModel load_as(Archive archive, const std::string& source, at::Device device) {
  std::shared_ptr<Stored> model;
  try {
    upgrade(archive);
    model = Stored::rebuild(archive);
    model->recall(archive.description);
    model->holds_rows = holds_rows(archive.description);
  } catch (const std::exception&) {
    rethrow_as_load_failure(source);
  }

  model->source = source;
  model->bytes = std::move(archive.bytes);
  if (!device.is_cpu() && !model->move_to(device))
    throw bad_input(
        "{} runs on the CPU alone. Only a table's density or an image prior, with a built-in "
        "potential, can move to a GPU. Leave `device` out.",
        source);
  return Handle(model);
}

constexpr std::array kLoaders{
    std::pair("table", &load_as<Model, TableModel>),
    std::pair("log", &load_as<Model, LogModel>),
    std::pair("predictor", &load_as<Model, Predictor>),
    std::pair("graph", &load_as<Model, GraphModel>),
    std::pair("crf", &load_as<Model, CrfModel>),
    std::pair("chain", &load_as<Tagger, ChainModel>),
    std::pair("image", &load_as<ImagePrior, ImageModel>),
};

}  // namespace

AnyModel load_model(const std::filesystem::path& path, const std::string& device) {
  const auto place = find_device(device);
  return parse_model(read_file(path, kLargestModelBytes), path.string(), place);
}

AnyModel parse_model(std::string bytes, const std::string& source, at::Device device) {
  const AutogradScope normal_tensors;
  auto archive = read_archive(std::move(bytes), source);
  const auto kind = archive.description.value("kind", nlohmann::json());
  for (const auto& [name, load] : kLoaders) {
    if (kind == name) return load(std::move(archive), source, device);
  }
  throw bad_input("{} is not a model: its kind is {}. Give a model file.", source, kind.dump());
}

void rethrow_as_load_failure(const std::string& source) {
  const auto refuse = [&](std::string_view cause) {
    return bad_input(
        "{} describes a model that is inconsistent or past Ergon's limits ({}). Use a file that "
        "ergon wrote.",
        source, cause);
  };
  try {
    throw;
  } catch (const c10::Error& error) {
    // LibTorch's allocator for the CPU has no exception of its own.
    const std::string_view cause = error.what_without_backtrace();
    if (cause.find("can't allocate memory") != std::string_view::npos) throw std::bad_alloc();
    const bool is_bare_check = cause.find("(Could this") != std::string_view::npos;
    throw refuse(is_bare_check ? "its parts do not fit together"
                               : cause.substr(0, cause.find('\n')));
  } catch (const Error& error) {
    throw refuse(error.what());
  } catch (const nlohmann::json::exception& error) {
    throw refuse(error.what());
  } catch (const std::out_of_range& error) {  // An index in the file.
    throw refuse(error.what());
  }
}

bool is_unfinished_model(const std::filesystem::path& path) try {
  return stored_in(load_model(path)).summary.stop_reason == StopReason::interrupted;
} catch (const Error&) {
  return false;
}

const StoredModel& stored_in(const AnyModel& model) {
  return std::visit([](const auto& handle) -> const StoredModel& { return handle.stored(); },
                    model);
}

std::string what_it_is(const AnyModel& model) {
  constexpr std::array kKinds{"a model of a table's rows", "a chain CRF", "a prior over images"};
  return fmt::format("{} is {}", stored_in(model).source, kKinds.at(model.index()));
}

Model Model::load(const std::filesystem::path& path) { return as_row_model(load_model(path)); }

const Model& as_row_model(const AnyModel& loaded) {
  if (const auto* model = std::get_if<Model>(&loaded)) return *model;
  throw bad_input("{}, and not a model of a table's rows. It works with {}, eval, info and report.",
                  what_it_is(loaded),
                  std::holds_alternative<Tagger>(loaded) ? "tag" : "solve, sample");
}

Tagger Tagger::load(const std::filesystem::path& path) {
  const auto loaded = load_model(path);
  if (const auto* tagger = std::get_if<Tagger>(&loaded)) return *tagger;
  throw bad_input("{}, and not a chain CRF.", what_it_is(loaded));
}

ImagePrior ImagePrior::load(const std::filesystem::path& path) {
  const auto loaded = load_model(path);
  if (const auto* prior = std::get_if<ImagePrior>(&loaded)) return *prior;
  throw bad_input("{}, and not a prior over images.", what_it_is(loaded));
}

}  // namespace ergon
