#pragma once

#include "rows/model.hpp"
#include "rows/inputs/input_map.hpp"
#include "rows/inputs/target_map.hpp"

namespace ergon {

/// A density of some columns, the targets, given the others.
struct Predictor final : RowModel, torch::nn::Module {
  Predictor();
  static std::shared_ptr<Predictor> rebuild(const Archive& stored);
  /// Ends training.
  void freeze();

  // These take one block of rows, and can be traced. `log_shares` are as for `ConditionalEnergy`.

  /// `[N, 2]`: each row's energy in the data's units, and its misfit. That is the energy in units
  /// of the row's own spread, so that a row is not strange merely for being hard to predict.
  [[nodiscard]] Tensor block_energies(const Tensor& x, const Tensor& log_shares = {}) const;
  [[nodiscard]] Tensor energies_given(const ConditionalEnergy::Given& given,
                                      const Tensor& cells) const;
  [[nodiscard]] Forecast block_forecast(const Tensor& x, const Tensor& shares,
                                        const Tensor& log_shares = {}) const;
  [[nodiscard]] Scores scores(const Tensor& x, const Tensor& energies) const;

  // The same for any number of rows.
  [[nodiscard]] Tensor energies(const Tensor& x, const Tensor& log_shares = {}) const;
  [[nodiscard]] Forecast forecast_by(const Tensor& x, const Tensor& shares,
                                     const Tensor& log_shares) const;
  [[nodiscard]] std::int64_t block_rows() const { return network->has_correction() ? 32 : 128; }

  [[nodiscard]] Forecast forecast(const Tensor& x, const Tensor& shares) const override {
    return forecast_by(x, shares, {});
  }
  [[nodiscard]] Tensor is_outside(const Tensor& x) const override;
  [[nodiscard]] Tensor draw_targets(const Tensor& x, Generator& generator) const override;

  [[nodiscard]] Scores assess(const Tensor& x) const override { return scores(x, energies(x)); }
  [[nodiscard]] Scores judge(const Tensor& x, const Tensor& /*energies*/ = {}) const override {
    return assess(x);
  }
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override {
    return energies(x).select(1, 0);
  }
  [[nodiscard]] Tensor p_value(const Tensor& x) const override { return assess(x).p_value; }
  [[nodiscard]] Tensor sample_given(const Tensor& given, std::int64_t count,
                                    Generator& generator) const override;
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;

  // These throw.
  [[nodiscard]] Tensor marginal_score(const Tensor& x) const override;
  [[nodiscard]] Tensor sample(std::int64_t count, Generator& generator) const override;

  [[nodiscard]] nlohmann::json own_description() const override;
  [[nodiscard]] NamedTensors tensors() const override;
  void trace(traced::Tracer& tracer) const override;

  InputMap input_map;
  std::shared_ptr<TargetMap> target_map;
  std::shared_ptr<ConditionalEnergy> network;
  Tensor misfit_tail;
};

}  // namespace ergon
