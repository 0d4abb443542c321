#include "models/network.hpp"

namespace ergon {
namespace {

/// E = f + ½‖x‖². A SiLU network grows at most linearly, so the quadratic makes exp(−E) integrable.
class MlpPotential final : public Potential, public Fusable {
 public:
  MlpPotential(const Architecture& architecture, Generator& generator)
      : inputs_(architecture.inputs),
        network_(register_module(
            "network", std::make_shared<Network>(architecture, /*waves=*/0, generator))) {}

  Tensor forward(const Tensor& x) override {
    return network_->forward(x) + 0.5 * x.square().sum(1);
  }

  [[nodiscard]] FusedForm fused_form() const override {
    return network_->added_to({.log_scales = at::zeros({1}),
                               .factors = at::eye(inputs_).unsqueeze(0),
                               .offsets = at::zeros({1, inputs_})});
  }

 private:
  std::int64_t inputs_;
  std::shared_ptr<Network> network_;
};

}  // namespace

std::shared_ptr<Potential> make_mlp_potential(const Architecture& architecture,
                                              const MixtureParameters& /*base*/,
                                              Generator& generator) {
  return std::make_shared<MlpPotential>(architecture, generator);
}

}  // namespace ergon
