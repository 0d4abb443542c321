#include "archive/script_potential.hpp"
#include "table/model.hpp"
#include "training/checks.hpp"

// How a trained density goes into an archive, and comes back.
namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, potential, inputs, hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingPlan, transitions, jumps, steps, step_size)

namespace {

/// A latent Gaussian's mean and covariance in the data's units, under a linear preprocessing.
nlohmann::json gaussian_parameters(const MixtureParameters& latent, const Schema& schema) {
  const auto mean = schema.decode(latent.means);
  const auto root =
      schema.decode(latent.means + at::linalg_cholesky(latent.covariances[0]).t()) - mean;
  nlohmann::json covariance;
  for (const auto& row : root.t().mm(root).unbind()) covariance.push_back(to_vector(row));
  return {{"mean", to_vector(mean)}, {"covariance", covariance}};
}

void check_limits(const Architecture& architecture, const SamplingPlan& drawing) {
  require_within<std::int64_t>("the number of inputs", architecture.inputs, 1, kMostColumns);
  check_depth(architecture.hidden);
  check_options(TrainOptions{.hidden = architecture.hidden});
  require_within<std::int64_t>("the number of transitions", drawing.transitions, 1, 1000);
  for (const auto count : {drawing.jumps, drawing.steps})
    require_within<std::int64_t>("a transition's number of moves", count, 1, 100);
}

}  // namespace

std::shared_ptr<TableModel> TableModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  const Architecture architecture = description.at("architecture");
  const SamplingPlan drawing = description.at("drawing");
  check_limits(architecture, drawing);

  const auto placeholder = [&] {
    return std::make_shared<GaussianMixture>(
        MixtureParameters::standard_normal(architecture.inputs));
  };
  std::shared_ptr<Potential> potential;
  if (architecture.potential == kScriptPotential) {
    potential = load_script_potential(stored.bytes);
  } else {
    const auto kind = find_potential(architecture.potential);
    TORCH_CHECK(kind.takes_hidden != architecture.hidden.empty());
    auto generator = seeded_generator(0);
    const auto name = description.at("summary").at("baseline").get<std::string>();
    const auto base = find_in(base_kinds(), name, "base")
                          .fit(placeholder()->draw(2 * architecture.inputs + 64, generator),
                               placeholder(), generator);
    potential = kind.make({.architecture = architecture, .base = base, .generator = generator});
  }
  const auto codecs = description.value("schema", std::vector<Codec>(architecture.inputs));
  auto model =
      std::make_shared<TableModel>(std::make_shared<Schema>(codecs), potential, placeholder());
  for (const auto& [name, tensor] : tensors_of(*model)) tensor.set_data(stored.tensor(name));
  if (!description.contains("schema")) model->schema->recover_codecs();

  model->freeze();
  model->architecture = architecture;
  model->drawing = drawing;
  model->columns = description.at("columns");
  model->levels.resize(model->columns.size());
  TORCH_CHECK(std::ssize(model->columns) >= architecture.inputs);
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  std::ignore = model->energy(model->schema->decode(model->pool.narrow(0, 0, 1)));
  TORCH_CHECK(model->held_out_rows.size(1) == std::ssize(model->columns));
  return model;
}

nlohmann::json TableModel::own_description() const {
  nlohmann::json description = {{"kind", "table"},
                                {"architecture", architecture},
                                {"drawing", drawing},
                                {"schema", schema->codecs()}};
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(potential.get());
  if (gaussian != nullptr && schema->is_linear())
    description["parameters"] = gaussian_parameters(gaussian->moments(), *schema);
  return description;
}

}  // namespace ergon
