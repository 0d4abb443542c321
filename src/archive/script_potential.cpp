#include "archive/script_potential.hpp"

#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include "archive/pure_script.hpp"
#include "archive/script.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/user_code.hpp"
#include "density/corrected.hpp"
#include "export/tracer.hpp"

namespace ergon {
namespace {

// Checks come before gradients are switched on, since an exception would leave them on.
constexpr const char* kEvaluation = R"(
def _with_gradient(self, x: Tensor) -> Tuple[Tensor, Tensor]:
    point = x.detach().clone()
    assert not torch.is_inference(point), "score and sample need autograd, which inference mode turns off. Use torch.no_grad(), or in C++ nest c10::InferenceMode guard(false)."
    was_enabled = torch.is_grad_enabled()
    torch.set_grad_enabled(True)
    point.requires_grad_(True)
    energy = self._latent_energy(point)
    gradient = torch.autograd.grad([energy.sum()], [point])[0]
    torch.set_grad_enabled(was_enabled)
    assert gradient is not None
    return energy.detach(), gradient

def _latent_evaluation(self, x: Tensor) -> Tensor:
    energy, gradient = self._with_gradient(x.type_as(self.latent))
    return torch.cat([energy.unsqueeze(1), gradient.flatten(1)], 1)
)";

/// This alone reads a tensor's values without an operator, which a trace would not see.
void require_no_lists(const torch::jit::Module& module, const std::string& method) {
  if (!traced::is_tracing()) return;
  const auto graph = module.get_method(method).graph()->copy();
  torch::jit::Inline(*graph);
  if (graph->toString(/*print_source_locations=*/false).find("prim::tolist") != std::string::npos)
    throw traced::Unsupported("a tensor's values as plain numbers, with .tolist()");
}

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
    const bool needs_context = arguments().size() > 2 && !arguments()[2].default_value();
    return needs_context ? Potential::forward(x) : energy(x, {});
  }

  Tensor energy(const Tensor& x, const Tensor& context) override {
    if (context.defined() && arguments().size() < 3)
      throw bad_input("with `target` or `time`, the potential needs a forward(x, context).");
    require_no_lists(module, "forward");
    auto energies = call_module(module, x, "the potential", context);
    return energies.dim() == 2 ? energies.squeeze(1) : energies;
  }

  /// Of `forward`, with the module itself first.
  [[nodiscard]] const std::vector<c10::Argument>& arguments() const {
    return module.get_method("forward").function().getSchema().arguments();
  }

  // The module's other tensors, such as indices, follow to the device but keep their types.
  using Potential::to;
  void to(at::Device device, bool non_blocking) override {
    Potential::to(device, non_blocking);
    move_others(device);
  }
  void to(at::Device device, at::ScalarType type, bool non_blocking) override {
    Potential::to(device, type, non_blocking);
    move_others(device);
  }

  void move_others(at::Device device) const {
    for (const auto& value : module.attributes()) {
      if (value.isTensor() && value.toTensor().defined() && value.toTensor().device() != device)
        value.toTensor().set_data(value.toTensor().to(device));
    }
  }

  torch::jit::Module module;
};

struct OwnCorrection final : CorrectedBase, Wrapper {
  OwnCorrection(std::shared_ptr<Potential> potential, std::shared_ptr<Density> base)
      : CorrectedBase(std::move(base)) {
    own = register_module("own", std::move(potential));
  }

  [[nodiscard]] Tensor after(const Tensor& z, const Tensor& energy) const override {
    return base().forward(z) + bounded(energy);
  }

  Tensor trainable_energy(const Tensor& x) override { return bounded(own->forward(x)); }
};

struct InOwnUnits final : Potential, Wrapper {
  InOwnUnits(std::shared_ptr<Potential> potential, const Tensor& origin, const Tensor& axes,
             const Tensor& log_determinant)
      : origin_(register_buffer("origin", origin)),
        axes_(register_buffer("axes", axes)),
        log_determinant_(register_buffer("log_determinant", log_determinant.clone())) {
    own = register_module("own", std::move(potential));
  }

  [[nodiscard]] Tensor before(const Tensor& z) const override {
    return at::addmm(origin_.type_as(z), z, axes_.type_as(z));
  }
  /// The schema takes this off again, which leaves the model's energy equal to the user's.
  [[nodiscard]] Tensor after(const Tensor& /*z*/, const Tensor& energy) const override {
    return energy + log_determinant_.type_as(energy);
  }
  Tensor forward(const Tensor& z) override { return after(z, own->forward(before(z))); }
  Tensor trainable_energy(const Tensor& z) override { return own->trainable_energy(before(z)); }

 private:
  Tensor origin_;
  Tensor axes_;
  Tensor log_determinant_;
};

struct WithinWalls final : Potential, Wrapper {
  explicit WithinWalls(std::shared_ptr<Potential> potential) {
    own = register_module("own", std::move(potential));
  }

  [[nodiscard]] Tensor after(const Tensor& x, const Tensor& energy) const override {
    constexpr double kRoom = 0.75;  // On either side of grey.
    constexpr double kStiffness = 200;
    return energy + kStiffness * ((x - 0.5).abs() - kRoom).relu().square().sum({1, 2, 3});
  }
  Tensor forward(const Tensor& x) override { return after(x, own->forward(x)); }
  Tensor trainable_energy(const Tensor& x) override { return own->trainable_energy(x); }
};

struct WithContext final : Potential {
  WithContext(std::shared_ptr<Potential> potential, std::int64_t own_width)
      : own(register_module("own", std::move(potential))), width(own_width) {}

  Tensor forward(const Tensor& rows) override {
    return own->energy(rows.slice(1, 0, width).contiguous(), rows.slice(1, width).contiguous());
  }

  std::shared_ptr<Potential> own;
  std::int64_t width;
};

/// The potential inside a saved model.
struct StoredPotential final : Potential {
  explicit StoredPotential(torch::jit::Module script) : model(std::move(script)) {}

  Tensor forward(const Tensor& x) override {
    require_no_lists(model, "_latent_energy");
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
  const auto bytes = read_file(path, kLargestModelBytes);
  try {
    auto module = load_pure_script(bytes);
    module.get_method("forward");
    module.eval();
    return module;
  } catch (const Error& error) {
    throw bad_input("{} cannot be {}: {}. Take that out of the module.", path.string(), role,
                    error.what());
  } catch (const std::exception&) {
    throw bad_input(
        "{} cannot be {}: it is not a TorchScript module with a forward. Save one with "
        "torch.jit.script(module).save(path).",
        path.string(), role);
  }
}

Tensor call_module(torch::jit::Module module, const Tensor& x, std::string_view role,
                   const Tensor& context) {
  const torch::jit::GraphOptimizerEnabledGuard as_written(false);
  const auto forward = [&](const Tensor& input) {
    return context.defined() ? module.forward({input, context}) : module.forward({input});
  };
  const auto result = call_users(role, forward, x, context);
  if (!result.isTensor())
    throw bad_input("{} must give one tensor, but it gives a {}.", role, result.tagKind());
  return result.toTensor();
}

void add_latent_energy(torch::jit::Module& exported, Potential& potential, const Tensor& example) {
  exported.register_buffer("latent", example.new_zeros({}));  // For its type.
  const auto* wrapper = dynamic_cast<const Wrapper*>(&potential);
  const auto* joined = dynamic_cast<const WithContext*>(&potential);
  const auto* inner = joined != nullptr ? joined->own.get() : &potential;
  const auto* own =
      dynamic_cast<const UserPotential*>(wrapper != nullptr ? wrapper->own.get() : inner);
  if (own == nullptr) {
    trace_method(exported, "_latent_energy", {example},
                 [&](const auto& in) { return potential.forward(in[0]); });
    exported.define(kEvaluation);
    return;
  }
  exported.register_module("own", own->module);
  std::string energy = "self.own.forward(x).flatten()";
  if (joined != nullptr)
    energy =
        fmt::format("self.own.forward(x[:, :{0}].contiguous(), x[:, {0}:].contiguous()).flatten()",
                    joined->width);
  if (wrapper != nullptr) {
    trace_method(exported, "_before", {example},
                 [&](const auto& in) { return wrapper->before(in[0]); });
    trace_method(exported, "_after", {example, example.flatten(1).sum(1)},
                 [&](const auto& in) { return wrapper->after(in[0], in[1]); });
    energy = fmt::format("self._after(x, self.own.forward(self._before(x){}).flatten())",
                         wrapper->takes_noise ? ", x[:, -2, 0, 0].contiguous()" : "");
  }
  exported.define(fmt::format("def _latent_energy(self, x: Tensor) -> Tensor:\n    return {}\n{}",
                              energy, kEvaluation));
}

bool takes_context(Potential& own, const Tensor& example) {
  if (const auto* script = dynamic_cast<const UserPotential*>(&own))
    return script->arguments().size() > 2;
  try {
    call_users("the potential", std::bind_front(&Potential::forward, &own), example);
    return false;
  } catch (const NoForward&) {
    return true;
  }
}

std::shared_ptr<Potential> over_base(std::shared_ptr<Potential> own,
                                     std::shared_ptr<Density> base) {
  return std::make_shared<OwnCorrection>(std::move(own), std::move(base));
}

std::shared_ptr<Potential> within_walls(std::shared_ptr<Potential> own) {
  return std::make_shared<WithinWalls>(std::move(own));
}

std::shared_ptr<Potential> with_context(std::shared_ptr<Potential> own, std::int64_t width) {
  return std::make_shared<WithContext>(std::move(own), width);
}

std::shared_ptr<Potential> in_own_units(std::shared_ptr<Potential> own, const Tensor& origin,
                                        const Tensor& axes, const Tensor& log_determinant) {
  return std::make_shared<InOwnUnits>(std::move(own), origin, axes, log_determinant);
}

std::shared_ptr<Potential> load_potential(const std::filesystem::path& path) {
  const AutogradScope normal_tensors;
  return std::make_shared<UserPotential>(load_module(path, "the potential"));
}

std::shared_ptr<Potential> take_own_potential(TrainOptions& options) {
  const std::filesystem::path path = options.potential.value_or("");
  if (!path.has_extension() && !path.has_parent_path()) return nullptr;
  options.potential.reset();
  return load_potential(path);
}

std::shared_ptr<Potential> load_script_potential(const std::string& bytes) {
  return std::make_shared<StoredPotential>(load_pure_script(bytes));
}

}  // namespace ergon
