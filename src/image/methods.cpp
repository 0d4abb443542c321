// What an image prior exports.

#include "archive/exports.hpp"
#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "core/limits.hpp"
#include "ergon/export.hpp"
#include "export/c/header.hpp"
#include "export/torchscript.hpp"
#include "image/model.hpp"
#include "scoring/p_values.hpp"

namespace ergon {
namespace {

constexpr double kPersistence = 0.96;  // Of the momentum, at each step.
/// The library's sampler shortens each step at random, and rejects a path that blows up.
constexpr double kStepShare = 0.7;

// The graph has one size, and TorchScript takes any. So the potential stays whole there, and these
// hand it each plane that it was trained on.
constexpr const char* kAnySize = R"(
def _planes(self, x: Tensor) -> Tensor:
    assert x.dim() == 4 and (self.channels == 1 or x.size(1) == self.channels), "x must be [N, {}, H, W], but it is {}".format(self.channels, x.size())
    assert x.is_floating_point(), "x must be float32 or float64"
    return x.type_as(self.latent).reshape([-1, self.channels, x.size(2), x.size(3)])

def energy(self, x: Tensor) -> Tensor:
    return self._energy(self._latent_energy(self._planes(x)).view([-1, x.size(1) // self.channels]).sum(1)).type_as(x)

def forward(self, x: Tensor) -> Tensor:
    return self.energy(x)

def score(self, x: Tensor) -> Tensor:
    return self._score(self._with_gradient(self._planes(x))[1].flatten()).view_as(x).type_as(x)

def p_value(self, x: Tensor) -> Tensor:
    assert self.has_references, "a fixed prior has no held-out images, so it has no p_value"
    return self._p_value(self.energy(x.type_as(self.latent)) / (x.size(1) * x.size(2) * x.size(3))).type_as(x)
)";

/// Underdamped Langevin steps from a state of the pool.
Tensor drawn(const ImageModel& model, const Tensor& uniforms, std::int64_t steps) {
  const auto& pool = model.pool;
  const auto each = uniforms.slice(1, 1).view({steps + 1, -1});
  const auto noise = [&](const Tensor& i) {
    return traced::normals_from(each.index_select(0, i.view({1})), pool[0].numel())
        .view_as(pool.slice(0, 0, 1));
  };
  const auto energy = [&](const Tensor& x) {
    return model.scale * traced::potential_energy({}, x, /*is_users=*/true);
  };
  const double h = kStepShare * model.step_size;
  const auto start = pool.index_select(0, (uniforms.select(1, 0) * pool.size(0)).to(at::kLong));
  const auto step = [&](const Tensor& state, const Tensor& i) {
    const auto x = state.slice(0, 0, 1);
    const auto momentum = state.slice(0, 1) - h * traced::with_gradient(energy, x).second;
    const auto refreshed =
        kPersistence * momentum + std::sqrt(1 - kPersistence * kPersistence) * noise(i + 1);
    return at::cat({x + h * (momentum + refreshed) / 2, refreshed});
  };
  return traced::repeat(steps, at::cat({start, noise(at::zeros({}, at::kLong))}), step)
      .slice(0, 0, 1);
}

void trace_for_any_size(const ImageModel& model, traced::Tracer& tracer) {
  const traced::Input value{.name = "values", .example = at::zeros({1}, at::kDouble)};
  tracer.add({.name = "_energy"}, value, [&](const Tensor& sums) { return model.scale * sums; });
  tracer.add({.name = "_score"}, value,
             [&](const Tensor& slopes) { return -model.scale * slopes; });
  tracer.add({.name = "_p_value"}, value, [&](const Tensor& energies) {
    return share_as_high(model.held_out_energies.to(at::kDouble), energies);
  });
  tracer.add(
      {.name = "log_prob",
       .refusal =
           "an image prior is not normalised, so it has no log_prob. Use energy or p_value."},
      value, {});
  constexpr auto kSteps = ImageModel::kTransitions * ImageModel::kPathSteps;
  tracer.add({.name = "sample", .is_float32 = true},
             traced::uniforms(1 + (kSteps + 1) * traced::uniforms_for(model.pool[0].numel())),
             [&](const Tensor& uniforms) { return drawn(model, uniforms, kSteps); });
}

}  // namespace

void ImageModel::trace(traced::Tracer& tracer) const {
  if (tracer.route() == traced::Route::torchscript) {
    trace_for_any_size(*this, tracer);
    return;
  }
  auto size = tracer.image_size.empty() ? pool.sizes().slice(2).vec() : tracer.image_size;
  if (size.size() == 1) size.push_back(size[0]);
  if (size.size() != 2 || std::ranges::min(size) < kSmallestSide ||
      std::ranges::max(size) > kLargestExportedSide)
    throw bad_input(
        "`size` must be a height and a width, each from {} to {}. For a larger image, take it in "
        "tiles.",
        kSmallestSide, kLargestExportedSide);
  auto& program = tracer.program;
  program.note = "An image is channels by height by width doubles, from 0 to 1, row after row.";
  program.sizes = {{"channels", channels}, {"height", size[0]}, {"width", size[1]}};
  program.borrows_work = true;
  auto generator = seeded_generator(0);
  const traced::Input image{.name = "image",
                            .example = at::rand({2, channels, size[0], size[1]}, generator)};
  const auto energy = [&](const Tensor& x) {
    try {
      return scale * potential->forward(x);
    } catch (const Error& error) {
      throw bad_input("{} does not take this `size`: {}", source, error.what());
    }
  };
  tracer.add({.name = "energy", .comment = "-log p, up to a constant."}, image, energy);
  tracer.add({.name = "score",
              .comment = "Writes the log-density's slope in each value.",
              .result = "gradient"},
             image, [&](const Tensor& x) { return -traced::with_gradient(energy, x).second; });
}

std::string ImageModel::script() const {
  const AutogradScope normal_tensors;
  torch::nn::Module parts;
  parts.register_module("potential", potential);
  auto module = mirror_module(parts, "ImagePrior");
  add_latent_energy(module, *potential, pool.slice(0, 0, 2).clone());
  module.register_attribute("channels", c10::IntType::get(), channels);
  module.register_attribute("has_references", c10::BoolType::get(), held_out_energies.numel() > 0);
  traced::define_methods(module, program_of(*this, traced::Route::torchscript));
  module.define(kAnySize);
  const auto taller = pool.slice(0, 0, 1).repeat({3, 1, 2, 1});
  Tensor expected;
  try {
    expected = scale * potential->forward(taller);
  } catch (const std::exception&) {
    return save_script(module);  // A potential may be for one size alone.
  }
  check_trace(module, taller, expected, 1e-3);
  return save_script(module);
}

std::string to_c_header(const ImagePrior& prior, std::int64_t height, std::int64_t width,
                        std::string_view name_space) {
  return header_of(program_of(prior.stored(), traced::Route::c, {height, width}), name_space,
                   traced::Language::c);
}

}  // namespace ergon
