#include "density/density.hpp"

#include "core/catalogue.hpp"
#include "density/packing.hpp"

namespace ergon {

std::vector<BaseKind> base_kinds() {
  return {
      ERGON_ENTRY(BaseKind, mixture_base),
      ERGON_ENTRY(BaseKind, gaussian_base),
  };
}

at::ScalarType Density::type() const {
  for (const auto& buffer : buffers()) {
    if (buffer.is_floating_point()) return buffer.scalar_type();
  }
  return at::kFloat;
}

Tensor Density::energy(const Tensor& x) const {
  const auto form = x.is_cpu() ? fused_form() : std::nullopt;
  if (!form) return -log_density(x.detach().to(type())).to(x.dtype());
  const auto model = pack_energy(*form);
  return kernel_energies(model, x, [&](kernel::ChainRange range, const float* rows, float* energy) {
    kernel::evaluate(model, range, rows, energy, nullptr);
  });
}

Tensor Density::draw(std::int64_t count, Generator& generator) const {
  const auto form = generator.device().is_cpu() ? fused_form() : std::nullopt;
  if (!form) {
    const auto options = at::dtype(type()).device(generator.device());
    const auto uniforms = at::rand({count}, generator, options);
    return place(uniforms, at::randn({count, dimension_}, generator, options));
  }
  const auto packed = pack_energy(*form).mixture;
  const auto seed = next_seed(generator);
  const auto draws = at::empty({count, dimension_}, at::kFloat);
  auto* values = draws.mutable_data_ptr<float>();
  for_chains(count, [&](kernel::ChainRange range) { kernel::draw(*packed, range, seed, values); });
  return draws.to(type());
}

}  // namespace ergon
