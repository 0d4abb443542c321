#include "density/corrected.hpp"
#include "density/packing.hpp"
#include "models/network.hpp"

namespace ergon {
namespace {

/// The kernel always has a mixture. This one is so wide that its energy is 0 wherever a row can be.
FusedForm flat_form(const Layout& layout) {
  const MixtureForm flat{.log_scales = at::zeros({1}, at::kDouble),
                         .factors = 1e-9 * at::eye(layout.continuous, at::kDouble).unsqueeze(0),
                         .offsets = at::zeros({1, layout.continuous}, at::kDouble),
                         .level_weights = at::zeros({1, layout.indicators()}, at::kDouble),
                         .groups = layout.groups};
  return {.mixture = flat, .packed = pack_mixture(flat)};
}

/// A neural correction to the base. It starts at zero.
class NeuralPotential final : public CorrectedBase, public Fusable {
 public:
  explicit NeuralPotential(const PotentialInputs& inputs)
      : CorrectedBase(inputs.base),
        network_(register_module(
            "network",
            std::make_shared<Network>(inputs.architecture, inputs.architecture.hidden.front() / 4,
                                      inputs.generator, inputs.base->layout().indicators()))) {
    if (!base().fused_form()) flat_ = flat_form(base().layout());
  }

  [[nodiscard]] std::optional<FusedForm> fused_form() const override {
    return added_to(base().fused_form());
  }
  [[nodiscard]] std::optional<FusedForm> correction_form() const override {
    return added_to(flat_);
  }

  Tensor trainable_energy(const Tensor& x) override { return bounded(network_->forward(x)); }

 private:
  [[nodiscard]] std::optional<FusedForm> added_to(const std::optional<FusedForm>& mixture) const {
    if (!mixture) return std::nullopt;
    auto form = network_->added_to(*mixture);
    form.bound = kBound;
    return form;
  }

  std::shared_ptr<Network> network_;
  std::optional<FusedForm> flat_;
};

}  // namespace

PotentialKind neural_potential() {
  return {.name = "neural",
          .make = make_potential<NeuralPotential>,
          .takes_hidden = true,
          .starts_at_base = true,
          .takes_levels = true,
          .learning_rate = 6e-3};
}

}  // namespace ergon
