#include "models/given_potential.hpp"

namespace ergon {
namespace {

/// From `[k · N, D]` to `[N, k, D]`.
Tensor by_context(const Tensor& rows, std::int64_t contexts) {
  return rows.unflatten(0, {-1, contexts}).transpose(0, 1);
}

Tensor in_turn(const Tensor& values) { return values.transpose(0, 1).flatten(0, 1); }

class GivenBase final : public Density {
 public:
  explicit GivenBase(RowMixtures mixtures)
      : Density(mixtures.means.size(2)), mixtures_(std::move(mixtures)) {
    register_buffer("means", mixtures_.means);
  }

  [[nodiscard]] bool has_contexts() const override { return true; }

  [[nodiscard]] Tensor log_density(const Tensor& x) const override {
    return in_turn(mixtures_.log_density(by_context(x, mixtures_.means.size(0))));
  }

  [[nodiscard]] Tensor place(const Tensor& uniforms, const Tensor& normals) const override {
    const auto count = mixtures_.means.size(0);
    return in_turn(
        mixtures_.place(by_context(uniforms.unsqueeze(1), count), by_context(normals, count)));
  }

 private:
  RowMixtures mixtures_;
};

}  // namespace

struct GivenPotential::Parts {
  Parts(const ConditionalEnergy& energy, const Tensor& contexts, const Tensor& log_shares) {
    const at::NoGradGuard no_grad;
    rows = energy.base_given(contexts, log_shares);
    std::tie(mean, deviation) = rows.whole.mean_and_deviation();
  }

  [[nodiscard]] RowMixtures standardised() const {
    return rows.whole.scaled((-mean / deviation).unsqueeze(1), (1 / deviation).unsqueeze(1));
  }

  ConditionalEnergy::Given rows;
  Tensor mean;
  Tensor deviation;
};

GivenPotential::GivenPotential(const ConditionalEnergy& energy, const Tensor& contexts,
                               const Tensor& log_shares)
    : GivenPotential(energy, Parts(energy, contexts, log_shares)) {}

GivenPotential::GivenPotential(const ConditionalEnergy& energy, const Parts& parts)
    : CorrectedBase(std::make_shared<GivenBase>(parts.standardised())),
      energy_(&energy),
      rows_(parts.rows),
      mean_(parts.mean),
      deviation_(parts.deviation) {}

Tensor GivenPotential::trainable_energy(const Tensor& x) {
  const auto z = mean_.unsqueeze(1).addcmul(deviation_.unsqueeze(1), by_context(x, mean_.size(0)));
  return in_turn(energy_->correction_at(rows_, z));
}

}  // namespace ergon
