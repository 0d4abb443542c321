#include "density/corrected.hpp"
#include "models/network.hpp"

namespace ergon {
namespace {

/// A neural correction to the base. It starts at zero.
class NeuralPotential final : public CorrectedBase, public Fusable {
 public:
  explicit NeuralPotential(const PotentialInputs& inputs)
      : CorrectedBase(inputs.base),
        network_(register_module(
            "network",
            std::make_shared<Network>(inputs.architecture, inputs.architecture.hidden.front() / 4,
                                      inputs.generator, inputs.base->layout().indicators()))) {}

  [[nodiscard]] std::optional<FusedForm> fused_form() const override {
    const auto mixture = base().fused_form();
    if (!mixture) return std::nullopt;
    auto form = network_->added_to(*mixture);
    form.bound = kBound;
    return form;
  }

  Tensor trainable_energy(const Tensor& x) override { return bounded(network_->forward(x)); }

 private:
  std::shared_ptr<Network> network_;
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
