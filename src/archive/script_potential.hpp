#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>

#include "core/tensor.hpp"
#include "density/density.hpp"
#include "ergon/options.hpp"

// Users' own TorchScript modules.
namespace ergon {

/// The name of a potential that Ergon cannot rebuild, and that stays TorchScript.
inline constexpr std::string_view kScriptPotential = "custom";

/// A user's potential with work of Ergon's own before and after it, which is traced apart.
struct Wrapper {
  virtual ~Wrapper() = default;
  [[nodiscard]] virtual Tensor before(const Tensor& z) const { return z + 0; }
  [[nodiscard]] virtual Tensor after(const Tensor& z, const Tensor& energy) const = 0;

  std::shared_ptr<Potential> own;
  bool takes_noise = false;  ///< If so, z is images, whose last plane but one is their noise level.
};

/// Whether a user's potential takes a context, and so for images their noise level.
bool takes_context(Potential& own, const Tensor& example);

/// If `options.potential` names a file, loads that and unsets it. Else gives null.
std::shared_ptr<Potential> take_own_potential(TrainOptions& options);

/// The potential inside a saved model, still as TorchScript.
std::shared_ptr<Potential> load_script_potential(const std::string& bytes);

/// A user's potential as the correction to `base`.
std::shared_ptr<Potential> over_base(std::shared_ptr<Potential> own, std::shared_ptr<Density> base);

/// A user's potential of the rows x = `origin` + z · `axes`, as one of the whitened rows z that
/// chains move on. `log_determinant` is that of dz / dx.
std::shared_ptr<Potential> in_own_units(std::shared_ptr<Potential> own, const Tensor& origin,
                                        const Tensor& axes, const Tensor& log_determinant);

/// A user's potential over images, made integrable by a term that is zero for values from −0.25
/// to 1.25.
std::shared_ptr<Potential> within_walls(std::shared_ptr<Potential> own);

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
