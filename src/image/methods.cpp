// What every image prior exports.

#include "archive/exports.hpp"
#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "core/limits.hpp"
#include "ergon/export.hpp"
#include "export/c/header.hpp"
#include "export/torchscript.hpp"
#include "image/model.hpp"

namespace ergon {
namespace {

// The graph has one size, and TorchScript takes any. So the potential stays whole there, and these
// hand it each plane that it was trained on.
constexpr const char* kAnySize = R"(
def _planes(self, x: Tensor) -> Tensor:
    assert x.dim() == 4 and (self.channels == 1 or x.size(1) == self.channels), "x must be [N, {}, H, W], but it is {}".format(self.channels, x.size())
    assert x.is_floating_point(), "x must be float32 or float64"
    return x.type_as(self.latent).reshape([-1, self.channels, x.size(2), x.size(3)])

def energy(self, x: Tensor) -> Tensor:
    return self._energy(self._latent_energy(self._context(self._planes(x))).view([-1, x.size(1) // self.channels]).sum(1)).type_as(x)

def forward(self, x: Tensor) -> Tensor:
    return self.energy(x)

def score(self, x: Tensor) -> Tensor:
    return self._score(self._with_gradient(self._context(self._planes(x)))[1][:, :self.channels].flatten()).view_as(x).type_as(x)
)";

}  // namespace

void ImageModel::trace_for_any_size(traced::Tracer& tracer, double scale) {
  const traced::Input value{.name = "values", .example = at::zeros({1}, at::kDouble)};
  tracer.add({.name = "_energy"}, value, [&](const Tensor& sums) { return scale * sums; });
  tracer.add({.name = "_score"}, value, [&](const Tensor& slopes) { return -scale * slopes; });
  tracer.add(
      {.name = "log_prob",
       .refusal =
           "an image prior is not normalised, so it has no log_prob. Use energy or p_value."},
      value, {});
}

Tensor ImageModel::trace_at_one_size(traced::Tracer& tracer, const traced::Function& energy) const {
  auto size = tracer.image_size.empty() ? std::vector{drawn_shape()[1], drawn_shape()[2]}
                                        : tracer.image_size;
  if (size.size() == 1) size.push_back(size[0]);
  if (size.size() != 2 || std::ranges::min(size) < kSmallestSide ||
      std::ranges::max(size) > kLargestExportedSide)
    throw bad_input(
        "`size` must be a height and a width, each from {} to {}. For a larger image, take it in "
        "tiles.",
        kSmallestSide, kLargestExportedSide);
  require_shape({channels, size[0], size[1]});
  auto& program = tracer.program;
  program.note = "An image is channels by height by width doubles, from 0 to 1, row after row.";
  program.sizes = {{"channels", channels}, {"height", size[0]}, {"width", size[1]}};
  program.borrows_work = true;
  auto generator = seeded_generator(0);
  const traced::Input image{.name = "image",
                            .example = at::rand({2, channels, size[0], size[1]}, generator)};
  const auto checked = [&](const Tensor& x) {
    try {
      return energy(x);
    } catch (const Error& error) {
      throw bad_input("{} does not take this `size`: {}", source, error.what());
    }
  };
  tracer.add({.name = "energy", .comment = "-log p, up to a constant."}, image, checked);
  tracer.add({.name = "score",
              .comment = "Writes the log-density's slope in each value.",
              .result = "gradient"},
             image, [&](const Tensor& x) { return -traced::with_gradient(checked, x).second; });
  return image.example;
}

torch::jit::Module ImageModel::script_with(const Tensor& example, const std::string& rest) const {
  torch::nn::Module parts;
  parts.register_module("potential", potential);
  auto module = mirror_module(parts, "ImagePrior");
  add_latent_energy(module, *potential, example);
  module.register_attribute("channels", c10::IntType::get(), channels);
  traced::define_methods(module, program_of(*this, traced::Route::torchscript));
  module.define(kAnySize + rest);
  return module;
}

std::string to_c_header(const ImagePrior& prior, std::int64_t height, std::int64_t width,
                        std::string_view name_space) {
  return header_of(program_of(prior.stored(), traced::Route::c, {height, width}), name_space,
                   traced::Language::c);
}

}  // namespace ergon
