#include "core/device.hpp"
#include "ergon/image.hpp"
#include "image/model.hpp"
#include "scoring/p_values.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kDrawBlock = 64;

Tensor checked(const Tensor& x, std::string_view operation) {
  if (x.dim() != 4 || x.numel() == 0 || !x.is_floating_point())
    throw bad_input("{}: x must be [N, C, H, W] floats, but it is {} of type {}.", operation,
                    c10::str(x.sizes()), c10::str(x.dtype()));
  for (const auto& image : x.unbind()) require_image(image, "an image");
  return x.detach().to(at::kCPU, at::kFloat).contiguous();
}

}  // namespace

ImagePrior ImagePrior::fixed(std::string_view name) {
  const auto kind = find_image_potential(name);
  if (!kind.is_fixed) throw bad_input("{} has to be trained on images first.", name);
  const AutogradScope normal_tensors;
  auto generator = seeded_generator(0);
  auto model = std::make_shared<ImageModel>(std::string(name), 1, kind.make(1, generator));
  // What training on Berkeley's photographs gives.
  if (name == "tv") {
    model->map_weights = {{.noise = 0.01, .weight = 1.07},
                          {.noise = 0.06, .weight = 0.46},
                          {.noise = 0.2, .weight = 0.21}};
  } else {
    model->map_weights = {{.noise = 0.01, .weight = 0.88},
                          {.noise = 0.06, .weight = 0.65},
                          {.noise = 0.2, .weight = 0.47}};
  }
  model->held_out_energies = at::empty({0});
  model->pool = at::full({2, 1, kind.crop, kind.crop}, 0.5);
  return ImagePrior(model);
}

void ImagePrior::save(const std::filesystem::path& path) const { stored_->save(path); }

Tensor ImagePrior::energy(const Tensor& x) const {
  const auto images = checked(x, "energy");
  return stored_->target(shape_of(images))->energy(images.flatten(1)).to(x.options());
}

Tensor ImagePrior::score(const Tensor& x) const {
  const auto images = checked(x, "score");
  return -stored_->target(shape_of(images))
              ->evaluate(images.flatten(1))
              .gradient.view(x.sizes())
              .to(x.options());
}

Tensor ImagePrior::p_value(const Tensor& x) const {
  if (stored_->held_out_energies.numel() == 0)
    throw bad_input("p_value: a fixed prior has no held-out images. Train it on some first.");
  return share_as_high(stored_->held_out_energies, stored_->energy_a_value(checked(x, "p_value")))
      .to(x.options());
}

Tensor ImagePrior::sample(std::int64_t count, std::uint64_t seed) const {
  if (count < 0) throw bad_input("sample: the count must not be negative.");
  auto generator = seeded_generator(seed);
  const auto& pool = stored_->pool;
  const auto target = stored_->target(shape_of(pool));
  const auto sampler = stored_->make_sampler_for_draws();
  // Every state of the pool is used before any is used again.
  const auto starts = at::randperm(pool.size(0), generator, at::kLong)
                          .index_select(0, at::arange(count) % pool.size(0));
  auto draws = pool.index_select(0, starts);
  const auto device = device_of(*stored_->potential);
  if (!device.is_cpu()) generator = generator_on(device, seed);
  for (std::int64_t first = 0; first < count; first += kDrawBlock) {
    const auto block = draws.slice(0, first, first + kDrawBlock).flatten(1);
    ChainState state{.position = block.to(device)};
    for (std::int64_t i = 0; i < ImageModel::kTransitions; ++i)
      sampler->step(*target, state, generator);
    block.copy_(state.position);
  }
  return draws;
}

std::int64_t ImagePrior::channels() const { return stored_->channels; }
const Summary& ImagePrior::summary() const { return stored_->summary; }
std::string ImagePrior::describe() const { return stored_->describe().dump(); }

}  // namespace ergon
