#pragma once

#include "archive/row_model.hpp"
#include "graphical/exact/graphical_model.hpp"
#include "inference/calibrations.hpp"

namespace ergon {

/// A closed form, a network or a random field.
struct GraphModel final : RowModel {
  static constexpr std::int64_t kReferenceRows = 10000;

  GraphModel(std::string family_name, graphs::Variables variables, graphs::GraphicalModel model,
             graphs::Tables shares);

  static std::shared_ptr<GraphModel> rebuild(const Archive& stored);

  /// Keeps `rows`, with their missing cells drawn, as the reference for p-values.
  void calibrate(const Tensor& rows, Generator& generator);

  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override;
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const override;
  [[nodiscard]] Tensor marginal_p_value(const Tensor& x) const override;
  [[nodiscard]] Tensor sample(std::int64_t count, Generator& generator) const override;
  [[nodiscard]] Tensor sample_given(const Tensor& given, std::int64_t count,
                                    Generator& generator) const override;
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;
  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  [[nodiscard]] std::string script() const override;
  [[nodiscard]] std::string header_code() const override;
  [[nodiscard]] Dependencies dependencies() const override;
  [[nodiscard]] std::vector<Margin> margins() const override;

  [[nodiscard]] graphs::Variables variables() const { return {.names = columns, .levels = levels}; }

  std::string family;
  graphs::GraphicalModel graphical;
  graphs::Tables data_margins;  ///< The data's share of each cell.

 private:
  [[nodiscard]] Tensor reference_energies(const Tensor& hidden) const;

  Calibrations calibrations_;
};

}  // namespace ergon
