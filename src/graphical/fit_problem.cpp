#include "graphical/fit_problem.hpp"

#include <array>
#include <set>

#include "core/catalogue.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "core/utf8.hpp"
#include "training/checks.hpp"

namespace ergon {
namespace {

struct EstimateKind {
  std::string_view name;
  graphs::Estimator estimator;
};

constexpr std::array kEstimates{
    EstimateKind{.name = "mle", .estimator = graphs::Estimator::mle},
    EstimateKind{.name = "map", .estimator = graphs::Estimator::map},
    EstimateKind{.name = "mean", .estimator = graphs::Estimator::mean},
};

/// Returns whether any value is set.
bool check_prior(const Prior& prior, std::size_t continuous) {
  bool any = false;
  const auto check = [&](std::string_view name, const std::vector<double>& values, double above) {
    for (const double value : values) {
      any = true;
      if (value > above && std::isfinite(value)) continue;
      throw bad_input(
          "the prior's {} is {}, but it must be finite and above {}, or there is no such "
          "distribution.",
          name, value, above);
    }
  };
  check("Dirichlet value", prior.dirichlet, 0);
  check("mean", prior.mean, -HUGE_VAL);
  check("scale", prior.scale, 0);
  for (const auto& [name, value] :
       {std::pair("count", prior.count), std::pair("shape", prior.shape), std::pair("df", prior.df),
        std::pair("variance", prior.variance)}) {
    if (value) check(name, {*value}, 0);
  }
  for (const auto size : {prior.mean.size(), prior.scale.size()}) {
    if (size > 1 && size != continuous)
      throw bad_input(
          "the prior lists {} values for {} continuous columns. Give one, or one for each.", size,
          continuous);
  }
  return any;
}

}  // namespace

FitProblem::FitProblem(const Tensor& data, const Tensor& row_weights, const FitOptions& chosen)
    : options(&chosen),
      reporter(chosen.progress, chosen.family == "crf" ? chosen.team : nullptr),
      x(data.detach().to(at::kCPU, at::kDouble).contiguous()) {
  variables.names = column_names(chosen.columns, x.sizes(), kMostFileColumns);
  variables.levels = checked_levels(chosen.levels, variables.names);
  require_cells(x, variables.names, variables.levels, "fit");
  weights = checked_weights(row_weights, x.size(0));
  if (total_weight() == 0) throw bad_input("there is no row with a weight above 0. Add the data.");
  if (std::isinf(total_weight()))
    throw bad_input("the weights are too large to add up. Scale them down.");

  const auto continuous = std::ranges::count_if(variables.levels, &std::vector<std::string>::empty);
  if (chosen.family != "crf")
    require_within<std::int64_t>("the number of continuous columns", continuous, 0, kMostColumns);
  const bool has_prior = check_prior(chosen.prior, continuous);
  fit.family = chosen.family;
  fit.estimate = chosen.estimate.value_or(has_prior ? "map" : "mle");
  estimator = find_in(kEstimates, fit.estimate, "estimate").estimator;
  if (has_prior && estimator == graphs::Estimator::mle)
    throw bad_input("the MLE takes no prior. Leave the prior out, or use `estimate = map`.");
  check_options(chosen);
}

graphs::Rows FitProblem::rows() const {
  return {.values = values_of(x), .width = variables.names.size(), .weights = values_of(weights)};
}

void FitProblem::keep_rows(const Tensor& is_kept, Notices& notices, std::string_view have) {
  const auto kept = is_kept.nonzero().flatten();
  if (kept.size(0) == x.size(0)) return;
  notices.emplace_back("rows_left_out", fmt::format("Left out {} of {} rows, which have {}.",
                                                    x.size(0) - kept.size(0), x.size(0), have));
  x = x.index_select(0, kept);
  weights = weights.index_select(0, kept);
  if (total_weight() == 0)
    throw bad_input(
        "no row is complete, and this model leaves out rows with {}. Fill them in, or leave out a "
        "sparse column.",
        have);
}

Tensor FitProblem::resample(std::int64_t count, Generator& generator) const {
  const auto marks = (at::randperm(count, generator, at::kDouble) + 0.5) *
                     (total_weight() / static_cast<double>(count));
  return x.index_select(0, at::searchsorted(weights.cumsum(0), marks).clamp_max(x.size(0) - 1));
}

std::vector<std::string> estimate_names() { return names_in(kEstimates); }

FieldMethod choose_field_method(const std::optional<std::string>& wanted,
                                const graphs::Elimination& plan, double quick_cells) {
  const auto size = fmt::format("the graph has tree width {}, and its junction tree {:.3g} cells",
                                plan.width, plan.cells);
  if (!wanted) return {.name = plan.cells <= quick_cells ? "exact" : "sml", .reason = size};
  if (*wanted != "sml" && plan.cells > kMostTreeCells) {
    throw bad_input(
        "the method {} would not fit in memory: {}, where the limit is {:.3g}. Use `method = sml`.",
        *wanted, size, static_cast<double>(kMostTreeCells));
  }
  return {.name = *wanted, .reason = {}};
}

double field_learning_rate(const graphs::FactorGraph& graph) {
  std::vector<double> terms(graph.variables());
  for (const auto& factor : graph.factors()) {
    for (const auto variable : factor.scope) ++terms[variable];
  }
  return 0.06 / std::max(10.0, std::ranges::max(terms));
}

}  // namespace ergon
