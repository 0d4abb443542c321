#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>

#include "core/tensor.hpp"
#include "density/density.hpp"

// Users' own TorchScript modules.
namespace ergon {

/// The name of a potential that Ergon cannot rebuild, and that stays TorchScript.
inline constexpr std::string_view kScriptPotential = "custom";

/// The potential inside a saved model, still as TorchScript.
std::shared_ptr<Potential> load_script_potential(const std::string& bytes);

/// A user's potential as the correction to `base`.
std::shared_ptr<Potential> over_base(std::shared_ptr<Potential> own, std::shared_ptr<Density> base);

/// A user's potential of the rows x = `origin` + z · `axes`, as one of the whitened rows z that
/// chains move on. `log_determinant` is that of dz / dx.
std::shared_ptr<Potential> in_own_units(std::shared_ptr<Potential> own, const Tensor& origin,
                                        const Tensor& axes, const Tensor& log_determinant);

/// A user's E(x, context), as a potential of rows that have x, so wide, and then the context.
std::shared_ptr<Potential> with_context(std::shared_ptr<Potential> own, std::int64_t width);

/// In eval mode. `role` says what it is for, in errors.
torch::jit::Module load_module(const std::filesystem::path& path, std::string_view role);

/// Calls `forward`, and makes any failure an `Error` that names the `role` and the input's shape.
Tensor call_module(torch::jit::Module module, const Tensor& x, std::string_view role,
                   const Tensor& context = {});

/// Gives an exported module the method `_latent_energy`, and `_latent_evaluation`, which has the
/// gradient after that. A user's module goes in whole, and any other is traced at `example`.
void add_latent_energy(torch::jit::Module& exported, Potential& potential, const Tensor& example);

}  // namespace ergon
