#pragma once

#include <nlohmann/json.hpp>

#include "core/rows.hpp"
#include "ergon/model.hpp"

namespace ergon {

/// What every model of a table's rows is and does. `x` is checked, float64 and in the data's
/// units, and may have missing cells.
struct StoredModel {
  virtual ~StoredModel() = default;

  [[nodiscard]] virtual Tensor marginal_energy(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor marginal_score(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor marginal_p_value(const Tensor& x) const = 0;

  /// The same, when the rows' `energies` are already known.
  [[nodiscard]] virtual Tensor p_value_at(const Tensor& x, const Tensor& /*energies*/) const {
    return marginal_p_value(x);
  }

  [[nodiscard]] virtual Tensor sample(std::int64_t count, Generator& generator) const = 0;

  /// `given` is one row.
  [[nodiscard]] virtual Tensor sample_given(const Tensor& given, std::int64_t count,
                                            Generator& generator) const = 0;
  [[nodiscard]] virtual Imputation impute(const Tensor& x, double level) const = 0;

  /// Throws unless the model has label columns.
  [[nodiscard]] virtual Tensor best(const Tensor& x) const;

  /// The kind, and the keys of the description that only this kind has.
  [[nodiscard]] virtual nlohmann::json own_description() const = 0;
  [[nodiscard]] nlohmann::json describe() const;
  [[nodiscard]] virtual NamedTensors tensors() const = 0;

  /// A saved TorchScript module with the model's methods.
  [[nodiscard]] virtual std::string script() const = 0;

  std::vector<std::string> columns;
  Levels levels;
  nlohmann::json settings = nlohmann::json::object();
  Summary summary;
  Tensor held_out_energies;  ///< Sorted.
  Tensor held_out_rows;      ///< Some, to calibrate rows with missing cells.
  std::string archive;       ///< The file's bytes, for a model that came from one.
};

}  // namespace ergon
