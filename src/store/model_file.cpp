#include "store/model_file.hpp"

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "store/archive.hpp"
#include "store/script.hpp"
#include "store/summary_json.hpp"

namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, potential, inputs, hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DrawingPlan, transitions, jumps, steps, step_size)

namespace {

/// A latent Gaussian's mean and covariance in the data's units, under a linear preprocessing.
nlohmann::json gaussian_parameters(const MixtureParameters& latent, const Preprocess& preprocess) {
  const auto mean = preprocess.decode(latent.means);
  const auto root =
      preprocess.decode(latent.means + at::linalg_cholesky(latent.covariances[0]).t()) - mean;
  nlohmann::json covariance;
  for (const auto& row : root.t().mm(root).unbind()) covariance.push_back(to_vector(row));
  return {{"mean", to_vector(mean)}, {"covariance", covariance}};
}

void check_limits(const Architecture& architecture, const DrawingPlan& drawing) {
  const auto within = [](std::int64_t value, std::int64_t most) {
    return value >= 1 && value <= most;
  };
  TORCH_CHECK(within(architecture.inputs, kMostColumns) &&
              std::ssize(architecture.hidden) <= kMostLayers && within(drawing.transitions, 1000) &&
              within(drawing.jumps, 100) && within(drawing.steps, 100));
  for (const auto width : architecture.hidden) TORCH_CHECK(within(width, kWidestLayer));
}

std::shared_ptr<TableModel> rebuild(const Archive& archive, const std::string& bytes) {
  const auto& description = archive.description;
  const Architecture architecture = description.at("architecture");
  const DrawingPlan drawing = description.at("drawing");
  check_limits(architecture, drawing);

  const auto placeholder = MixtureParameters::standard_normal(architecture.inputs);
  std::shared_ptr<Potential> potential;
  if (architecture.potential == kScriptPotential) {
    potential = load_script_potential(bytes);
  } else {
    const auto kind = find_potential(architecture.potential);
    TORCH_CHECK(kind.has_network != architecture.hidden.empty());
    auto generator = seeded_generator(0);
    potential = kind.make(architecture, placeholder, generator);
  }
  auto model =
      std::make_shared<TableModel>(std::make_shared<Preprocess>(architecture.inputs), potential,
                                   std::make_shared<GaussianMixture>(placeholder));
  for (const auto& [name, tensor] : tensors_of(*model)) tensor.set_data(archive.tensors.at(name));
  model->freeze();
  model->architecture = architecture;
  model->drawing = drawing;
  model->columns = description.at("columns");
  model->settings = description.at("settings");
  model->summary = description.at("summary");
  TORCH_CHECK(std::ssize(model->columns) >= architecture.inputs);
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  std::ignore = model->energy(model->preprocess->decode(model->pool.narrow(0, 0, 1)));
  TORCH_CHECK(model->held_out_rows.size(1) == std::ssize(model->columns));
  return model;
}

}  // namespace

nlohmann::json describe(const TableModel& model) {
  nlohmann::json description = {{"format_version", kFormatVersion},
                                {"kind", "table"},
                                {"columns", model.columns},
                                {"log_z", model.summary.log_z.value},
                                {"log_z_error", model.summary.log_z.error},
                                {"architecture", model.architecture},
                                {"drawing", model.drawing},
                                {"settings", model.settings},
                                {"summary", model.summary}};
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(model.potential.get());
  if (gaussian != nullptr && model.preprocess->is_linear()) {
    description["parameters"] = gaussian_parameters(gaussian->moments(), *model.preprocess);
  }
  return description;
}

std::string encode_model(const TableModel& model) {
  if (!model.archive.empty()) return model.archive;
  return write_archive({.description = describe(model), .tensors = tensors_of(model)},
                       export_script(model));
}

std::shared_ptr<TableModel> decode_model(std::string bytes, const std::string& name) {
  const AutogradScope normal_tensors;
  const auto archive = read_archive(bytes, name);
  if (const auto kind = archive.description.value("kind", nlohmann::json()); kind != "table") {
    throw bad_input("{} is not a model: its kind is {}. Give a model file.", name, kind.dump());
  }
  try {
    auto model = rebuild(archive, bytes);
    model->archive = std::move(bytes);
    return model;
  } catch (const std::exception&) {
    throw bad_input(
        "{} describes a model that is inconsistent or past Ergon's limits. Use a file "
        "that ergon wrote.",
        name);
  }
}

}  // namespace ergon
