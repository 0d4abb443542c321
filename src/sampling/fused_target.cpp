#include <atomic>
#include <utility>

#include "density/packing.hpp"
#include "kernels/fitting.hpp"
#include "sampling/target.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kRowsInPart = 128;
constexpr std::int64_t kMostParts = 16;

class FusedTarget final : public Target {
 public:
  explicit FusedTarget(const FusedForm& form) : model_(pack_energy(form)) {
    for (const auto& [weight, bias] : form.layers) sources_.insert(sources_.end(), {weight, bias});
    sources_.push_back(form.readout);
  }

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return run(x, nullptr); }

  [[nodiscard]] Tensor trainable_energy(const Tensor& x) const override {
    return model_.network.layers.empty() ? energy(x) : network_energy(x);
  }

  [[nodiscard]] Tensor energy_over(const Density& proposal, const Tensor& x) const override {
    const auto form = proposal.fused_form();
    return form && form->packed == model_.mixture ? network_energy(x)
                                                  : Target::energy_over(proposal, x);
  }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto gradient = at::empty(x.sizes(), at::kFloat);
    auto energy = run(x, gradient.mutable_data_ptr<float>());
    return {.energy = std::move(energy), .gradient = gradient.to(x.dtype())};
  }

  std::optional<double> fused_langevin(Tensor& x, const LangevinSettings& settings,
                                       Generator& generator) const override {
    const auto form =
        settings.reference != nullptr ? settings.reference->fused_form() : std::nullopt;
    const auto reference = form ? form->packed : nullptr;
    if (settings.reference != nullptr && !reference) return std::nullopt;
    TORCH_CHECK(!reference || reference->components.width() == model_.dimension());
    const kernel::LangevinRun run{.steps = static_cast<std::size_t>(settings.steps),
                                  .step_size = static_cast<float>(settings.step_size),
                                  .metropolis = settings.metropolis,
                                  .seed = next_seed(generator),
                                  .reference = reference.get(),
                                  .beta = static_cast<float>(settings.beta)};
    return advance(x, settings.steps, [&](kernel::ChainRange range, float* positions) {
      return kernel::langevin(model_, range, run, positions);
    });
  }

  std::optional<double> fused_jumps(Tensor& x, const Density& proposal, std::int64_t jumps,
                                    Generator& generator) const override {
    const auto form = proposal.fused_form();
    if (!form || !form->packed) return std::nullopt;
    TORCH_CHECK(form->packed->components.width() == model_.dimension());
    const kernel::JumpRun run{.proposal = form->packed.get(),
                              .jumps = static_cast<std::size_t>(jumps),
                              .seed = next_seed(generator)};
    return advance(x, jumps, [&](kernel::ChainRange range, float* positions) {
      return kernel::jump(model_, range, run, positions);
    });
  }

  [[nodiscard]] std::vector<Tensor> parameter_gradient(
      const Tensor& x, const Tensor& weights,
      const std::vector<Tensor>& parameters) const override {
    const auto is_same = [](const Tensor& a, const Tensor& b) { return a.is_same(b); };
    if (!std::ranges::equal(parameters, sources_, is_same)) return {};
    const auto rows = kernel_rows(model_, x);
    const auto factors = as_floats(weights);
    TORCH_CHECK(factors.numel() == rows.size(0));
    std::vector<std::vector<Tensor>> parts(
        std::clamp<std::int64_t>(rows.size(0) / kRowsInPart, 1, kMostParts));
    for_parts(rows.size(0), std::ssize(parts), [&](std::int64_t index, kernel::ChainRange range) {
      const auto& part = parts[index] = zero_gradient();
      std::vector<float*> sums;
      sums.reserve(part.size());
      for (const auto& tensor : part) sums.push_back(tensor.mutable_data_ptr<float>());
      kernel::backpropagate(model_, range, rows.const_data_ptr<float>(),
                            factors.const_data_ptr<float>(), sums);
    });
    for (const auto& part : std::span(parts).subspan(1)) {
      for (std::size_t i = 0; i < part.size(); ++i) parts[0][i] += part[i];
    }
    return parts[0];
  }

 private:
  /// Views of arrays that are padded as the kernel needs.
  [[nodiscard]] std::vector<Tensor> zero_gradient() const {
    std::vector<Tensor> zeros;
    for (const auto& source : sources_) {
      if (source.dim() == 1) {
        zeros.push_back(at::zeros(source.sizes(), at::kFloat));
        continue;
      }
      const auto stride =
          static_cast<std::int64_t>(kernel::padded(source.size(1), kernel::tile_size()));
      const auto rows = static_cast<std::int64_t>(kernel::padded(source.size(0)));
      zeros.push_back(
          at::zeros({rows * stride}, at::kFloat).as_strided(source.sizes(), {stride, 1}));
    }
    return zeros;
  }

  [[nodiscard]] Tensor network_energy(const Tensor& x) const {
    return kernel_energies(model_, x,
                           [&](kernel::ChainRange range, const float* rows, float* energy) {
                             kernel::evaluate_network(model_, range, rows, energy);
                           });
  }

  Tensor run(const Tensor& x, float* gradient) const {
    return kernel_energies(model_, x,
                           [&](kernel::ChainRange range, const float* rows, float* energy) {
                             kernel::evaluate(model_, range, rows, energy, gradient);
                           });
  }

  /// Gives the share of the proposals that were accepted.
  template <class Work>
  double advance(Tensor& x, std::int64_t proposals, const Work& work) const {
    const auto chains = kernel_rows(model_, x).clone();
    auto* positions = chains.mutable_data_ptr<float>();
    std::atomic<std::size_t> accepted = 0;
    for_chains(x.size(0), [&](kernel::ChainRange range) { accepted += work(range, positions); });
    x = chains.to(x.dtype());
    return static_cast<double>(accepted) / static_cast<double>(x.size(0) * proposals);
  }

  kernel::PackedEnergy model_;
  std::vector<Tensor> sources_;  // The network's own tensors, in the order of their gradients.
};

}  // namespace

std::unique_ptr<Target> make_fused_target(const FusedForm& form) {
  return std::make_unique<FusedTarget>(form);
}

}  // namespace ergon
