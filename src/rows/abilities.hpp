#pragma once

#include "ergon/model.hpp"
#include "ergon/samplers.hpp"
#include "sampling/target.hpp"

// What a model of rows may be able to do. `x` is as for `RowModel`.
namespace ergon {

/// What a predictor expects of each row's T targets.
struct Forecast {
  Tensor estimates;      ///< `[N, T]`
  Tensor quantiles;      ///< `[N, T, Q]`: valid values, or NaN for a category.
  Tensor probabilities;  ///< `[N, L]`: of each level of each category, in order.
};

/// What stands for a target's whole distribution. A category's mean and median are its likeliest
/// level.
enum class Estimator : std::uint8_t {
  usual,  ///< The mean, or the mode where the mean could hardly occur.
  mean,
  median,
  mode  ///< Of all targets together.
};

/// Throws for a name that `estimate` does not take. With none, it is the usual one.
Estimator estimator_named(std::string_view name);

/// The quantiles that end a central interval. Throws unless `level` is between 0 and 1.
Tensor interval_shares(double level);
/// Throws unless each is between 0 and 1.
Tensor checked_shares(const std::vector<double>& shares);

/// The shares of each combination of some categorical columns, whose last varies fastest.
struct Margin {
  std::vector<std::size_t> columns;
  std::vector<double> data;  ///< Empty unless the model stores them.
  std::vector<double> model;
};

/// A model in coordinates z where it is about round. The model must outlive it.
struct LatentSpace {
  std::shared_ptr<Target> target;        ///< The density of z, in float64.
  std::shared_ptr<Target> quick_target;  ///< The same, but it may compute in float32.
  Layout layout;
  AutogradTarget::Function encode;
  AutogradTarget::Function decode;
  AutogradTarget::Function energy_offset;  ///< Of x: what its energy has more than z's.
  std::shared_ptr<Density> proposal =
      nullptr;              ///< For jumps between modes, if there can be several.
  bool has_spikes = false;  ///< Whether the density of x has them, at values that repeat.
};

/// It is a density of whole rows.
struct Joint {
  static constexpr std::string_view kRemedy =
      "For that, use the command train, without `time` or `target`.";
  virtual ~Joint() = default;

  [[nodiscard]] virtual Tensor marginal_score(const Tensor& x) const = 0;
  /// Of complete rows, for a picture. It may compute in float32.
  [[nodiscard]] virtual Evaluation evaluate_roughly(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor sample(std::int64_t count, Generator& generator) const = 0;
  /// For a model whose columns are all continuous. `draws` are some of its own.
  [[nodiscard]] virtual LatentSpace latent_space(const Tensor& draws) const = 0;
  /// The places of the columns whose density is smooth enough to map.
  [[nodiscard]] virtual Tensor smooth_columns() const = 0;
  [[nodiscard]] virtual std::vector<Margin> margins() const = 0;
};

/// It draws by chains of any sampler, and diagnoses them.
struct Chained {
  static constexpr std::string_view kRemedy = "That takes a density that train made of a table.";
  virtual ~Chained() = default;

  [[nodiscard]] virtual Samples sample_by(std::string_view sampler, std::int64_t count,
                                          const ProgressCallback& progress,
                                          Generator& generator) const = 0;
};

/// It draws or estimates a row's missing cells, from the others.
struct Completing {
  static constexpr std::string_view kRemedy = "For that, train a model without `time`.";
  virtual ~Completing() = default;

  /// `given` is one row.
  [[nodiscard]] virtual Tensor sample_given(const Tensor& given, std::int64_t count,
                                            Generator& generator) const = 0;
  /// `[N, count, D]`: each row, with its missing cells drawn.
  [[nodiscard]] virtual Tensor completions(const Tensor& x, std::int64_t count,
                                           Generator& generator) const;
  [[nodiscard]] virtual Imputation impute(const Tensor& x, double level) const = 0;
  /// What a user should know before trusting values that are imputed in these rows.
  [[nodiscard]] virtual Notices imputation_doubts(const Tensor& /*x*/) const { return {}; }
};

/// It predicts its targets. These ignore the targets' own cells.
struct Forecasting {
  static constexpr std::string_view kRemedy = "For that, train a model with `target`.";
  virtual ~Forecasting() = default;

  /// With the quantiles at `[Q]` shares, if those are defined.
  [[nodiscard]] virtual Forecast forecast(const Tensor& x, const Tensor& shares,
                                          Estimator estimator) const = 0;
  /// `[N]`: the column that most makes each row unlike those of training, or −1 if it is like them.
  [[nodiscard]] virtual Tensor outside_column(const Tensor& x) const = 0;
  [[nodiscard]] Tensor is_outside(const Tensor& x) const { return outside_column(x) >= 0; }
  /// As `Model::explain`.
  [[nodiscard]] virtual Tensor effects(const Tensor& x) const = 0;
  /// `x` with a draw of each row's targets.
  [[nodiscard]] virtual Tensor draw_targets(const Tensor& x, Generator& generator) const = 0;
};

/// It finds the likeliest set of labels for its targets.
struct Labelling {
  static constexpr std::string_view kRemedy = "Only a CRF has labels.";
  virtual ~Labelling() = default;

  [[nodiscard]] virtual Tensor best(const Tensor& x) const = 0;
  /// `[N, L]`: the probability of each level of each target, whose cells in `x` are missing.
  [[nodiscard]] virtual Tensor level_probabilities(const Tensor& x) const = 0;
  /// What each row's other columns add to the energy of its targets.
  [[nodiscard]] virtual Tensor unary_terms(const Tensor& x) const = 0;
};

}  // namespace ergon
