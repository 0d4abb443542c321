// What a plain energy over images exports.

#include "archive/script.hpp"
#include "export/tracer.hpp"
#include "image/plain_model.hpp"
#include "scoring/p_values.hpp"

namespace ergon {
namespace {

constexpr double kPersistence = 0.96;  // Of the momentum, at each step.
/// The library's sampler shortens each step at random, and rejects a path that blows up.
constexpr double kStepShare = 0.7;

constexpr const char* kMethods = R"(
def _context(self, planes: Tensor) -> Tensor:
    return planes

def _energy_a_value(self, x: Tensor) -> Tensor:
    assert {}, "a fixed prior has no held-out images, so it has no p_value or anomaly"
    return self.energy(x.type_as(self.latent)) / (x.size(1) * x.size(2) * x.size(3))

def p_value(self, x: Tensor) -> Tensor:
    return self._p_value(self._energy_a_value(x)).type_as(x)

def anomaly(self, x: Tensor) -> Tensor:
    return self._anomaly(self._energy_a_value(x)).type_as(x)
)";

/// Underdamped Langevin steps from a state of the pool.
Tensor drawn(const PlainModel& model, const Tensor& uniforms, std::int64_t steps) {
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

}  // namespace

void PlainModel::trace(traced::Tracer& tracer) const {
  if (tracer.route() != traced::Route::torchscript) {
    trace_at_one_size(tracer, [&](const Tensor& x) { return scale * potential->forward(x); });
    return;
  }
  trace_for_any_size(tracer, scale);
  const traced::Input value{.name = "values", .example = at::zeros({1}, at::kDouble)};
  tracer.add({.name = "_p_value"}, value, [&](const Tensor& energies) {
    return share_as_high(held_out_energies.to(at::kDouble), energies);
  });
  tracer.add({.name = "_anomaly"}, value,
             [&](const Tensor& energies) { return anomaly_of(energies); });
  constexpr auto kSteps = kTransitions * kPathSteps;
  tracer.add({.name = "sample", .is_float32 = true},
             traced::uniforms(1 + (kSteps + 1) * traced::uniforms_for(pool[0].numel())),
             [&](const Tensor& uniforms) { return drawn(*this, uniforms, kSteps); });
}

std::string PlainModel::script() const {
  const AutogradScope normal_tensors;
  auto module =
      script_with(pool.slice(0, 0, 2).clone(),
                  fmt::format(kMethods, held_out_energies.numel() > 0 ? "True" : "False"));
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
