#include "density/density.hpp"

#include "core/catalogue.hpp"
#include "core/rows.hpp"
#include "density/mixture_em.hpp"
#include "density/packing.hpp"

namespace ergon {

std::vector<BaseKind> base_kinds() {
  return {
      ERGON_ENTRY(BaseKind, mixture_base),
      ERGON_ENTRY(BaseKind, gaussian_base),
      ERGON_ENTRY(BaseKind, autoregressive_base),
  };
}

std::shared_ptr<Density> fit_base(const BaseKind& kind, const Tensor& rows, Generator& generator) {
  return kind.fit({.rows = rows,
                   .mixture = std::make_shared<GaussianMixture>(fit_gaussian(rows, {})),
                   .generator = generator});
}

std::shared_ptr<Density> make_base(std::string_view name, const Layout& layout) {
  return find_in(base_kinds(), name, "base").make(layout);
}

std::shared_ptr<Density> standard_normal_base(const Layout& layout) {
  return std::make_shared<GaussianMixture>(
      MixtureParameters::standard_normal(layout.continuous, layout.groups));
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

std::optional<std::pair<Tensor, Tensor>> Density::energy_and_gradient(const Tensor& x) const {
  const auto form = x.is_cpu() ? fused_form() : std::nullopt;
  if (!form) return std::nullopt;
  const auto model = pack_energy(*form);
  const auto gradient = at::empty(x.sizes(), at::kFloat);
  auto* slopes = gradient.mutable_data_ptr<float>();
  const auto energies =
      kernel_energies(model, x, [&](kernel::ChainRange range, const float* rows, float* energy) {
        kernel::evaluate(model, range, rows, energy, slopes);
      });
  return std::pair(energies, gradient.to(x.dtype()));
}

Tensor Density::draw(std::int64_t count, Generator& generator,
                     std::optional<at::ScalarType> dtype) const {
  const auto form = generator.device().is_cpu() ? fused_form() : std::nullopt;
  if (!form) {
    const auto options = at::dtype(type()).device(generator.device());
    const auto uniforms = at::rand({count}, generator, options);
    return place(uniforms, at::randn({count, normal_count()}, generator, options))
        .to(dtype.value_or(type()));
  }
  const auto packed = pack_energy(*form).mixture;
  const auto seed = next_seed(generator);
  const auto draws = at::empty({count, layout_.width()}, at::kFloat);
  auto* values = draws.mutable_data_ptr<float>();
  for_chains(count, [&](kernel::ChainRange range) { kernel::draw(*packed, range, seed, values); });
  return draws.to(dtype.value_or(type()));
}

DrawNoise DrawNoise::independent(std::int64_t rows, std::int64_t draws, std::int64_t columns,
                                 Generator& generator) {
  return {.uniforms = at::rand({rows, draws}, generator, at::kDouble),
          .normals = at::randn({rows, draws, columns}, generator).to(at::kDouble)};
}

DrawNoise DrawNoise::shared(std::int64_t draws, std::int64_t columns) {
  // A Latin hypercube: each coordinate has one draw in each of S equally likely strata.
  auto generator = seeded_generator(0);
  const auto strata =
      (at::rand({1, draws, columns + 1}, generator).argsort(/*stable=*/true, 1).to(at::kDouble) +
       0.5) /
      draws;
  return {.uniforms = strata.select(2, 0).contiguous(),
          .normals = at::special_ndtri(strata.slice(2, 1)).contiguous()};
}

Tensor Conditional::complete(const Tensor& y, Generator& generator) const {
  const auto rows = incomplete_rows(y);
  if (rows.numel() == 0) return y;
  const auto noise = DrawNoise::independent(rows.size(0), 1, y.size(1), generator);
  return y.index_copy(0, rows, draw(y.index_select(0, rows), noise).y.squeeze(1));
}

}  // namespace ergon
