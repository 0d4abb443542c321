#include "report/verdict.hpp"

#include "core/tensor.hpp"

namespace ergon::report {
namespace {

std::string_view estimate_name(const Fit& fit) {
  if (fit.estimate == "mle") return "maximum-likelihood estimate";
  return fit.estimate == "map" ? "posterior mode (MAP)" : "posterior mean";
}

std::string method_line(const Summary& summary, const Fit& fit) {
  if (fit.estimate == "given") return "network, with the BIF file's own tables";
  const auto family = fit.family == "chain_crf" ? "chain crf" : fit.family;
  if (fit.method == "neural")
    return fmt::format("{} with a network, in {} steps", family, summary.steps);
  const auto what = fmt::format("{}, the {}", family, estimate_name(fit));
  if (!fit.objective) return what + ", in closed form";
  return fmt::format("{}, by the method {} in {} steps{}", what, fit.method, summary.steps,
                     fit.reason.empty() ? "" : "; chosen as " + fit.reason);
}

}  // namespace

std::vector<Finding> fit_findings(const Summary& summary, const Fit& fit) {
  std::vector<Finding> lines{{"Fit", method_line(summary, fit)}};
  if (fit.rows > 0) {
    const auto* unit = fit.family == "chain_crf" ? "sequence" : "row";
    lines.emplace_back(
        "Likelihood",
        fmt::format("{0:.6f} nats a {1}, on the {2:.10g} {1}s of the fit, with {3} {4}",
                    fit.log_likelihood, unit, fit.rows, fit.free_parameters,
                    fit.family.ends_with("crf") ? "features" : "free parameters"));
  }
  if (fit.objective && fit.estimate != "mle" && fit.method != "neural")
    lines.emplace_back("Objective", fmt::format("{:.6f}, with the prior", *fit.objective));
  if (fit.g2 && fit.df && *fit.df > 0) {
    auto line = fmt::format("{:.6f} on {} degrees of freedom", *fit.g2, *fit.df);
    // The chi-squared law needs several rows to a cell.
    if (fit.estimate == "mle" &&
        fit.rows >= 5 * static_cast<double>(*fit.df + fit.free_parameters + 1))
      line += fmt::format(", p = {:.3g}",
                          scalar(at::igammac(at::tensor(static_cast<double>(*fit.df) / 2),
                                             at::tensor(*fit.g2 / 2))));
    lines.emplace_back("G²", line);
  }
  return lines;
}

std::string fit_doubts(const Summary& summary, const Fit& fit) {
  std::string text;
  if (summary.stop_reason == StopReason::interrupted) text += " The fit was cut short.";
  if (summary.stop_reason == StopReason::step_limit && fit.method != "neural")
    text += " The steps ran out, and the optimum may be further on: try more `steps`.";
  if (summary.rollbacks > 0 || summary.stop_reason == StopReason::diverged)
    text += " The fit was unstable, so a better one may exist.";
  if (summary.chains.draws > 0 && !summary.chains.mixed)
    text += " The Gibbs chains mixed slowly, so a better fit may exist.";
  if (fit.estimate == "mle" && fit.rows < 3 * static_cast<double>(fit.free_parameters))
    text += " There are few rows for so many parameters: a prior would help.";
  return text;
}

}  // namespace ergon::report
