#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ergon/options.hpp"

namespace ergon {

struct RowModel;
class Scorer;

/// Each is shaped like the rows that were given, and the first three equal them in every observed
/// cell. A row that the model rules out stays as it was.
struct Imputation {
  at::Tensor mean;  ///< The conditional mean, a valid value near it, or the likeliest level.
  at::Tensor low;   ///< The ends of a central interval; NaN for a level.
  at::Tensor high;
  at::Tensor probability = {};  ///< Of a level; NaN for a mean, and 1 in an observed cell.
};

/// What a predictor expects of each row's T targets, in the order of `Model::targets`.
struct Prediction {
  at::Tensor estimate;  ///< `[N, T]`. A category's is a level's index.
  at::Tensor low;       ///< The ends of a central interval; NaN for a category.
  at::Tensor high;
  at::Tensor probabilities;  ///< `[N, L]`: of each level of each categorical target, in order.
  at::Tensor outside;        ///< `[N]` booleans: whether the inputs are unlike those of training.
  at::Tensor outside_column = {};  ///< `[N]`: the place in `columns()` that is most so, or −1.
};

/// A density over a table's rows. It is immutable, cheap to copy, and safe to use from several
/// threads.
///
/// `x` is `[N, D]`, float32 or float64, in the data's own units and in the order of `columns()`.
/// Results have the type and device of `x`. A category is its index in `levels()`. For a model from
/// `train`, the index after the last stands for any level that it has not seen.
///
/// NaN is a missing cell: a row is then judged by the marginal density of its other cells. A model
/// from `train` estimates that by importance sampling, with the same draws at every call.
class Model {
 public:
  /// Reads a model file and verifies its checksum.
  [[nodiscard]] static Model load(const std::filesystem::path& path);

  /// Writes a TorchScript file. An existing file is replaced whole or not at all.
  void save(const std::filesystem::path& path) const;

  /// `[N]` energies: −log p(x) up to a constant.
  [[nodiscard]] at::Tensor energy(const at::Tensor& x) const;

  /// `[N, D]` gradients of log p(x), NaN in categorical columns. Works under no-grad and inference
  /// mode.
  [[nodiscard]] at::Tensor score(const at::Tensor& x) const;

  /// `[N]` normalised log-densities. Throws unless `summary().log_z.trusted`.
  [[nodiscard]] at::Tensor log_prob(const at::Tensor& x) const;

  /// `[N]` shares of reference rows that were at least as unlikely, counting the row itself as one.
  /// `train` holds those out, and `fit` draws them from its own rows.
  [[nodiscard]] at::Tensor p_value(const at::Tensor& x) const;

  /// `[N]` anomaly scores: −log10 of the share of normal rows that look at least as strange, so 2
  /// is one in a hundred. It ranks better than the energy, and has no ceiling.
  [[nodiscard]] at::Tensor anomaly(const at::Tensor& x) const;

  /// `[count, D]` float64 draws.
  [[nodiscard]] at::Tensor sample(std::int64_t count, std::uint64_t seed = 0) const;

  /// `[count, D]` float64 draws that agree with `given`, a `[D]` row with NaN in each free cell.
  [[nodiscard]] at::Tensor sample(std::int64_t count, const at::Tensor& given,
                                  std::uint64_t seed = 0) const;

  /// Fills missing cells. Each interval holds `level` of the conditional probability.
  [[nodiscard]] Imputation impute(const at::Tensor& x, double level = 0.9) const;

  // A predictor is a model that was trained with `targets`. Its energies and densities are of those
  // given the other columns, its inputs. It has no `score`. For these four, `x` has either the
  // inputs alone or all of the columns, and the targets' cells are then ignored.

  /// Each interval holds `level` of the probability. `estimate` is "mean", "median" or "mode". By
  /// default it is the mean, or the mode where the mean itself could hardly occur.
  [[nodiscard]] Prediction predict(const at::Tensor& x, double level = 0.9,
                                   std::string_view estimate = {}) const;
  /// `[N, T, inputs]`: how far each input moves each mean from where that input's usual values
  /// would put it. For a category it is the likeliest level's probability that moves.
  [[nodiscard]] at::Tensor explain(const at::Tensor& x) const;
  /// `[N, T, Q]`: the values that have these shares of the probability at or below them.
  [[nodiscard]] at::Tensor quantiles(const at::Tensor& x, const std::vector<double>& shares) const;
  /// `[N, T]`: one joint draw for each row.
  [[nodiscard]] at::Tensor sample_targets(const at::Tensor& x, std::uint64_t seed = 0) const;

  /// The names of the columns that a predictor or a CRF models. Empty for any other model.
  [[nodiscard]] std::vector<std::string> targets() const;

  /// For a CRF: `x` with its label columns set to their likeliest combination. If their
  /// junction tree has over 2²¹ cells, each gets its own likeliest level.
  [[nodiscard]] at::Tensor best(const at::Tensor& x) const;

  /// The columns' names, and each one's categories.
  [[nodiscard]] const std::vector<std::string>& columns() const;
  [[nodiscard]] const Levels& levels() const;
  /// The names of the columns whose cells are seconds since 1970 began.
  [[nodiscard]] const std::vector<std::string>& dates() const;

  /// Whether it was trained with a `time`, which is then its first column. It takes the rows of
  /// `x` for one machine's log from its start, and judges each given those before it. It has no
  /// `score`, `sample` or `impute`.
  [[nodiscard]] bool is_log() const;

  /// How the fit went, and how far to trust it.
  [[nodiscard]] const Summary& summary() const;

  /// The columns, architecture, settings and summary, as the JSON that the model file holds.
  [[nodiscard]] std::string describe() const;

  // For Ergon's own use.
  explicit Model(std::shared_ptr<const RowModel> stored) : stored_(std::move(stored)) {}
  [[nodiscard]] const RowModel& stored() const { return *stored_; }

 private:
  std::shared_ptr<const RowModel> stored_;
};

/// What a model says of one row.
struct Reading {
  double log_density = 0;  ///< NaN unless log Z is trusted.
  double p_value = 0;
  double anomaly = 0;

  // In a log, episodes are numbered from 1, and 0 is none.
  std::int64_t episode = 0;  ///< The newest that is open.
  std::int64_t opened = 0;   ///< By this row.
  std::int64_t closed = 0;
  bool learnt = false;  ///< Whether it would have paged, had its like not come and gone before.
  std::int64_t culprit = -1;   ///< If it opened one: the place in `columns()` most at fault.
  std::string_view kind = {};  ///< And how, such as "spike" or "frozen".
};

/// What a model remembers of one machine's log. Keep one for each machine, on one thread at a time.
class LogState {
 public:
  /// At a lower `rate` it pages less, as `eval` does.
  explicit LogState(Model model, double rate = 0.01);
  LogState(LogState&& other) noexcept;
  LogState& operator=(LogState&& other) noexcept;
  ~LogState();

  /// Judges the next `[D]` row, and remembers it.
  Reading step(const at::Tensor& row);

 private:
  Model model_;
  std::unique_ptr<Scorer> scorer_;
};

}  // namespace ergon
