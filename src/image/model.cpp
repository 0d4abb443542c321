#include "image/model.hpp"

#include "archive/script_potential.hpp"
#include "core/limits.hpp"
#include "core/options.hpp"
#include "sampling/tempering.hpp"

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

void require_image(const Tensor& image, std::string_view name) {
  if (image.dim() != 3 || (image.size(0) != 1 && image.size(0) != 3) || image.numel() == 0)
    throw bad_input("{} must be [C, H, W] with 1 or 3 channels, but it is {}.", name,
                    c10::str(image.sizes()));
  const double top = scalar(image.abs().max());
  if (!std::isfinite(top)) throw bad_input("{} has a value that is not finite.", name);
  if (top > kBrightestPixel)
    throw bad_input(
        "{} has values up to {:g}, but images run from 0 to 1. Divide it by 255, or by its full "
        "scale.",
        name, top);
}

ImageModel::ImageModel(std::string potential_name, std::int64_t channel_count,
                       std::shared_ptr<Potential> energy)
    : name(std::move(potential_name)), channels(channel_count), potential(std::move(energy)) {
  summary.log_z.doubt = "an image prior is not normalised";
  summary.denoising.emplace();
}

std::shared_ptr<ImageModel> ImageModel::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  const std::string name = description.at("architecture").at("potential");
  const std::int64_t channels = description.at("architecture").at("channels");
  TORCH_CHECK(channels == 1 || channels == 3);
  auto generator = seeded_generator(0);
  auto model = std::make_shared<ImageModel>(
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

void ImageModel::freeze() const {
  for (const auto& parameter : potential->parameters()) parameter.set_requires_grad(false);
}

std::unique_ptr<Target> ImageModel::target(const ImageShape& shape) const {
  if (channels != 1 && shape[0] != channels)
    throw bad_input(
        "the prior is of colour images, and this one is grey. Train one on grey images.");
  if (std::min(shape[1], shape[2]) < kSmallestSide)
    throw bad_input("an image of {} by {} pixels is too small: the least is {} a side.", shape[2],
                    shape[1], kSmallestSide);
  return make_image_target(*potential, {channels, shape[1], shape[2]}, scale);
}

Tensor ImageModel::energy_a_value(const Tensor& images) const {
  const auto rows = images.flatten(1);
  return target(shape_of(images))->energy(rows) / rows.size(1);
}

double ImageModel::map_weight(double noise) const {
  const auto above = std::ranges::lower_bound(map_weights, noise, {}, &MapWeight::noise);
  if (above == map_weights.begin()) return above->weight;
  const auto& below = *std::prev(above);
  if (above == map_weights.end()) return below.weight;
  return below.weight *
         std::pow(above->weight / below.weight,
                  std::log(noise / below.noise) / std::log(above->noise / below.noise));
}

std::unique_ptr<Sampler> ImageModel::make_sampler_for_draws() const {
  return make_sampler("underdamped", {.steps = kPathSteps, .step_size = step_size});
}

bool ImageModel::move_to(at::Device device) {
  potential->to(device);
  return name != kScriptPotential;
}

nlohmann::json ImageModel::own_description() const {
  return {{"kind", "image"},
          {"architecture", {{"potential", name}, {"channels", channels}}},
          {"scale", scale},
          {"coverage", coverage},
          {"map_weights", map_weights},
          {"drawing", {{"step_size", step_size}}}};
}

NamedTensors ImageModel::tensors() const {
  NamedTensors all{{"held_out_energies", held_out_energies}, {"pool", pool}};
  for (const auto& [key, tensor] : tensors_of(*potential)) all["potential." + key] = tensor;
  return all;
}

}  // namespace ergon
