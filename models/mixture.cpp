#include "models/registry.hpp"

namespace ergon {
namespace {

/// A Gaussian mixture that starts at the base. Each component's weights act in that component's
/// own whitened coordinates, so one learning rate suits narrow and wide components alike.
class MixturePotential final : public Potential, public Fusable {
 public:
  explicit MixturePotential(const MixtureForm& start)
      : start_factors_(register_buffer("start_factors", start.factors.clone())),
        start_offsets_(register_buffer("start_offsets", start.offsets.clone())),
        log_scales_(register_parameter("log_scales", start.log_scales.clone())),
        log_diagonals_(register_parameter("log_diagonals", at::zeros_like(start.offsets))),
        lowers_(register_parameter("lowers", at::zeros_like(start.factors))),
        shifts_(register_parameter("shifts", at::zeros_like(start.offsets))) {}

  Tensor forward(const Tensor& x) override { return mixture_energy(x, form()); }
  [[nodiscard]] std::optional<FusedForm> fused_form() const override {
    return FusedForm{.mixture = form()};
  }

 private:
  [[nodiscard]] MixtureForm form() const {
    const auto stretch = lowers_.tril(-1) + log_diagonals_.exp().diag_embed();
    return {.log_scales = log_scales_ + log_diagonals_.sum(1),
            .factors = stretch.bmm(start_factors_),
            .offsets = stretch.bmm((start_offsets_ + shifts_).unsqueeze(2)).squeeze(2)};
  }

  Tensor start_factors_;
  Tensor start_offsets_;
  Tensor log_scales_;
  Tensor log_diagonals_;
  Tensor lowers_;
  Tensor shifts_;
};

std::shared_ptr<Potential> make_mixture(const PotentialInputs& inputs) {
  const auto form = inputs.base->fused_form();
  if (!form) throw bad_input("the mixture potential needs a `base` that is made of Gaussians.");
  return std::make_shared<MixturePotential>(form->mixture);
}

}  // namespace

PotentialKind mixture_potential() {
  return {.name = "mixture", .make = make_mixture, .starts_at_base = true};
}

}  // namespace ergon
