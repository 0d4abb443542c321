#include "models/network.hpp"

namespace ergon {
namespace {

/// A bounded correction keeps Z finite, and leaves far outliers to be ranked by the base.
constexpr double kBound = 16;

/// E = −log q + f: a neural correction f over a fixed, normalised base q. It starts at q.
class NeuralPotential final : public Potential, public Fusable {
 public:
  NeuralPotential(const Architecture& architecture, const MixtureParameters& base,
                  Generator& generator)
      : base_(register_module("base", std::make_shared<GaussianMixture>(base))),
        network_(register_module(
            "network",
            std::make_shared<Network>(architecture, architecture.hidden.front() / 4, generator))) {}

  Tensor forward(const Tensor& x) override { return base_->forward(x) + trainable_energy(x); }

  Tensor trainable_energy(const Tensor& x) override {
    return kBound * (network_->forward(x) / kBound).tanh();
  }

  [[nodiscard]] FusedForm fused_form() const override {
    auto form = network_->added_to(base_->fused_form());
    form.bound = kBound;
    return form;
  }

 private:
  std::shared_ptr<GaussianMixture> base_;
  std::shared_ptr<Network> network_;
};

}  // namespace

std::shared_ptr<Potential> make_neural_potential(const Architecture& architecture,
                                                 const MixtureParameters& base,
                                                 Generator& generator) {
  return std::make_shared<NeuralPotential>(architecture, base, generator);
}

}  // namespace ergon
