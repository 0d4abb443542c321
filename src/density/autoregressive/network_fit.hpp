#pragma once

#include <random>

#include "core/tensor.hpp"
#include "kernels/autoregression.hpp"

namespace ergon {

/// Trains one variable's network. The networks share no weights, so each has its own best step.
class NetworkFit {
 public:
  struct Settings {
    std::size_t batch = 0;
    double rate = 0;
    double decay = 0;
    double lasso = 0;
    std::uint64_t seed = 0;
  };

  /// The first `training_rows` of `rows` train it, and the rest validate. References must outlive
  /// this.
  NetworkFit(const kernel::Autoregression<float>& model, std::size_t variable,
             const kernel::EncodedRows<float>& rows, std::size_t training_rows,
             const Settings& settings);

  /// Takes `steps`, while the run's progress goes `from` one share `to` another.
  void advance(std::int64_t steps, double from, double to);
  /// Keeps the averaged weights if they are the best so far, and stops once they have long been no
  /// better.
  void check();
  void stop() { is_done_ = true; }
  /// Whether it has gained much over its last few checks.
  [[nodiscard]] bool is_learning() const;

  [[nodiscard]] const Tensor& best_weights() const { return best_; }
  /// Their mean log-density on the validation rows.
  [[nodiscard]] double best_likelihood() const { return highest_; }

 private:
  [[nodiscard]] kernel::NetworkView view(std::span<float> weights) const {
    return {.model = model_, .variable = variable_, .weights = weights.data()};
  }

  const kernel::Autoregression<float>* model_;
  std::size_t variable_;
  const kernel::EncodedRows<float>* rows_;
  Settings settings_;
  std::mt19937_64 engine_;
  std::vector<std::uint32_t> training_;
  std::vector<std::uint32_t> validation_;
  std::size_t next_ = 0;  // Among the training rows.
  std::size_t steps_ = 0;

  // Tensors, since those are aligned.
  Tensor weights_;
  Tensor average_;
  Tensor best_;
  Tensor gradient_;
  Tensor means_;
  Tensor squares_;

  std::vector<double> history_;  // Of `highest_`, before each check.
  double highest_ = -HUGE_VAL;
  double mark_ = -HUGE_VAL;  // The likelihood at the last real gain.
  int failures_ = 0;
  bool is_done_ = false;
};

}  // namespace ergon
