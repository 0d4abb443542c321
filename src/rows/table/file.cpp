#include "archive/script_potential.hpp"
#include "rows/table/model.hpp"
#include "training/checks.hpp"

// How a trained density goes into an archive, and comes back.
namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, potential, inputs, hidden)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SamplingPlan, transitions, jumps, steps, step_size)

namespace {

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

  const std::vector<Transform> transforms = description.at("schema");
  require_within<std::int64_t>("the number of transforms", std::ssize(transforms), 1,
                               3 * kMostTrainedColumns);
  for (const auto& transform : transforms)
    require_within<std::int64_t>("a transform's column", transform.column, 0,
                                 std::ssize(description.at("columns")) - 1);
  const auto schema = std::make_shared<Schema>(transforms);
  if (description.contains("rules"))
    schema->set_rules(Rules(description.at("rules"), description.at("rule_rows")));
  const auto& layout = schema->layout();
  TORCH_CHECK(layout.width() == architecture.inputs, "its transforms do not fit its potential");
  std::shared_ptr<Potential> potential;
  if (architecture.potential == kScriptPotential) {
    potential = load_script_potential(stored.bytes);
  } else {
    const auto kind = find_potential(architecture.potential);
    TORCH_CHECK(kind.takes_hidden != architecture.hidden.empty());
    auto generator = seeded_generator(0);
    const auto base =
        make_base(description.at("summary").at("baseline").get<std::string>(), layout);
    potential = kind.make({.architecture = architecture, .base = base, .generator = generator});
  }
  auto model = std::make_shared<TableModel>();
  model->restore(stored);
  model->assemble(schema, potential, standard_normal_base(layout));
  stored.restore(model->own_tensors());
  require_within<std::int64_t>("the number of points", schema->points().size(0), 1, 256);
  model->freeze();
  model->architecture = architecture;
  model->drawing = drawing;
  model->never_together = description.value("never_together", model->never_together);
  for (const auto& [first, second] : model->never_together)
    std::ignore = model->columns.at(first) + model->columns.at(second);
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  const auto row = model->schema->decode(model->pool.narrow(0, 0, 1));
  for (const auto& rule : schema->rules().all()) std::ignore = rule.text(model->columns);
  std::ignore = model->surprise(row, model->energy(row));
  if (stored.tensors.contains("neighbours.centres"))
    model->adopt(Neighbours::rebuild(stored.tensors, "neighbours.", std::ssize(model->columns)));
  return model;
}

NamedTensors TableModel::own_tensors() const {
  auto all = tensors_of(*this);
  for (const auto& [name, tensor] : schema->tables()) all.erase("preprocess." + name);
  std::erase_if(all, [](const auto& entry) {
    return entry.first.starts_with("neighbours.") && Neighbours::is_derived(entry.first);
  });
  return all;
}

nlohmann::json TableModel::own_description() const {
  nlohmann::json description = {{"kind", "table"},    {"architecture", architecture},
                                {"drawing", drawing}, {"schema", schema->transforms()},
                                {"dates", dates},     {"never_together", never_together}};
  if (const auto& rules = schema->rules(); !rules.empty())
    description.update({{"rules", rules.all()}, {"rule_rows", rules.rows()}});
  const auto* gaussian = dynamic_cast<const SingleGaussian*>(potential.get());
  if (gaussian != nullptr && schema->is_linear())
    description["parameters"] = gaussian_parameters(gaussian->moments(), *schema);
  return description;
}

}  // namespace ergon
