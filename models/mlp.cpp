#include "density/packing.hpp"
#include "models/network.hpp"

namespace ergon {
namespace {

/// E = f + ½‖x‖². A SiLU network grows at most linearly, so the quadratic makes exp(−E) integrable.
class MlpPotential final : public Potential, public Fusable {
 public:
  explicit MlpPotential(const PotentialInputs& inputs)
      : quadratic_{.mixture = {.log_scales = at::zeros({1}),
                               .factors = at::eye(inputs.architecture.inputs).unsqueeze(0),
                               .offsets = at::zeros({1, inputs.architecture.inputs})}},
        network_(register_module(
            "network", std::make_shared<Network>(inputs.architecture, /*fourier_features=*/0,
                                                 inputs.generator))) {
    quadratic_.packed = pack_mixture(quadratic_.mixture);
  }

  Tensor forward(const Tensor& x) override {
    return network_->forward(x) + 0.5 * x.square().sum(1);
  }

  [[nodiscard]] std::optional<FusedForm> fused_form() const override {
    return network_->added_to(quadratic_);
  }

 private:
  FusedForm quadratic_;
  std::shared_ptr<Network> network_;
};

}  // namespace

PotentialKind mlp_potential() {
  return {.name = "mlp", .make = make_potential<MlpPotential>, .takes_hidden = true};
}

}  // namespace ergon
