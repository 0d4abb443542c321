#include "archive/script_potential.hpp"

#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/serialization/import.h>

#include "archive/script.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/user_code.hpp"
#include "density/corrected.hpp"

namespace ergon {
namespace {

/// Shares its tensors with the module, so training one trains the other.
struct UserPotential final : Potential {
  explicit UserPotential(const torch::jit::Module& script) : module(script) {
    for (const auto& parameter : script.parameters())
      register_parameter(fmt::format("parameter{}", parameters().size()), parameter,
                         parameter.requires_grad());
    for (const auto& buffer : script.buffers()) {
      if (buffer.is_floating_point())
        register_buffer(fmt::format("buffer{}", buffers().size()), buffer);
    }
  }

  Tensor forward(const Tensor& x) override {
    auto energy = call_module(module, x, "the potential");
    return energy.dim() == 2 ? energy.squeeze(1) : energy;
  }

  torch::jit::Module module;
};

struct OwnCorrection final : CorrectedBase {
  OwnCorrection(std::shared_ptr<Potential> potential, std::shared_ptr<Density> base)
      : CorrectedBase(std::move(base)), own(register_module("own", std::move(potential))) {}

  std::shared_ptr<Potential> own;

 protected:
  Tensor correction(const Tensor& x) override { return own->forward(x); }
};

/// The potential inside a saved model.
struct StoredPotential final : Potential {
  explicit StoredPotential(torch::jit::Module script) : model(std::move(script)) {}

  Tensor forward(const Tensor& x) override {
    // The graph optimiser would change low bits from one call to the next.
    const torch::jit::GraphOptimizerEnabledGuard as_traced(false);
    const auto energy = [&](const Tensor& rows) {
      return model.run_method("_latent_energy", rows);
    };
    return call_users("the model's potential", energy, x).toTensor();
  }

  torch::jit::Module model;
};

}  // namespace

torch::jit::Module load_module(const std::filesystem::path& path, std::string_view role) {
  std::istringstream stream(read_file(path, kLargestModelBytes));
  try {
    auto module = torch::jit::load(stream, at::kCPU);
    module.get_method("forward");
    module.eval();
    return module;
  } catch (const std::exception&) {
    throw bad_input(
        "{} cannot be {}: it is not a TorchScript module with a forward. Save one with "
        "torch.jit.script(module).save(path).",
        path.string(), role);
  }
}

Tensor call_module(torch::jit::Module module, const Tensor& x, std::string_view role) {
  const torch::jit::GraphOptimizerEnabledGuard as_written(false);
  const auto result =
      call_users(role, [&](const Tensor& input) { return module.forward({input}); }, x);
  if (!result.isTensor())
    throw bad_input("{} must give one tensor, but it gives a {}.", role, result.tagKind());
  return result.toTensor();
}

void add_latent_energy(torch::jit::Module& exported, Potential& potential, const Tensor& example) {
  const auto* corrected = dynamic_cast<const OwnCorrection*>(&potential);
  const auto* own =
      dynamic_cast<const UserPotential*>(corrected != nullptr ? corrected->own.get() : &potential);
  if (own == nullptr) {
    trace_method(exported, "_latent_energy", {example},
                 [&](const auto& in) { return potential.forward(in[0]); });
    return;
  }
  exported.register_module("own", own->module);
  std::string energy = "self.own.forward(x).flatten()";
  if (corrected != nullptr) {
    trace_method(exported, "_over_base", {example, example.sum(1)}, [&](const auto& in) {
      return corrected->base().forward(in[0]) + CorrectedBase::bounded(in[1]);
    });
    energy = fmt::format("self._over_base(x, {})", energy);
  }
  exported.define(
      fmt::format("def _latent_energy(self, x: Tensor) -> Tensor:\n    return {}\n", energy));
}

std::shared_ptr<Potential> over_base(std::shared_ptr<Potential> own,
                                     std::shared_ptr<Density> base) {
  return std::make_shared<OwnCorrection>(std::move(own), std::move(base));
}

std::shared_ptr<Potential> load_potential(const std::filesystem::path& path) {
  const AutogradScope normal_tensors;
  return std::make_shared<UserPotential>(load_module(path, "the potential"));
}

std::shared_ptr<Potential> load_script_potential(const std::string& bytes) {
  std::istringstream stream(bytes);
  return std::make_shared<StoredPotential>(torch::jit::load(stream));
}

}  // namespace ergon
