#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graphical/exact/closed_forms.hpp"
#include "graphical/exact/elimination.hpp"
#include "rows/model.hpp"
#include "training/progress_reporter.hpp"

namespace ergon {

/// The rows and options of a fit, checked.
struct FitProblem {
  /// `row_weights` may be undefined. `chosen` must outlive this.
  FitProblem(const Tensor& data, const Tensor& row_weights, const FitOptions& chosen);

  [[nodiscard]] graphs::Rows rows() const;
  [[nodiscard]] double total_weight() const { return scalar(weights.sum()); }

  /// Leaves out the rows that are not `is_kept`, and says in `notices` what they `have`.
  void keep_rows(const Tensor& is_kept, Notices& notices, std::string_view have = "missing cells");
  void keep_whole_rows(Notices& notices) { keep_rows(x.isnan().any(1).logical_not(), notices); }

  /// `count` rows in random order, each about as often as its weight says.
  [[nodiscard]] Tensor resample(std::int64_t count, Generator& generator) const;

  const FitOptions* options;
  ProgressReporter reporter;
  graphs::Variables variables;
  Tensor x;  ///< Contiguous float64.
  Tensor weights;
  graphs::Estimator estimator = graphs::Estimator::mle;
  Fit fit;  ///< Each stage fills in what it knows.
};

/// What fitting one family gives.
struct Fitted {
  graphs::GraphicalModel model = {};
  graphs::Tables margins = {};  ///< The data's.
  Summary summary = {};
};

std::vector<std::string> estimate_names();

/// A Markov random field over categorical columns.
Fitted fit_field(FitProblem& problem, Generator& generator);

/// A conditional random field over some of a table's columns, given the others.
std::shared_ptr<RowModel> fit_crf(FitProblem& problem, Generator& generator);

struct FieldMethod {
  std::string name;
  std::string reason;  ///< Empty if the user chose it.

  [[nodiscard]] std::string announcement() const {
    return "Fitting by the method " + name + ": " + reason + ".";
  }
};

/// Checks the user's choice against the graph's tree width, or chooses: "exact" up to
/// `quick_cells` in the junction tree, and "sml" past that.
FieldMethod choose_field_method(const std::optional<std::string>& wanted,
                                const graphs::Elimination& plan, double quick_cells);

/// Adam's rate for a field's tables. All of a variable's terms can push it the same way at once,
/// and the chains cannot follow a large push.
double field_learning_rate(const graphs::FactorGraph& graph);

}  // namespace ergon
