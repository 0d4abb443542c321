#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "image/model.hpp"

namespace ergon {
namespace {

constexpr const char* kMethods = R"(
def _images(self, x: Tensor) -> Tensor:
    channels = self.m_pool.size(1)
    assert x.dim() == 4 and (channels == 1 or x.size(1) == channels), "x must be [N, {}, H, W], but it is {}".format(channels, x.size())
    assert x.is_floating_point(), "x must be float32 or float64"
    return x.to(self.m_pool.dtype)

def energy(self, x: Tensor) -> Tensor:
    planes = self._images(x).unflatten(1, [-1, self.m_pool.size(1)])
    return (self.scale * self._latent_energy(planes.flatten(0, 1)).view(planes.size()[:2]).sum(1)).to(x.dtype)

def forward(self, x: Tensor) -> Tensor:
    return self.energy(x)

def log_prob(self, x: Tensor) -> Tensor:
    assert x.dim() < 0, "an image prior is not normalised, so it has no log_prob. Use energy or p_value."
    return x

def p_value(self, x: Tensor) -> Tensor:
    assert self.m_held_out_energies.numel() > 0, "a fixed prior has no held-out images, so it has no p_value"
    return self._p_value(self.energy(self._images(x)) / (x.size(1) * x.size(2) * x.size(3))).to(x.dtype)

def score(self, x: Tensor) -> Tensor:
    point = self._images(x).detach().clone()
    assert not torch.is_inference(point), "score and sample need autograd, which inference mode turns off. Use torch.no_grad(), or in C++ nest c10::InferenceMode guard(false)."
    was_enabled = torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    point.requires_grad_(True)
    gradient = torch.autograd.grad([self.energy(point).sum()], [point])[0]
    torch.set_grad_enabled(was_enabled)
    assert gradient is not None
    return (-gradient).to(x.dtype)

def sample(self, n: int) -> Tensor:
    assert n >= 0, "n must not be negative"
    blocks: List[Tensor] = []
    for starts in torch.randint(self.m_pool.size(0), [n], device=self.m_pool.device).long().split(32):
        x = self.m_pool.index_select(0, starts)
        momentum = torch.randn_like(x)
        for _ in range(self.steps):
            momentum = momentum + self.step_size * self.score(x)
            refreshed = 0.96 * momentum + 0.28 * torch.randn_like(x)
            x = x + self.step_size * (momentum + refreshed) / 2
            momentum = refreshed
        blocks.append(x)
    return torch.cat(blocks)
)";

}  // namespace

std::string ImageModel::script() const {
  const AutogradScope normal_tensors;
  torch::nn::Module parts;
  parts.register_module("potential", potential);
  parts.register_buffer("pool", pool);
  parts.register_buffer("held_out_energies", held_out_energies);
  auto module = mirror_module(parts, "ImagePrior");
  add_latent_energy(module, *potential, pool.slice(0, 0, 2).clone());
  trace_method(module, "_p_value", {at::zeros({3})},
               [&](const auto& in) { return share_as_high(held_out_energies, in[0]); });
  module.register_attribute("scale", c10::FloatType::get(), scale);
  // The library's sampler shortens each step at random, and rejects a path that blows up.
  module.register_attribute("step_size", c10::FloatType::get(), 0.7 * step_size);
  module.register_attribute("steps", c10::IntType::get(), kTransitions * kPathSteps);
  module.define(kMethods);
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

}  // namespace ergon
