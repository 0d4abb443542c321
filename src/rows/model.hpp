#pragma once

#include "archive/stored_model.hpp"
#include "columns/features.hpp"
#include "columns/rules.hpp"
#include "core/rows.hpp"
#include "rows/abilities.hpp"
#include "scoring/calibration.hpp"
#include "scoring/neighbours.hpp"
#include "scoring/p_values.hpp"
#include "scoring/scorer.hpp"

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

/// What every model of a table's rows is and does. `x` is checked, float64 and in the data's
/// units, and may have missing cells.
struct RowModel : StoredModel {
  [[nodiscard]] virtual Tensor marginal_energy(const Tensor& x) const = 0;

  /// `energies` are the rows' own, if those are known. The result has them too.
  [[nodiscard]] virtual Scores judge(const Tensor& x, const Tensor& energies = {}) const;
  /// The same, with the energies.
  [[nodiscard]] virtual Scores assess(const Tensor& x) const {
    return judge(x, marginal_energy(x));
  }
  [[nodiscard]] virtual Tensor p_value(const Tensor& x) const { return ranks(x, {}).select(1, 0); }
  /// The model must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Scorer> scorer() const;

  /// Of complete rows with these energies, before any neighbours have a say. It can be traced.
  [[nodiscard]] Tensor surprise(const Tensor& x, const Tensor& energies) const {
    return calibration->anomaly(calibration->statistics({residuals(x, energies)}));
  }

  /// What always held in its training rows.
  [[nodiscard]] virtual const Rules& rules() const;
  /// `anomalies`, raised for the rows that break one of those. It can be traced.
  [[nodiscard]] Tensor with_rules(const Tensor& x, const Tensor& anomalies) const {
    return rules().empty() ? anomalies : anomalies.maximum(rules().least_anomaly(x));
  }

  /// Null if it lacks this one of the abilities.
  template <class Ability>
  [[nodiscard]] const Ability* as() const {
    return dynamic_cast<const Ability*>(this);
  }
  /// Throws if it lacks the ability, and so cannot do `action`.
  template <class Ability>
  [[nodiscard]] const Ability& to(std::string_view action) const {
    if (const auto* able = as<Ability>()) return *able;
    throw bad_input("{} cannot {}: it {}. {}", source, action, purpose(), Ability::kRemedy);
  }
  /// What it does, to follow "it".
  [[nodiscard]] virtual std::string_view purpose() const { return "is a density of whole rows"; }

  /// If its first column holds the time: the usual step in that.
  [[nodiscard]] virtual std::optional<double> usual_step() const { return std::nullopt; }
  [[nodiscard]] bool has_clock() const { return usual_step().has_value(); }
  /// Whether a time of day alone is too little for it.
  [[nodiscard]] virtual bool needs_weekday() const { return false; }
  [[nodiscard]] bool has_targets() const { return targets.numel() > 0; }
  /// Empty for a model that has no graph.
  [[nodiscard]] virtual Dependencies dependencies() const { return {}; }

  [[nodiscard]] std::string script() const override;
  [[nodiscard]] nlohmann::json describe() const final;
  [[nodiscard]] NamedTensors tensors() const final;
  /// Takes the parts that every model of rows has. The context reads the columns at `given`.
  void restore(const Archive& stored, const std::vector<std::int64_t>& given = {});
  /// Calibrates the p-value and the anomaly on the energies of normal rows.
  void calibrate_on(const Tensor& x, const Tensor& energies);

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
  std::shared_ptr<Context> context = std::make_shared<Context>();
  std::shared_ptr<Calibration> calibration = std::make_shared<Calibration>();
  Tensor held_out_energies;  ///< Sorted.
  Tensor references;         ///< Made-up rows like the data, to calibrate incomplete ones.

  std::shared_ptr<Neighbours> neighbours;  ///< May be null.
  std::string series;                      ///< In a log, the column that names each row's machine.

 protected:
  [[nodiscard]] virtual NamedTensors own_tensors() const = 0;

  /// `Residuals::values` of complete rows, if it has any.
  [[nodiscard]] virtual Tensor residual_values(const Tensor& /*x*/) const { return {}; }

  /// Energies of incomplete rows that need only be good enough to rank them.
  [[nodiscard]] virtual Tensor ranking_energy(const Tensor& x) const { return marginal_energy(x); }
  /// Those that rank the rows that miss these cells.
  [[nodiscard]] virtual Tensor reference_rows(const Tensor& /*hidden*/) const { return references; }
  /// Whether it is so wide, and its energy so smooth, that `PatternReferences` may estimate them.
  [[nodiscard]] virtual bool estimates_references() const { return false; }

 private:
  [[nodiscard]] Residuals residuals(const Tensor& x, const Tensor& energies) const {
    return {.energy = energies,
            .values = calibration->reads_values() ? residual_values(x) : Tensor()};
  }

  /// `[N, 2]`: each energy's p-value and surprise, among reference rows that miss the same cells.
  [[nodiscard]] Tensor ranks(const Tensor& x, const Tensor& energies) const;

  PatternReferences patterns_{
      {.rows = [this](const Tensor& hidden) { return reference_rows(hidden); },
       .statistics = [this](const Tensor& x) { return ranking_energy(x).unsqueeze(1); },
       .summarise = ranking_of,
       .may_estimate = [this] { return estimates_references(); }}};
};

}  // namespace ergon
