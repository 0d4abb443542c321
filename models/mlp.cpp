#include "density/packing.hpp"
#include "models/network.hpp"

namespace ergon {
namespace {

/// E = f + ½‖x‖². A SiLU network grows at most linearly, so the quadratic makes exp(−E) integrable.
class MlpPotential final : public Potential, public Fusable {
 public:
  MlpPotential(const Architecture& architecture, Generator& generator)
      : quadratic_{.mixture = {.log_scales = at::zeros({1}),
                               .factors = at::eye(architecture.inputs).unsqueeze(0),
                               .offsets = at::zeros({1, architecture.inputs})}},
        network_(register_module("network",
                                 std::make_shared<Network>(architecture, /*waves=*/0, generator))) {
    quadratic_.packed = pack_mixture(quadratic_.mixture);
  }

  Tensor forward(const Tensor& x) override {
    return network_->forward(x) + 0.5 * x.square().sum(1);
  }

  [[nodiscard]] FusedForm fused_form() const override { return network_->added_to(quadratic_); }

 private:
  FusedForm quadratic_;
  std::shared_ptr<Network> network_;
};

}  // namespace

std::shared_ptr<Potential> make_mlp_potential(const Architecture& architecture,
                                              const MixtureParameters& /*base*/,
                                              Generator& generator) {
  return std::make_shared<MlpPotential>(architecture, generator);
}

}  // namespace ergon
