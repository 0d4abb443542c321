#pragma once

#include "rows/inputs/extrapolation.hpp"
#include "rows/model.hpp"

namespace ergon {

/// A density of some columns, the targets, given the others.
struct Predictor final : RowModel, Completing, Forecasting {
  Predictor() { scores_unseen_levels = true; }
  static std::shared_ptr<Predictor> rebuild(const Archive& stored);
  [[nodiscard]] std::string_view purpose() const override {
    return "predicts or draws its targets given its inputs, from a table of them or from `given`";
  }

  // These take one block of rows, and can be traced. `log_shares` are as for `ConditionalEnergy`.

  /// The features, and then any cells for a user's energy.
  [[nodiscard]] Tensor contexts(const Tensor& x) const;
  [[nodiscard]] ConditionalEnergy::Given given(const Tensor& x,
                                               const Tensor& log_shares = {}) const {
    return network->given(contexts(x), log_shares, adjustment(x), context->usual());
  }
  [[nodiscard]] ConditionalEnergy::Given base_given(const Tensor& x,
                                                    const Tensor& log_shares = {}) const {
    return network->base_given(contexts(x), log_shares, adjustment(x), context->usual());
  }
  /// `[N, 2 + D]`: each row's energy in the data's units, and then its `Residuals`' energy and any
  /// values that the calibration reads.
  [[nodiscard]] Tensor block_energies(const Tensor& x, const Tensor& log_shares = {}) const;
  [[nodiscard]] Tensor energies_given(const ConditionalEnergy::Given& rows,
                                      const Tensor& cells) const;
  [[nodiscard]] Forecast block_forecast(const Tensor& x, const Tensor& shares, Estimator estimator,
                                        const Tensor& log_shares = {}) const;
  [[nodiscard]] static Residuals residuals_in(const Tensor& energies) {
    return {.energy = energies.select(1, 1), .values = energies.slice(1, 2)};
  }
  [[nodiscard]] Scores scores(const Tensor& x, const Tensor& energies) const;

  // The same for any number of rows.
  [[nodiscard]] Tensor energies(const Tensor& x, const Tensor& log_shares = {}) const;
  [[nodiscard]] Forecast forecast_by(const Tensor& x, const Tensor& shares, Estimator estimator,
                                     const Tensor& log_shares) const;
  /// The means and probabilities, without a correction, which moves them little.
  [[nodiscard]] Forecast rough_forecast(const Tensor& x, const Tensor& log_shares = {}) const;
  /// `[N, T]`: how each mean changes, or the probability of the level that becomes the likeliest.
  [[nodiscard]] Tensor moves(const Forecast& from, const Forecast& to) const;
  /// The rows with other `[N or 1, 1]` cells in one input. A date that a span is measured by is
  /// hidden instead, since another row's would make the span absurd.
  [[nodiscard]] Tensor with_other(const Tensor& x, std::int64_t input, const Tensor& cells) const;
  [[nodiscard]] std::int64_t block_rows() const;

  [[nodiscard]] Forecast forecast(const Tensor& x, const Tensor& shares,
                                  Estimator estimator) const override {
    return forecast_by(x, shares, estimator, {});
  }
  [[nodiscard]] Tensor outside_column(const Tensor& x) const override;
  [[nodiscard]] Tensor effects(const Tensor& x) const override;
  [[nodiscard]] Tensor draw_targets(const Tensor& x, Generator& generator) const override;

  [[nodiscard]] Scores assess(const Tensor& x) const override { return scores(x, energies(x)); }
  [[nodiscard]] Scores judge(const Tensor& x, const Tensor& /*energies*/ = {}) const override {
    return assess(x);
  }
  [[nodiscard]] Tensor marginal_energy(const Tensor& x) const override {
    return energies(x).select(1, 0);
  }
  [[nodiscard]] Tensor p_value(const Tensor& x) const override { return assess(x).p_value; }
  [[nodiscard]] Tensor sample_given(const Tensor& row, std::int64_t count,
                                    Generator& generator) const override;
  [[nodiscard]] Imputation impute(const Tensor& x, double level) const override;

  [[nodiscard]] nlohmann::json own_description() const override;
  void trace(traced::Tracer& tracer) const override;
  [[nodiscard]] std::string script() const override;

  [[nodiscard]] const InputMap& input_map() const {
    return dynamic_cast<const InputFeatures&>(context->named("inputs")).map;
  }

  [[nodiscard]] std::vector<std::int64_t> input_places() const {
    const auto all = inputs();
    return {values_of<std::int64_t>(all).begin(), values_of<std::int64_t>(all).end()};
  }

  std::shared_ptr<TargetMap> target_map;
  std::shared_ptr<ConditionalEnergy> network;
  std::shared_ptr<Extrapolation> extrapolation;  ///< May be null.
  /// For a user's energy alone: each target's mean, and then a usual value of each input.
  Tensor own_cells;

 protected:
  [[nodiscard]] NamedTensors own_tensors() const override;

 private:
  [[nodiscard]] ConditionalEnergy::Adjustment adjustment(const Tensor& x) const;
};

}  // namespace ergon
