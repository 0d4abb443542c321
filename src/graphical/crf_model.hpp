#pragma once

#include "graphical/exact/posterior.hpp"
#include "rows/model.hpp"

namespace ergon {

/// A conditional random field over a table's label columns. Its energy is −log p(labels | the other
/// columns), with missing labels summed out.
struct CrfModel final : RowModel, Completing, Labelling {
  static std::shared_ptr<CrfModel> rebuild(const Archive& stored);

  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override;
  [[nodiscard]] std::string_view purpose() const override {
    return "is a CRF, which gives its labels with tag, or draws them from `given`";
  }
  [[nodiscard]] Tensor sample_given(const Tensor& given, std::int64_t count,
                                    Generator& generator) const override;
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;
  [[nodiscard]] Tensor best(const Tensor& x) const override;
  [[nodiscard]] Tensor level_probabilities(const Tensor& x) const override;
  [[nodiscard]] Tensor unary_terms(const Tensor& x) const override { return design(x).mm(weights); }
  [[nodiscard]] Dependencies dependencies() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] nlohmann::json own_description() const override;

  /// `[N, F]` features: standardised values, and an indicator for each level. A missing cell is 0.
  [[nodiscard]] Tensor design(const Tensor& x) const;

  /// The label columns, in the field's order.
  [[nodiscard]] graphs::Variables variables() const;

  graphs::GraphicalModel field;
  Tensor inputs;   ///< `[F, 4]`: each feature's column, level (or −1), centre and scale.
  Tensor weights;  ///< `[F, unary cells]`

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;

 private:
  using Visit = std::function<void(std::int64_t index, const graphs::GraphicalModel& own,
                                   graphs::Posterior& posterior, const double* row)>;

  /// Gives each row its own field, and the posterior of its missing labels in that.
  void for_rows(const Tensor& x, const Visit& visit) const;
};

}  // namespace ergon
