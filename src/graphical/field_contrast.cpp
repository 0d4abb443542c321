#include "graphical/field_contrast.hpp"
#include "graphical/exact/graphical_model.hpp"

namespace ergon {

FieldContrast::FieldContrast(const graphs::MarginProblem& problem, Sampler& sampler,
                             const Tensor& rows)
    : Contrastive(sampler, rows.clone()),
      problem_(&problem),
      graph_(&problem.terms->graph()),
      sweep_(graphs::Sweep::gibbs(*graph_)),
      // Adam scales each coordinate by itself.
      coordinates_(*graph_, problem.margins, /*whiten=*/false, problem.ridge),
      rows_(rows),
      weights_(at::zeros({std::ssize(problem.margins)}, at::kDouble)) {}

Metrics FieldContrast::measure(std::int64_t step) {
  const double value =
      scalar(FieldTarget(*graph_, sweep_, tables()).pseudo_likelihoods(rows_).mean());
  return {.point = {.step = step, .training = value, .validation = value}};
}

std::unique_ptr<Target> FieldContrast::target_for(const ChainBatch& /*batch*/) {
  return std::make_unique<FieldTarget>(*graph_, sweep_, tables());
}

std::vector<Tensor> FieldContrast::contrast(const ChainBatch& batch, const Target& /*target*/,
                                            Generator& /*generator*/) {
  auto gradient = graphs::shares_of(*graph_, values_of<std::int32_t>(batch.states));
  std::ranges::transform(gradient, problem_->margins, gradient.begin(), std::minus());
  problem_->terms->add_penalty(tables(), problem_->ridge, gradient);
  coordinates_.pull_back(gradient);
  return {at::tensor(gradient)};
}

}  // namespace ergon
