// What an energy with noise levels exports.

#include "archive/script.hpp"
#include "export/tracer.hpp"
#include "image/noise_model.hpp"
#include "scoring/p_values.hpp"
#include "scoring/tail.hpp"

namespace ergon {
namespace {

constexpr const char* kMethods = R"(
def _sized(self, x: Tensor) -> Tensor:
    assert x.dim() == 4 and x.size(1) == {0} and x.size(2) == {1} and x.size(3) == {2}, "the images must be [N, {0}, {1}, {2}]"
    return x

def _context(self, planes: Tensor) -> Tensor:
    plane = torch.zeros_like(planes[:, :1])
    return torch.cat([{3}, plane + {4:e}, plane], 1)

def p_value(self, x: Tensor) -> Tensor:
    return self._p_value(self._sized(x).type_as(self.latent)).type_as(x)

def anomaly(self, x: Tensor) -> Tensor:
    return self._anomaly(self._sized(x).type_as(self.latent)).type_as(x)
)";

}  // namespace

void NoiseModel::trace(traced::Tracer& tracer) const {
  const auto of_packed = [&](const Tensor& packed) { return potential->forward(packed); };
  const Gradient gradient = [&](const NoisyImages& images) {
    const auto of_images = [&](const Tensor& x) {
      const NoisyImages point{.x = x, .noise = images.noise, .labels = images.labels};
      return traced::potential_energy(of_packed, point.packed(), /*is_users=*/true);
    };
    return traced::with_gradient(of_images, images.x).second;
  };
  const auto tail = fit_tail(held_out_distances);
  const auto anomaly = [&](const Tensor& x) {
    return surprises(tail, distances(errors(gradient, x)));
  };
  if (tracer.route() != traced::Route::torchscript) {
    const auto example = trace_at_one_size(
        tracer, [&](const Tensor& x) { return of_packed(at_noise(x, least_noise).packed()); });
    tracer.add(
        {.name = "anomaly", .comment = "-log10 of the share of normal images that are as strange."},
        {.name = "image", .example = example}, anomaly);
    return;
  }

  trace_for_any_size(tracer, 1);
  const traced::Input image{.name = "image", .example = at::zeros(shape).unsqueeze(0)};
  tracer.add({.name = "_anomaly"}, image, anomaly);
  tracer.add({.name = "_p_value"}, image, [&](const Tensor& x) {
    return share_as_high(held_out_distances, distances(errors(gradient, x)));
  });
  const auto size = image.example.numel();
  const auto rows = ladder.size() + 1;
  tracer.add({.name = "sample", .is_float32 = true},
             traced::uniforms(1 + rows * traced::uniforms_for(size)), [&](const Tensor& uniforms) {
               const auto each = uniforms.slice(1, 1).view({rows, -1});
               return anneal(gradient, label_at(uniforms.select(1, 0)), [&](const Tensor& i) {
                 return traced::normals_from(each.index_select(0, i.view({1})), size);
               });
             });
}

std::string NoiseModel::script() const {
  const AutogradScope normal_tensors;
  const auto example = at::full({3, shape[0], shape[1], shape[2]}, 0.5);
  auto module = script_with(
      at_noise(example.slice(0, 1), least_noise).packed(),
      fmt::format(kMethods, shape[0], shape[1], shape[2],
                  energy->gaussian().is_local() ? "planes" : "self._sized(planes)", least_noise));
  check_trace(module, example, target(shape)->energy(example.flatten(1)), 1e-3);
  return save_script(module);
}

}  // namespace ergon
