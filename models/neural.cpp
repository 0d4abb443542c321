#include "models/network.hpp"

namespace ergon {
namespace {

/// A bounded correction keeps Z finite, and leaves far outliers to be ranked by the base.
constexpr double kBound = 16;

/// E = −log q + f: a neural correction f over a fixed, normalised base q. It starts at q.
class NeuralPotential final : public Potential, public Fusable {
 public:
  explicit NeuralPotential(const PotentialInputs& inputs)
      : base_(register_module("base", inputs.base)),
        network_(register_module(
            "network",
            std::make_shared<Network>(inputs.architecture, inputs.architecture.hidden.front() / 4,
                                      inputs.generator, inputs.base->layout().indicators()))) {}

  Tensor forward(const Tensor& x) override { return base_->forward(x) + trainable_energy(x); }

  Tensor trainable_energy(const Tensor& x) override {
    return kBound * (network_->forward(x) / kBound).tanh();
  }

  [[nodiscard]] std::optional<FusedForm> fused_form() const override {
    const auto base = base_->fused_form();
    if (!base) return std::nullopt;
    auto form = network_->added_to(*base);
    form.bound = kBound;
    return form;
  }

 private:
  std::shared_ptr<Density> base_;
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
