

#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "table/model.hpp"

namespace ergon {
namespace {

// The methods whose names start with an underscore and are not defined here are traced. Autograd
// cannot be traced, so the score and the sampler call it from script. Checks come before grad mode
// is switched on, since an exception would leave it on.
constexpr const char* kMethods = R"(
def _energy(self, x: Tensor) -> Tensor:
    return self._over_points(self._latent_energy(self._encode(x)) + self._energy_offset(x))

def _evaluate(self, x: Tensor, latent: bool) -> Tuple[Tensor, Tensor]:
    point = x.detach().clone()
    assert not torch.is_inference(point), "score and sample need autograd, which inference mode turns off. Use torch.no_grad(), or in C++ nest c10::InferenceMode guard(false)."
    was_enabled = torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    point.requires_grad_(True)
    energy = self._latent_energy(point) if latent else self._energy(point)
    gradient = torch.autograd.grad([energy.sum()], [point])[0]
    torch.set_grad_enabled(was_enabled)
    assert gradient is not None
    return energy.detach(), gradient

def score(self, x: Tensor) -> Tensor:
    gradients = [self._evaluate(block, False)[1] for block in self._rows(x).split(self.block)]
    return (-torch.cat(gradients)).masked_fill(self.is_category.to(x.device), float("nan")).to(x.dtype)

def _jump(self, z: Tensor) -> Tensor:
    log_weight = self._proposal_energy(z) - self._latent_energy(z)
    for _ in range(self.jumps):
        other = self._place(torch.rand_like(log_weight), torch.randn_like(z))
        other_log_weight = self._proposal_energy(other) - self._latent_energy(other)
        log_ratio = other_log_weight - log_weight
        moves = torch.isfinite(log_ratio) & (torch.rand_like(log_ratio).log() < log_ratio)
        z = torch.where(moves.unsqueeze(1), other, z)
        log_weight = torch.where(moves, other_log_weight, log_weight)
    return z

def _langevin(self, z: Tensor) -> Tensor:
    if self.steps == 0:
        return z
    h = self.step_size
    free = torch.arange(z.size(1), device=z.device) < self.coordinates
    energy, gradient = self._evaluate(z, True)
    gradient = gradient * free
    for _ in range(self.steps):
        noise = torch.randn_like(z) * free
        other = z - h * gradient + (2.0 * h) ** 0.5 * noise
        other_energy, other_gradient = self._evaluate(other, True)
        other_gradient = other_gradient * free
        back = noise - (h / 2.0) ** 0.5 * (gradient + other_gradient)
        log_ratio = energy - other_energy + 0.5 * (noise * noise - back * back).sum(1)
        moves = torch.isfinite(log_ratio) & (torch.rand_like(log_ratio).log() < log_ratio)
        z = torch.where(moves.unsqueeze(1), other, z)
        energy = torch.where(moves, other_energy, energy)
        gradient = torch.where(moves.unsqueeze(1), other_gradient, gradient)
    return z

def sample(self, n: int) -> Tensor:
    assert n >= 0, "n must not be negative"
    starts = torch.randint(self.m_pool.size(0), [n], device=self.m_pool.device).long()
    blocks: List[Tensor] = []
    for block in starts.split(1024):
        z = self.m_pool.index_select(0, block)
        for _ in range(self.transitions):
            z = self._langevin(self._jump(z))
        blocks.append(self._decode(z, torch.rand_like(z[:, :1].repeat(1, self.codecs))))
    return torch.cat(blocks)
)";

void trace_parts(torch::jit::Module& script, const TableModel& model) {
  const auto z = model.pool.slice(0, 0, 3).clone();
  const auto x = model.schema->decode(z);
  const auto uniforms = at::full({z.size(0)}, 0.5, z.options());
  trace_method(script, "_encode", {x}, [&](const auto& in) {
    return model.schema->y_to_z(model.schema->at_points(in[0]).y);
  });
  trace_method(script, "_energy_offset", {x},
               [&](const auto& in) { return model.schema->at_points(in[0]).offsets; });
  trace_method(script, "_over_points", {model.schema->at_points(x).offsets},
               [&](const auto& in) { return model.schema->over_points(in[0]); });
  add_latent_energy(script, *model.potential, z);
  trace_method(script, "_proposal_energy", {z},
               [&](const auto& in) { return model.proposal->forward(in[0]); });
  trace_method(script, "_place", {uniforms, z},
               [&](const auto& in) { return model.proposal->place(in[0], in[1]); });
  trace_method(script, "_decode",
               {z, at::zeros({z.size(0), std::ssize(model.schema->codecs())}, z.options())},
               [&](const auto& in) { return model.schema->decode(in[0], in[1]); });
}

}  // namespace

std::string TableModel::script() const {
  const AutogradScope normal_tensors;
  auto module = mirror_module(*this, "Model");
  trace_parts(module, *this);
  module.register_attribute("transitions", c10::IntType::get(), drawing.transitions);
  module.register_attribute("jumps", c10::IntType::get(), drawing.jumps);
  module.register_attribute("steps", c10::IntType::get(), drawing.steps);
  module.register_attribute("step_size", c10::FloatType::get(), drawing.step_size);
  module.register_attribute("coordinates", c10::IntType::get(), schema->layout().continuous);
  module.register_attribute("codecs", c10::IntType::get(), std::ssize(schema->codecs()));
  module.register_attribute("dates", c10::ListType::ofStrings(), dates);
  module.register_attribute(
      "is_category", c10::TensorType::get(),
      at::ones({std::ssize(columns)}, at::kBool).index_fill_(0, continuous_columns(levels), false));
  define_methods(module, *this, kMethods, /*block=*/1024 / schema->points().size(0));
  const auto x = schema->decode(pool.slice(0, 3, 20));
  check_trace(module, x, energy(x), 1e-6);
  return save_script(module);
}

}  // namespace ergon
