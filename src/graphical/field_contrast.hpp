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

inline FieldContrast::FieldContrast(const graphs::MarginProblem& problem, Sampler& sampler,
                                    const Tensor& rows)
    : Contrastive(sampler, rows.clone()),
      problem_(&problem),
      graph_(&problem.terms->graph()),
      sweep_(graphs::Sweep::gibbs(*graph_)),
      // Adam scales each coordinate by itself.
      coordinates_(*graph_, problem.margins, /*whiten=*/false, problem.ridge),
      rows_(rows),
      weights_(at::zeros({std::ssize(problem.margins)}, at::kDouble)) {}

inline Metrics FieldContrast::measure(std::int64_t step) {
  const double value =
      scalar(FieldTarget(*graph_, sweep_, tables()).pseudo_likelihoods(rows_).mean());
  return {.point = {.step = step, .training = value, .validation = value}};
}

inline std::unique_ptr<Target> FieldContrast::target_for(const ChainBatch& /*batch*/) {
  return std::make_unique<FieldTarget>(*graph_, sweep_, tables());
}

inline std::vector<Tensor> FieldContrast::contrast(const ChainBatch& batch,
                                                   const Target& /*target*/,
                                                   Generator& /*generator*/) {
  auto gradient = graphs::shares_of(*graph_, values_of<std::int32_t>(batch.states));
  std::ranges::transform(gradient, problem_->margins, gradient.begin(), std::minus());
  problem_->terms->add_penalty(tables(), problem_->ridge, gradient);
  coordinates_.pull_back(gradient);
  return {at::tensor(gradient)};
}

}  // namespace ergon
