#pragma once

#include <torch/nn/module.h>

#include "core/catalogue.hpp"
#include "core/tensor.hpp"

namespace ergon {

/// The weight of the latest row in an average over time, which so spans about ten rows.
inline constexpr double kAverageRate = 0.1;

/// How some rows differ from what a model expects of them.
struct Residuals {
  /// `[N]`, in units of each row's own spread, so that a row is not strange merely for being hard
  /// to predict.
  Tensor energy;
  Tensor values = {};  ///< `[N, D]`: about standard normal, and 0 where a coordinate is missing.

  // Only a log has these.
  Tensor is_missing = {};
  Tensor deviations = {};  ///< What the whitened residuals were divided by.
  Tensor whitening = {};   ///< `[D, D]`, from the columns' own residuals.

  [[nodiscard]] Residuals select(const Tensor& rows) const;

  /// For whitened residuals that are `standard` times `scales`: each column's distance from its
  /// mean given the others, and the precision there.
  [[nodiscard]] std::pair<Tensor, Tensor> given_the_others(const Tensor& standard,
                                                           const Tensor& scales) const;
  /// What the square of that distance, in deviations, has over 1.
  [[nodiscard]] Tensor excess_squares(const Tensor& standard, const Tensor& scales) const;
};

/// One way in which a row can be strange. All but `fit` are traced.
class Statistic : public torch::nn::Module {
 public:
  /// `[N]`, where higher is stranger. `averages` are those of its `evidence`, up to each row.
  [[nodiscard]] virtual Tensor value(const Residuals& rows, const Tensor& averages) const = 0;

  /// `[N, D]`: how much hiding each of a log's numbers would take off the value.
  [[nodiscard]] virtual Tensor shares(const Residuals& rows, const Tensor& /*averages*/) const {
    return rows.excess_squares(rows.values, rows.deviations) / 2;
  }

  /// `[N, D]`: what is averaged over time, if its kind `has_memory`.
  [[nodiscard]] virtual Tensor evidence(const Residuals& rows) const { return rows.values; }

  /// Sets its buffers from normal rows.
  virtual void fit(const Residuals& /*rows*/, const Tensor& /*averages*/) {}
};

struct StatisticKind {
  std::string_view name;
  std::shared_ptr<Statistic> (*make)() = nullptr;
  bool has_memory = false;  ///< If so, it is for logs alone.
};

/// The first is the energy.
std::vector<StatisticKind> statistic_kinds();

}  // namespace ergon
