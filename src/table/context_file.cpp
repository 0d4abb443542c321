#include "table/context_file.hpp"

#include "archive/source_text.hpp"
#include "table/context_training.hpp"
#include "training/checks.hpp"

namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConditionalEnergy::Shape, outputs, contexts, hidden,
                                   correction_hidden, groups, gates, members, components, strata,
                                   scale_bound, sharpness, has_linear_part)

namespace {

constexpr std::string_view kCode =
#include "context.txt.inc"
    ;

std::string correction_code(const ConditionalEnergy& energy) {
  const auto& shape = energy.shape();
  const auto form = energy.correction().added_to({});
  const auto& [first, first_bias] = form.layers[0];
  // A row's context goes through the first layer once, whatever the number of points.
  std::vector weights{source::layer(first.slice(1, shape.correction_inputs()), first_bias),
                      source::layer(first.slice(1, 0, shape.correction_inputs()), 0 * first_bias)};
  weights.reserve(form.layers.size() + 2);
  for (const auto& [weight, bias] : std::span(form.layers).subspan(1))
    weights.push_back(source::layer(weight, bias));
  weights.push_back(source::layer(form.readout.unsqueeze(0), at::zeros({1}, at::kDouble)));
  return source::array("correction_weights", at::cat(weights)) +
         source::count("correction_start", weights[0].numel()) +
         source::array("correction_hidden", at::tensor(shape.correction_hidden)) +
         source::array("draw_strata", energy.draw_strata()) +
         source::array("cell_edges", energy.cell_edges()) +
         source::count("correction_inputs", shape.correction_inputs()) +
         source::constant("furthest_place", ConditionalEnergy::kFurthest) +
         source::constant("narrowest", ConditionalEnergy::kNarrowest) +
         source::count("cells", ConditionalEnergy::kCells) +
         source::constant("sharpness", shape.sharpness) +
         source::constant("bound", ConditionalEnergy::kBound);
}

}  // namespace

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
  freeze_network(*energy);
  for (const auto& [name, tensor] : tensors_of(*energy)) {
    TORCH_CHECK(has(name, tensor.sizes()));
    tensor.set_data(stored.tensor("network." + name));
  }
  return energy;
}

std::string network_code(const ConditionalEnergy& energy) {
  const auto& shape = energy.shape();
  std::vector<Tensor> weights;
  for (std::int64_t member = 0; member < shape.members; ++member) {
    for (const auto& [weight, bias] : energy.base_layers())
      weights.push_back(source::layer(weight[member].t(), bias[member][0]));
  }
  auto widths = shape.hidden;
  widths.insert(widths.end(), shape.correction_hidden.begin(), shape.correction_hidden.end());
  auto text = source::array("base_weights", at::cat(weights)) +
              source::array("hidden", at::tensor(shape.hidden)) +
              source::array("groups", at::tensor(shape.groups)) +
              source::constant("scale_bound", shape.scale_bound);
  for (const auto* name : {"stratum_means", "gate_slots", "is_gate", "range"})
    text += source::array(name, energy.named_buffers()[name]);
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, std::int64_t>>{
           {"outputs", shape.outputs},
           {"context_count", shape.contexts},
           {"slot_count", shape.slots()},
           {"members", shape.members},
           {"components", shape.components},
           {"strata", shape.strata},
           {"head", shape.head()},
           {"has_linear_part", shape.has_linear_part ? 1 : 0},
           {"has_correction", energy.has_correction() ? 1 : 0},
           {"widest", std::ranges::max(widths) + source::kPanel}})
    text += source::count(name, value);
  if (energy.has_correction()) text += correction_code(energy);
  return text + "\n" + std::string(kCode) + "\n";
}

}  // namespace ergon
