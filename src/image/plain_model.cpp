#include "image/plain_model.hpp"

#include "archive/script_potential.hpp"
#include "core/device.hpp"
#include "core/options.hpp"
#include "sampling/tempering.hpp"
#include "scoring/p_values.hpp"
#include "scoring/tail.hpp"

namespace ergon {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MapWeight, noise, weight)

std::unique_ptr<Sampler> make_image_sampler(std::string_view name,
                                            const SamplerSettings& settings) {
  if (name != kTempered) return make_sampler(name, settings);
  // Swaps carry a state down the whole ladder, so the rungs are exact.
  auto rungs = settings;
  rungs.steps = 1 + settings.steps / 4;
  return with_tempering(make_sampler(defaults::kImageSampler, settings), "hmc", rungs);
}

std::shared_ptr<PlainModel> PlainModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  const std::string name = description.at("architecture").at("potential");
  const std::int64_t channels = description.at("architecture").at("channels");
  TORCH_CHECK(channels == 1 || channels == 3);
  auto generator = seeded_generator(0);
  auto model = std::make_shared<PlainModel>(
      name, channels,
      name == kScriptPotential ? load_script_potential(stored.bytes)
                               : find_image_potential(name).make(channels, generator));
  model->freeze();
  for (const auto& [key, tensor] : tensors_of(*model->potential)) {
    const auto& values = stored.tensor("potential." + key);
    TORCH_CHECK(values.sizes() == tensor.sizes());
    tensor.copy_(values);
  }

  model->scale = description.at("scale");
  model->coverage = description.value("coverage", 0.0);
  model->map_weights = description.at("map_weights");
  model->step_size = description.at("drawing").at("step_size");
  model->held_out_energies = stored.tensor("held_out_energies").flatten();
  model->pool = stored.tensor("pool").to(at::kFloat);
  TORCH_CHECK(!model->map_weights.empty() && model->pool.dim() == 4 && model->pool.numel() > 0 &&
              model->pool.size(1) == channels);
  return model;
}

std::unique_ptr<Target> PlainModel::target(const ImageShape& shape) const {
  require_shape(shape);
  return make_image_target(*potential, {channels, shape[1], shape[2]}, scale);
}

Tensor PlainModel::energy_a_value(const Tensor& images) const {
  const auto rows = images.flatten(1);
  return target(shape_of(images))->energy(rows) / rows.size(1);
}

double PlainModel::map_weight(double noise) const {
  const auto above = std::ranges::lower_bound(map_weights, noise, {}, &MapWeight::noise);
  if (above == map_weights.begin()) return above->weight;
  const auto& below = *std::prev(above);
  if (above == map_weights.end()) return below.weight;
  return below.weight *
         std::pow(above->weight / below.weight,
                  std::log(noise / below.noise) / std::log(above->noise / below.noise));
}

std::unique_ptr<Sampler> PlainModel::make_sampler_for_draws() const {
  return make_sampler("underdamped", {.steps = kPathSteps, .step_size = step_size});
}

Tensor PlainModel::sample(std::int64_t count, std::int64_t /*label*/, std::uint64_t seed) const {
  constexpr std::int64_t kBlock = 64;
  auto generator = seeded_generator(seed);
  const auto prior = target(shape_of(pool));
  const auto sampler = make_sampler_for_draws();
  // Every state of the pool is used before any is used again.
  const auto starts = at::randperm(pool.size(0), generator, at::kLong)
                          .index_select(0, at::arange(count) % pool.size(0));
  auto draws = pool.index_select(0, starts);
  const auto device = device_of(*potential);
  if (!device.is_cpu()) generator = generator_on(device, seed);
  for (std::int64_t first = 0; first < count; first += kBlock) {
    const auto block = draws.slice(0, first, first + kBlock).flatten(1);
    ChainState state{.position = block.to(device)};
    for (std::int64_t i = 0; i < kTransitions; ++i) sampler->step(*prior, state, generator);
    block.copy_(state.position);
  }
  return draws;
}

Tensor PlainModel::anomaly_of(const Tensor& energies) const {
  const auto usual = held_out_energies.to(at::kDouble);
  const auto own = energies.to(at::kDouble);
  // Either tail has half of the strange images.
  return (surprises(fit_tail(usual), own).maximum(surprises(fit_tail(-usual), -own)) -
          std::log10(2.0))
      .relu();
}

std::optional<Strangeness> PlainModel::strangeness(const Tensor& images) const {
  if (held_out_energies.numel() == 0) return std::nullopt;
  const auto energies = energy_a_value(images);
  return Strangeness{.p_values = share_as_high(held_out_energies, energies),
                     .anomalies = anomaly_of(energies)};
}

nlohmann::json PlainModel::own_description() const {
  return {{"kind", "image"},
          {"architecture", {{"potential", name}, {"channels", channels}}},
          {"scale", scale},
          {"coverage", coverage},
          {"map_weights", map_weights},
          {"drawing", {{"step_size", step_size}}}};
}

NamedTensors PlainModel::tensors() const {
  NamedTensors all{{"held_out_energies", held_out_energies}, {"pool", pool}};
  for (const auto& [key, tensor] : tensors_of(*potential)) all["potential." + key] = tensor;
  return all;
}

}  // namespace ergon
