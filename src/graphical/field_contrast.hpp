#pragma once

#include "graphical/exact/margin_matching.hpp"
#include "graphical/field_target.hpp"
#include "training/contrastive.hpp"

namespace ergon {

/// Stochastic maximum likelihood for a log-linear model. The data's side of the gradient is exact:
/// it is the margins.
class FieldContrast final : public Contrastive {
 public:
  /// `rows` are int32 draws from the data, where the chains start. References must outlive this.
  FieldContrast(const graphs::MarginProblem& problem, Sampler& sampler, const Tensor& rows);

  [[nodiscard]] std::vector<Tensor> parameters() const override { return {weights_}; }

  /// The pseudo-likelihood, which needs no log Z.
  [[nodiscard]] Metrics measure(std::int64_t step) override;

  [[nodiscard]] graphs::Tables tables() const {
    return coordinates_.tables_at(values_of(weights_));
  }

 protected:
  std::unique_ptr<Target> target_for(const ChainBatch& batch) override;
  std::vector<Tensor> contrast(const ChainBatch& batch, const Target& target,
                               Generator& generator) override;

 private:
  const graphs::MarginProblem* problem_;
  const graphs::FactorGraph* graph_;
  graphs::Sweep sweep_;
  graphs::Coordinates coordinates_;
  Tensor rows_;
  Tensor weights_;
};

}  // namespace ergon
