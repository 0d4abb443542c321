#pragma once

#include "graphical/exact/posterior.hpp"
#include "rows/model.hpp"

namespace ergon {

/// A closed form, a network or a random field.
struct GraphModel final : RowModel, Joint, Completing {
  static constexpr std::int64_t kReferenceRows = 10000;

  GraphModel(std::string family_name, graphs::Variables variables, graphs::GraphicalModel model,
             graphs::Tables shares);

  static std::shared_ptr<GraphModel> rebuild(const Archive& stored);

  /// Keeps `rows`, with their missing cells drawn, as the reference for p-values.
  void calibrate(const Tensor& rows, Generator& generator);

  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override;
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const override;
  [[nodiscard]] Tensor sample(std::int64_t count, Generator& generator) const override;
  [[nodiscard]] Tensor sample_given(const Tensor& given, std::int64_t count,
                                    Generator& generator) const override;
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;
  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] Evaluation evaluate_roughly(const Tensor& x) const override;
  [[nodiscard]] LatentSpace latent_space(const Tensor& draws) const override;
  [[nodiscard]] Tensor smooth_columns() const override { return continuous_columns(levels); }
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] Dependencies dependencies() const override;
  [[nodiscard]] std::vector<Margin> margins() const override;

  [[nodiscard]] graphs::Variables variables() const { return {.names = columns, .levels = levels}; }

  std::string family;
  graphs::GraphicalModel graphical;
  graphs::Tables data_margins;  ///< The data's share of each cell.

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;
  [[nodiscard]] Tensor reference_rows(const Tensor& hidden) const override;
};

struct RowVisit {
  std::int64_t index = 0;
  const double* row = nullptr;
};

/// Visits each row with the posterior of its missing cells. Rows that miss the same cells share
/// one.
void visit_by_pattern(const graphs::GraphicalModel& model, const Tensor& x,
                      const std::function<void(graphs::Posterior&, const RowVisit&)>& visit);

inline constexpr std::size_t kMostReadable = 20000;

/// The parameters as a person would read them, by name. Null if there are too many.
nlohmann::json readable_parameters(const GraphModel& model);

Dependencies dependencies_of(const std::vector<std::string>& names,
                             const graphs::GraphicalModel& model);

/// Each term's columns, strength and effects.
nlohmann::json terms_of(const std::vector<std::string>& columns,
                        const graphs::GraphicalModel& field);

}  // namespace ergon
