#pragma once

#include <nlohmann/json.hpp>

#include "rows/forecast.hpp"
#include "rows/scorer.hpp"
#include "archive/stored_model.hpp"
#include "core/rows.hpp"
#include "ergon/model.hpp"
#include "ergon/samplers.hpp"
#include "scoring/calibrations.hpp"
#include "scoring/neighbours.hpp"
#include "scoring/tail.hpp"
#include "sampling/target.hpp"

namespace ergon {

/// Which columns depend on which.
struct Dependencies {
  struct Edge {
    std::int64_t from = 0;
    std::int64_t to = 0;
    double strength = 0;  ///< Of the strongest term that has both.
  };

  std::vector<std::string> names;
  std::vector<Edge> edges;  ///< Strongest first.
  bool directed = false;
};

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
      nullptr;  ///< For jumps between modes, if there can be several.
};

/// What every model of a table's rows is and does. `x` is checked, float64 and in the data's
/// units, and may have missing cells.
struct RowModel : StoredModel {
  [[nodiscard]] virtual Tensor marginal_energy(const Tensor& x) const = 0;
  [[nodiscard]] virtual Tensor marginal_score(const Tensor& x) const = 0;
  /// Of complete rows, for a picture. It may compute in float32.
  [[nodiscard]] virtual Evaluation evaluate_roughly(const Tensor& x) const;
  /// `energies` are the rows' own, if those are known. The result has them too.
  [[nodiscard]] virtual Scores judge(const Tensor& x, const Tensor& energies = {}) const;
  /// The same, with the energies.
  [[nodiscard]] virtual Scores assess(const Tensor& x) const {
    return judge(x, marginal_energy(x));
  }
  [[nodiscard]] virtual Tensor p_value(const Tensor& x) const { return ranks(x, {}).select(1, 0); }
  /// The model must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Scorer> scorer() const { return make_row_scorer(*this); }

  [[nodiscard]] virtual Tensor sample(std::int64_t count, Generator& generator) const = 0;

  /// The same by chains of the named sampler, which it diagnoses. Only `train`'s densities have it.
  [[nodiscard]] virtual Samples sample_by(std::string_view sampler, std::int64_t count,
                                          const ProgressCallback& progress,
                                          Generator& generator) const;

  /// `given` is one row.
  [[nodiscard]] virtual Tensor sample_given(const Tensor& given, std::int64_t count,
                                            Generator& generator) const = 0;
  /// `[N, count, D]`: each row, with its missing cells drawn.
  [[nodiscard]] virtual Tensor completions(const Tensor& x, std::int64_t count,
                                           Generator& generator) const;
  [[nodiscard]] virtual Imputation impute(const Tensor& x, double level) const = 0;

  // These throw unless it `is_predictor`. They ignore the targets' cells.
  /// With the quantiles at `[Q]` shares, if those are defined.
  [[nodiscard]] virtual Forecast forecast(const Tensor& x, const Tensor& shares) const;
  /// `[N]`: whether each row's inputs are unlike those that it was trained on.
  [[nodiscard]] virtual Tensor is_outside(const Tensor& x) const {
    return forecast(x, {}).estimates;
  }
  /// `x` with a draw of each row's targets.
  [[nodiscard]] virtual Tensor draw_targets(const Tensor& x, Generator& /*generator*/) const {
    return is_outside(x);
  }

  // These throw unless it `is_crf`.
  [[nodiscard]] virtual Tensor best(const Tensor& x) const;
  /// `[N, L]`: the probability of each level of each target, whose cells in `x` are missing.
  [[nodiscard]] virtual Tensor level_probabilities(const Tensor& x) const { return best(x); }
  /// What each row's other columns add to the energy of its targets.
  [[nodiscard]] virtual Tensor context(const Tensor& x) const { return best(x); }

  /// For a model whose columns are all continuous. `draws` are some of its own.
  [[nodiscard]] virtual LatentSpace latent_space(const Tensor& draws) const;

  /// What a user should know before trusting values that are imputed in these rows.
  [[nodiscard]] virtual std::vector<std::string> imputation_doubts(const Tensor& /*x*/) const {
    return {};
  }

  /// The places of the columns whose density is smooth enough to map.
  [[nodiscard]] virtual Tensor smooth_columns() const { return continuous_columns(levels); }

  // Empty for a model that has no graph.
  [[nodiscard]] virtual Dependencies dependencies() const { return {}; }
  [[nodiscard]] virtual std::vector<Margin> margins() const { return {}; }

  [[nodiscard]] std::string script() const override;

  [[nodiscard]] nlohmann::json describe() const final;
  [[nodiscard]] bool has_targets() const { return targets.numel() > 0; }
  [[nodiscard]] bool is_crf() const { return has_targets() && !is_predictor; }
  /// The places of the columns that are no `targets`.
  [[nodiscard]] Tensor inputs() const;
  /// Whole rows from those cells, with the targets missing.
  [[nodiscard]] Tensor with_inputs(const Tensor& cells) const {
    return cells.new_full({cells.size(0), std::ssize(columns)}, NAN)
        .index_copy_(1, inputs(), cells);
  }
  [[nodiscard]] std::vector<std::string> names_at(const Tensor& places) const;
  [[nodiscard]] Levels levels_at(const Tensor& places) const;
  [[nodiscard]] std::vector<std::size_t> places_of_dates() const;

  std::vector<std::string> columns;
  Levels levels;
  std::vector<std::string> dates;
  bool scores_unseen_levels = false;  ///< As the index after the last.
  /// The places of the columns that it models given the others. None if it models them all.
  Tensor targets = at::empty({0}, at::kLong);
  bool is_predictor = false;  ///< Whether `train` made it with those.
  Tensor held_out_energies;   ///< Sorted.
  Tensor references;          ///< Made-up rows like the data, to calibrate incomplete ones.

  std::shared_ptr<Neighbours> neighbours;  ///< May be null.
  /// In a model of a log, the first column holds the time, and this one names each row's machine.
  bool has_clock = false;
  std::string series;

 protected:
  /// Energies of incomplete rows that need only be good enough to rank them.
  [[nodiscard]] virtual Tensor ranking_energy(const Tensor& x) const { return marginal_energy(x); }
  /// Those that rank the rows that miss these cells.
  [[nodiscard]] virtual Tensor reference_rows(const Tensor& /*hidden*/) const { return references; }
  /// Whether it is so wide, and its energy so smooth, that `PatternReferences` may estimate them.
  [[nodiscard]] virtual bool estimates_references() const { return false; }

 private:
  /// `[N, 2]`: each energy's p-value and surprise, among reference rows that miss the same cells.
  [[nodiscard]] Tensor ranks(const Tensor& x, const Tensor& energies) const;

  PatternReferences patterns_{
      {.rows = [this](const Tensor& hidden) { return reference_rows(hidden); },
       .statistics = [this](const Tensor& x) { return ranking_energy(x).unsqueeze(1); },
       .summarise = ranking_of,
       .may_estimate = [this] { return estimates_references(); }}};
  mutable std::once_flag has_tail_;
  mutable Tensor tail_;  // Of `held_out_energies`.
};

}  // namespace ergon
