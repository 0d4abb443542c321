#pragma once

#include <memory>

#include "graphical/exact/elimination.hpp"
#include "graphical/exact/graphical_model.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

/// A random field: E = −Σ tables − Σ fields.
class FieldTarget final : public Target {
 public:
  /// `fields`, if any, is `[chains, unary cells]`: what each chain's own features add. `graph` and
  /// `sweep` must outlive this.
  FieldTarget(const graphs::FactorGraph& graph, const graphs::Sweep& sweep, graphs::Tables tables,
              const Tensor& fields = {});

  [[nodiscard]] Tensor energy(const Tensor& x) const override;
  std::optional<double> gibbs_sweeps(Tensor& x, std::int64_t count,
                                     Generator& generator) const override;

  /// Each row's Σ log p(variable | the others).
  [[nodiscard]] Tensor pseudo_likelihoods(const Tensor& x) const;

 private:
  using Fields = std::vector<graphs::Lanes<float>>;

  /// Gives the states as `work` leaves them.
  Tensor for_blocks(const Tensor& x, std::uint64_t seed,
                    const std::function<void(graphs::ChainBlock&, const Fields&)>& work) const;

  const graphs::FactorGraph* graph_;
  const graphs::Sweep* sweep_;
  graphs::Tables tables_;
  Tensor fields_;
};

/// A field's log Z: exact if the tree width allows, and otherwise by annealing from the data's
/// one-way `margins`, checked by annealing back from the data's `rows`. A field that is too wide
/// for exact draws also gets its pool.
LogZ normalise_field(graphs::GraphicalModel& model, const graphs::Elimination& plan,
                     const graphs::Tables& margins, const Tensor& rows, Generator& generator);

}  // namespace ergon
