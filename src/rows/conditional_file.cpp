#include "rows/conditional_file.hpp"

#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "rows/conditional_training.hpp"
#include "rows/methods.hpp"
#include "training/checks.hpp"

namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ConditionalEnergy::Shape, outputs, contexts, hidden,
                                                correction_hidden, groups, gates, members,
                                                components, strata, scale_bound, sharpness,
                                                has_linear_part, has_linear_start, residual_base,
                                                is_autoregressive, reaches, own_cells, own_is_alone)

nlohmann::json describe_network(const ConditionalEnergy& energy) { return energy.shape(); }

std::shared_ptr<ConditionalEnergy> restore_network(const nlohmann::json& description,
                                                   const Archive& stored) {
  const ConditionalEnergy::Shape shape = description;
  for (const auto& widths : {shape.hidden, shape.correction_hidden}) {
    check_depth(widths);
    check_options(TrainOptions{.hidden = widths});
  }
  // What is built must be no larger than what the file holds.
  const auto has = [&](const std::string& name, at::IntArrayRef sizes) {
    return stored.tensor("network." + name).sizes() == sizes;
  };
  TORCH_CHECK(!shape.hidden.empty() && shape.components > 0 && shape.strata > 0 &&
              std::ranges::all_of(shape.groups, [](auto slots) { return slots > 0; }) &&
              has("weight0", {shape.members, shape.contexts, shape.hidden[0]}) &&
              has(fmt::format("bias{}", shape.hidden.size()), {shape.members, 1, shape.head()}) &&
              has("stratum_means", {shape.strata}) &&
              has("draw_strata", {shape.members * shape.components, shape.strata, shape.outputs}));
  auto generator = seeded_generator(0);
  auto energy = std::make_shared<ConditionalEnergy>(shape, generator);
  if (shape.own_cells > 0)
    energy->add_own(
        std::make_shared<OwnEnergy>(load_script_potential(stored.bytes), at::eye(shape.outputs)));
  freeze_network(*energy);
  for (const auto& [name, tensor] : tensors_of(*energy)) {
    TORCH_CHECK(has(name, tensor.sizes()) || name.starts_with("residuals."));
    tensor.set_data(stored.tensor("network." + name));
  }
  return energy;
}

std::string_view potential_name(const ConditionalEnergy& energy, std::string_view usual) {
  return energy.own() != nullptr ? kScriptPotential : usual;
}

std::string script_with(const RowModel& model, const ConditionalEnergy* energy) {
  if (energy == nullptr || energy->own() == nullptr) return model.RowModel::script();
  const AutogradScope normal_tensors;
  auto& potential = energy->own()->potential();
  auto module = mirror_module(potential, "Model");
  add_latent_energy(module, potential, at::ones({3, energy->shape().own_cells - 1}, at::kDouble));
  define_methods(module, model);
  return save_script(module);
}

}  // namespace ergon
