#include "archive/script_potential.hpp"
#include "rows/table/model.hpp"
#include "legacy/version1.hpp"
#include "training/checks.hpp"

// How a trained density goes into an archive, and comes back.
namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, potential, inputs, hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingPlan, transitions, jumps, steps, step_size)

namespace {

constexpr std::int64_t kPlaceholderRows = 256;

/// A latent Gaussian's mean and covariance in the data's units, under a linear preprocessing.
nlohmann::json gaussian_parameters(const MixtureParameters& latent, const Schema& schema) {
  const auto decode = [&](const Tensor& z) {
    return schema.y_to_x(schema.z_to_y(z), {}, /*snaps=*/false);
  };
  const auto mean = decode(latent.means);
  const auto root = decode(latent.means + at::linalg_cholesky(latent.covariances[0]).t()) - mean;
  nlohmann::json covariance;
  for (const auto& row : root.t().mm(root).unbind()) covariance.push_back(to_vector(row));
  return {{"mean", to_vector(mean)}, {"covariance", covariance}};
}

void check_limits(const Architecture& architecture, const SamplingPlan& drawing) {
  require_within<std::int64_t>("the number of inputs", architecture.inputs, 1, kWidestLatentRow);
  check_depth(architecture.hidden);
  check_options(TrainOptions{.hidden = architecture.hidden});
  require_within<std::int64_t>("the number of transitions", drawing.transitions, 1, 1000);
  require_within<std::int64_t>("the number of jumps", drawing.jumps, 1, 100);
  require_within<std::int64_t>("the number of steps", drawing.steps, 0, 100);
}

}  // namespace

std::shared_ptr<TableModel> TableModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  const Architecture architecture = description.at("architecture");
  const SamplingPlan drawing = description.at("drawing");
  check_limits(architecture, drawing);

  const bool is_version1 = description.at("format_version") == 1;
  const auto codecs =
      is_version1 ? version1_codecs(stored) : description.at("schema").get<std::vector<Codec>>();
  require_within<std::int64_t>("the number of codecs", std::ssize(codecs), 1,
                               3 * kMostTrainedColumns);
  for (const auto& codec : codecs)
    require_within<std::int64_t>("a codec's column", codec.column, 0,
                                 std::ssize(description.at("columns")) - 1);
  const auto schema = std::make_shared<Schema>(codecs);
  const auto& layout = schema->layout();
  TORCH_CHECK(layout.width() == architecture.inputs, "its codecs do not fit its potential");
  const auto placeholder = [&] {
    return std::make_shared<GaussianMixture>(
        MixtureParameters::standard_normal(layout.continuous, layout.groups));
  };
  std::shared_ptr<Potential> potential;
  if (architecture.potential == kScriptPotential) {
    potential = load_script_potential(stored.bytes);
  } else {
    const auto kind = find_potential(architecture.potential);
    TORCH_CHECK(kind.takes_hidden != architecture.hidden.empty());
    auto generator = seeded_generator(0);
    const auto name = description.at("summary").at("baseline").get<std::string>();
    // The mixture stands in for one Gaussian too, which is slow to fit among many columns.
    const auto base =
        name == "gaussian"
            ? placeholder()
            : find_in(base_kinds(), name, "base")
                  .fit(placeholder()->draw(kPlaceholderRows, generator), placeholder(), generator);
    potential = kind.make({.architecture = architecture, .base = base, .generator = generator});
  }
  auto model = std::make_shared<TableModel>(schema, potential, placeholder());
  for (const auto& [name, tensor] : model->tensors()) {
    if (!is_version1 || (name != "preprocess.points" && name != "preprocess.exclusions"))
      tensor.set_data(stored.tensor(name));
  }
  require_within<std::int64_t>("the number of points", schema->points().size(0), 1, 256);
  model->freeze();
  model->architecture = architecture;
  model->drawing = drawing;
  model->columns = description.at("columns");
  model->levels = checked_levels(description.at("categories"), model->columns);
  model->dates = description.value("dates", model->dates);
  model->never_together = description.value("never_together", model->never_together);
  for (const auto& [first, second] : model->never_together)
    std::ignore = model->columns.at(first) + model->columns.at(second);
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  std::ignore = model->energy(model->schema->decode(model->pool.narrow(0, 0, 1)));
  TORCH_CHECK(model->references.size(1) == std::ssize(model->columns));
  if (stored.tensors.contains("neighbours.centres"))
    model->adopt(Neighbours::rebuild(
        [&](const std::string& name) { return stored.tensor("neighbours." + name); },
        std::ssize(model->columns)));
  return model;
}

NamedTensors TableModel::tensors() const {
  auto all = tensors_of(*this);
  for (const auto& [name, tensor] : schema->tables()) all.erase("preprocess." + name);
  std::erase_if(all, [](const auto& entry) {
    return entry.first.starts_with("neighbours.") && Neighbours::is_derived(entry.first);
  });
  return all;
}

nlohmann::json TableModel::own_description() const {
  nlohmann::json description = {{"kind", "table"},    {"architecture", architecture},
                                {"drawing", drawing}, {"schema", schema->codecs()},
                                {"dates", dates},     {"never_together", never_together}};
  // Most of a codec is as it starts.
  const nlohmann::json plain = Codec();
  for (auto& codec : description["schema"]) {
    for (const auto& [key, value] : plain.items()) {
      if (key != "type" && key != "column" && codec[key] == value) codec.erase(key);
    }
  }
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(potential.get());
  if (gaussian != nullptr && schema->is_linear())
    description["parameters"] = gaussian_parameters(gaussian->moments(), *schema);
  return description;
}

}  // namespace ergon
