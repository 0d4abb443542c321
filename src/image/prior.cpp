#include "core/text/names.hpp"
#include "ergon/image.hpp"
#include "image/plain_model.hpp"

namespace ergon {
namespace {

Tensor checked(const Tensor& x, std::string_view operation) {
  if (x.dim() != 4 || x.numel() == 0 || !x.is_floating_point())
    throw bad_input("{}: x must be [N, C, H, W] floats, but it is {} of type {}.", operation,
                    c10::str(x.sizes()), c10::str(x.dtype()));
  for (const auto& image : x.unbind()) require_image(image, "an image");
  return x.detach().to(at::kCPU, at::kFloat).contiguous();
}

Tensor judged(const ImageModel& model, const Tensor& x, Tensor Strangeness::* part,
              std::string_view operation) {
  const auto found = model.strangeness(checked(x, operation));
  if (!found)
    throw bad_input("{}: a fixed prior has no held-out images. Train it on some first.", operation);
  if (!(*found.*part).defined())
    throw bad_input(
        "{}: {} has no noise levels, which a map needs. Train `potential = multiscale`.", operation,
        model.source);
  return (*found.*part).to(x.options());
}

}  // namespace

ImagePrior ImagePrior::fixed(std::string_view name) {
  const auto kind = find_image_potential(name);
  if (!kind.is_fixed) throw bad_input("{} has to be trained on images first.", name);
  const AutogradScope normal_tensors;
  auto generator = seeded_generator(0);
  auto model = std::make_shared<PlainModel>(std::string(name), 1, kind.make(1, generator));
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
  return judged(*stored_, x, &Strangeness::p_values, "p_value");
}

Tensor ImagePrior::anomaly(const Tensor& x) const {
  return judged(*stored_, x, &Strangeness::anomalies, "anomaly");
}

Tensor ImagePrior::anomaly_map(const Tensor& x) const {
  return judged(*stored_, x, &Strangeness::maps, "anomaly_map");
}

Tensor ImagePrior::sample(std::int64_t count, std::uint64_t seed,
                          const std::optional<std::string>& label) const {
  if (count < 0) throw bad_input("sample: the count must not be negative.");
  const auto place = std::ranges::find(labels(), label);
  if (label && labels().empty())
    throw bad_input("{} was trained without `labels`, so it knows no class.", stored_->source);
  if (label && place == labels().end())
    throw bad_input("there is no label {}. The model knows {}.", in_quotes(*label),
                    list_names(labels()));
  const AutogradScope normal_tensors;
  return stored_->sample(count, label ? place - labels().begin() + 1 : 0, seed);
}

const std::vector<std::string>& ImagePrior::labels() const { return stored_->labels; }
std::int64_t ImagePrior::channels() const { return stored_->channels; }
const Summary& ImagePrior::summary() const { return stored_->summary; }
std::string ImagePrior::describe() const { return stored_->describe().dump(); }

}  // namespace ergon
