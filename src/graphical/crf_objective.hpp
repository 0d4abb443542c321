#pragma once

#include "graphical/exact/junction_tree.hpp"
#include "graphical/field_target.hpp"
#include "training/contrastive.hpp"

namespace ergon {

/// A table CRF's training rows. Its weights are one vector: the tables, and then the features'
/// `[F, unary cells]` matrix.
struct CrfRows {
  const graphs::FactorGraph* graph = nullptr;
  Tensor design;   ///< `[N, F]`
  Tensor labels;   ///< `[N, V]` int32.
  Tensor weights;  ///< `[N]`

  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] CrfRows slice(std::int64_t first, std::int64_t count) const;
  [[nodiscard]] graphs::Tables tables(std::span<const double> w) const {
    return {w.data(), w.data() + graph->cells()};
  }
  [[nodiscard]] Tensor matrix(std::span<const double> w) const;

  /// Gives the weighted −log-likelihood, and writes its gradient.
  double exact_loss(const graphs::Elimination& plan, std::span<const double> w,
                    std::span<double> gradient) const;

  /// That gradient, as estimated from one draw of each row's labels.
  [[nodiscard]] Tensor contrast(const Tensor& drawn) const;
};

/// Stochastic maximum likelihood, with a persistent Gibbs chain for each row.
class CrfContrast final : public Contrastive {
 public:
  /// The rows must be shuffled. `sampler` must outlive this.
  CrfContrast(CrfRows rows, double c2, Sampler& sampler);

  [[nodiscard]] std::vector<Tensor> parameters() const override { return {weights_}; }

  /// The pseudo-likelihood, which needs no log Z.
  [[nodiscard]] Metrics measure(std::int64_t step) override;

 protected:
  std::unique_ptr<Target> target_for(const ChainBatch& batch) override {
    return target_of(rows_.slice(batch.first, kBatch));
  }
  std::vector<Tensor> contrast(const ChainBatch& batch, const Target& target,
                               Generator& generator) override;

 private:
  [[nodiscard]] std::unique_ptr<FieldTarget> target_of(const CrfRows& some) const;

  CrfRows rows_;
  double c2_;
  graphs::Sweep sweep_;
  Tensor weights_;
};

}  // namespace ergon
