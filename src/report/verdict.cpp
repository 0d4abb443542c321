#include "report/verdict.hpp"

#include <fmt/format.h>
#include <ranges>

#include "core/text/names.hpp"
#include "inference/diagnostics.hpp"
#include "rows/prediction_scores.hpp"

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

/// Sentences that each start with a space.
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

std::string_view why_it_stopped(StopReason reason) {
  switch (reason) {
    case StopReason::converged:
      return "until the validation likelihood stopped rising";
    case StopReason::step_limit:
      return "to the step limit";
    case StopReason::time_limit:
      return "to the time limit";
    case StopReason::interrupted:
      return "until interrupted";
    case StopReason::diverged:
      return "until it had diverged too often";
  }
  return {};
}

std::string training_line(const Summary& summary) {
  auto line = fmt::format("{} steps on {} {}, {}; kept step {}", summary.steps,
                          summary.training_rows, summary.denoising ? "images" : "rows",
                          why_it_stopped(summary.stop_reason), summary.best_step);
  if (summary.denoising) replace_all(line, "likelihood", "PSNR");
  if (summary.rollbacks > 0) {
    line += fmt::format("; diverged and rolled back {} time{}", summary.rollbacks,
                        summary.rollbacks == 1 ? "" : "s");
  }
  return line;
}

std::string likelihood_line(const Summary& summary) {
  const auto& [value, error] = summary.validation_log_likelihood;
  return fmt::format("{:.4f} ± {:.4f} nats a row, on {} validation rows", value, error,
                     summary.validation_rows);
}

std::string base_name(const Summary& summary) {
  return summary.baseline == "autoregressive" ? "autoregressive base" : summary.baseline;
}

std::string gain_line(const Summary& summary) {
  return fmt::format("{:+.4f} ± {:.4f} over the {} alone",
                     std::round(1e4 * summary.gain.value) / 1e4 + 0.0, summary.gain.error,
                     base_name(summary));
}

std::string log_z_line(const LogZ& log_z) {
  if (log_z.error == 0) return fmt::format("{:.4f}, exactly, by {}", log_z.value, log_z.method);
  return fmt::format("{:.4f} ± {:.4f}, by {}: {}", log_z.value, log_z.error, log_z.method,
                     log_z.trusted ? "trusted" : "NOT trusted, because " + log_z.doubt);
}

std::string checks_line(const std::vector<FitCheck>& checks, std::string_view noun = "row") {
  std::vector<std::string> items;
  for (const auto& [name, value, columns, warning] : checks) {
    if (name == "discrimination")
      items.push_back(fmt::format("samples are told from {}s with AUROC {:.2f}", noun, value));
    if (name == "stray_samples")
      items.push_back(fmt::format("{:.0f}% of samples stray", 100 * value));
    if (name == "copying")
      items.push_back(
          fmt::format("{:.0f}% are too near a training {}", 100 * std::max(value, 0.0), noun));
    if (name == "later_alarms")
      items.push_back(fmt::format("{:.1f}% of its last quarter would raise an alarm meant for 1%",
                                  100 * value));
    if (name == "calibration")
      items.push_back(fmt::format("{:.0f}% of rows are in the model's 5% tail", 100 * value));
  }
  return fmt::to_string(fmt::join(items, "; "));
}

std::vector<Finding> image_findings(const Summary& summary, const Denoising& denoising) {
  if (summary.training_rows == 0) return {};
  std::vector<Finding> lines{
      {"Denoising",
       fmt::format("from {:.2f} to {:.2f} dB at a noise of {:.3f}, on {}{} images",
                   denoising.noisy_psnr, denoising.psnr, denoising.noise,
                   summary.checks.empty() ? "crops of " : "", summary.validation_rows)}};
  if (summary.steps > 0) lines.emplace(lines.begin(), "Training", training_line(summary));
  if (!summary.checks.empty()) lines.emplace_back("Checks", checks_line(summary.checks, "image"));
  for (const auto& check : summary.checks | std::views::drop(1)) {
    if (!check.warning.empty()) lines.emplace_back("Warning", check.warning);
  }
  return lines;
}

/// The inputs that matter most for one target.
std::string inputs_line(const Predictions& found, std::size_t t) {
  constexpr std::size_t kMostInputs = 5;
  if (found.inputs.empty()) return {};
  // A model that stores no moves has only what its likelihood loses.
  const bool has_moves = !found.inputs[0].moves.empty();
  if (!has_moves && t + 1 < found.model.size()) return {};
  const auto size_of = [&](const InputEffect& input) {
    return has_moves ? input.moves.at(t) : input.loss;
  };
  auto inputs = found.inputs;
  std::ranges::stable_sort(inputs, std::greater(), size_of);
  std::vector<std::string> items;
  for (const auto& input : inputs | std::views::take(kMostInputs)) {
    if (size_of(input) > std::max(0.0, size_of(inputs[0]) / 100))
      items.push_back(fmt::format("{} {:.4g}", in_quotes(input.column), size_of(input)));
  }
  const auto* moved =
      found.model[t].accuracy ? "each moves the probability by" : "each moves the estimate by";
  if (items.empty()) return {};
  return fmt::format("{}: {}", has_moves ? moved : "nats lost without each",
                     fmt::join(items, ", "));
}

std::vector<Finding> prediction_findings(const Summary& summary, const Predictions& found) {
  std::vector<Finding> lines{{"Training", training_line(summary)}};
  if (!found.validated_on.empty()) lines.emplace_back("Validation", "on " + found.validated_on);
  for (std::size_t t = 0; t < found.model.size(); ++t) {
    lines.emplace_back("Target", fmt::format("{}: {}", in_quotes(found.model[t].column),
                                             scores_line(found.model[t])));
    for (auto [topic, other] :
         {std::pair("Linear", found.linear.at(t)), std::pair("Constant", found.constant.at(t))}) {
      other.calibration_error.reset();
      lines.emplace_back(topic, scores_line(other));
    }
    if (const auto line = inputs_line(found, t); !line.empty()) lines.emplace_back("Inputs", line);
  }
  lines.emplace_back("Likelihood", likelihood_line(summary));
  if (summary.gain.value != 0) lines.emplace_back("Gain", gain_line(summary));
  if (summary.log_z.method != "construction") {
    lines.emplace_back(
        "log Z", fmt::format("good to ± {:.4f}, by {}", summary.log_z.error, summary.log_z.method));
  }
  return lines;
}

bool is_log(const Summary& summary) {
  return std::ranges::count(summary.checks, "later_alarms", &FitCheck::name) > 0;
}

std::vector<Finding> density_findings(const Summary& summary) {
  std::vector<Finding> lines{
      {"Training", training_line(summary)},
      {"Likelihood", likelihood_line(summary)},
      {"Gain", gain_line(summary)},
      {"Chains", summary.chains.draws > 0 ? chains_line(summary.chains)
                                          : "not needed: the base has exact draws"},
      {"log Z", log_z_line(summary.log_z)}};
  if (const auto& second = summary.chains.tempered_log_z)
    lines.back().second +=
        fmt::format("; {:.4f} ± {:.4f} by tempering", second->value, second->error);
  // A log's chains make one move, and its energies are normalised row by row.
  if (is_log(summary)) lines.resize(summary.gain.value == 0 ? 2 : 3);
  if (is_log(summary) && summary.steps == 0)
    lines[0].second = fmt::format("in closed form, on {} rows", summary.training_rows);
  if (const auto line = checks_line(summary.checks); !summary.checks.empty())
    lines.emplace_back("Checks",
                       line.empty() ? "there was no time to compare samples with rows" : line);
  return lines;
}

bool base_is_better(const Summary& summary) {
  return summary.gain.value < -2 * summary.gain.error - 0.01;
}

/// Sentences that each start with a space.
std::string doubts(const Summary& summary) {
  if (summary.fit) return fit_doubts(summary, *summary.fit);
  const bool is_table = !summary.denoising;
  std::string text;
  if (is_table && summary.training_rows < 100) text += " It learnt from few rows, so it is rough.";
  if (summary.stop_reason == StopReason::interrupted) text += " Training was cut short.";
  if (summary.chains.draws > 0 && !summary.chains.mixed)
    text += fmt::format(" The training chains mixed slowly, so a better fit may exist.{}",
                        summary.chains.swap_rates.empty()
                            ? " If the rows fall into separate clusters, try `sampler = tempered`."
                            : "");
  for (const auto& doubt : sampler_doubts(summary.chains)) text += " " + doubt;
  if (summary.rollbacks > 0)
    text += " Training was unstable: lower `learning_rate` or `step_size`.";
  return text;
}

struct Judgement {
  bool is_good = false;
  std::string text;
};

Judgement judge(const Summary& summary) {
  if (summary.denoising) {
    if (!summary.checks.empty() && !summary.checks[0].warning.empty())
      return {.text = summary.checks[0].warning};
    if (!summary.checks.empty())
      return {.is_good = true,
              .text =
                  "Its samples pass for real images at a glance, and do not copy them. It is ready "
                  "for sample, eval and solve, but is not normalised, so it gives no densities."};
    if (summary.training_rows > 0 && summary.denoising->psnr <= summary.denoising->noisy_psnr + 1)
      return {.text =
                  "The prior hardly removes noise. Train it for more `steps`, or on more images."};
    return {
        .is_good = true,
        .text = "The prior is ready for solve. It is not normalised, so it gives no densities."};
  }
  if (!summary.log_z.trusted)
    return {.text =
                "Use this model's energies and p-values only: it gives no densities, and the "
                "likelihood is a guess."};
  if (summary.fit) return {.is_good = true, .text = "The model is normalised."};
  if (!summary.checks.empty() && !summary.checks[0].warning.empty())
    return {.text = summary.checks[0].warning};
  if (base_is_better(summary))
    return {.text = fmt::format("The densities are normalised, but the {} alone fits better.",
                                base_name(summary))};
  if (summary.predictions) {
    const bool is_shape =
        std::ranges::count(summary.notices, "only_spread_predicted", &Notice::code) > 0;
    return {
        .is_good = true,
        .text = fmt::format("The model{} beats a constant, and no check found a fault. That holds "
                            "for new rows that are like these.",
                            is_shape ? "'s distribution, but not its mean," : "")};
  }
  if (is_log(summary))
    return {.is_good = true,
            .text =
                "The log is steady enough to judge new rows by. Its alarms hold for the states and "
                "the drift that it shows."};
  const bool was_checked = std::ranges::count(summary.checks, "calibration", &FitCheck::name) > 0;
  return {.is_good = was_checked,
          .text = was_checked ? "The model is normalised, and no check of its fit found a fault."
                              : "The model is normalised, but its fit was not checked. Compare its "
                                "samples with the data in a report."};
}

}  // namespace

std::string chains_line(const ChainDiagnostics& chains) {
  auto line = fmt::format("{}: R-hat {:.3f}, effective sample size {:.0f} of {}",
                          chains.mixed ? "mixed" : "did NOT mix", judged_r_hat(chains),
                          chains.effective_sample_size, chains.draws);
  if (chains.step_size > 0) line += fmt::format(", acceptance {:.0f}%", 100 * chains.acceptance);
  if (chains.jump_acceptance > 0)
    line += fmt::format(", jumps {:.0f}%", 100 * chains.jump_acceptance);
  if (!chains.swap_rates.empty()) {
    const auto [least, most] = std::ranges::minmax(chains.swap_rates);
    line += fmt::format(", swaps {:.0f} to {:.0f}% among {} temperatures", 100 * least, 100 * most,
                        chains.swap_rates.size() + 1);
  }
  if (chains.divergences)
    line += fmt::format("; bulk size {:.0f}, tail size {:.0f}, divergences {}",
                        chains.bulk_effective_sample_size, chains.tail_effective_sample_size,
                        *chains.divergences);
  return line;
}

bool is_sound(const Summary& summary) { return judge(summary).is_good && doubts(summary).empty(); }

std::string conclusion(const Summary& summary) {
  auto text = judge(summary).text + doubts(summary);
  if (summary.fit && summary.fit->rows > 0 && is_sound(summary))
    text += " Use eval on new data to see how well it generalises.";
  return text;
}

std::vector<Finding> findings(const Summary& summary) {
  if (summary.denoising) return image_findings(summary, *summary.denoising);
  if (summary.fit) {
    auto lines = fit_findings(summary, *summary.fit);
    if (summary.chains.draws > 0) lines.emplace_back("Chains", chains_line(summary.chains));
    if (summary.fit->family == "mrf" || summary.log_z.error > 0)
      lines.emplace_back("log Z", log_z_line(summary.log_z));
    return lines;
  }
  auto lines = summary.predictions ? prediction_findings(summary, *summary.predictions)
                                   : density_findings(summary);
  // The conclusion has the worst warning, unless log Z is worse still.
  for (const auto& check : summary.checks | std::views::drop(summary.log_z.trusted ? 1 : 0)) {
    if (!check.warning.empty()) lines.emplace_back("Warning", check.warning);
  }
  return lines;
}

std::string as_lines(const std::vector<Finding>& lines) {
  std::string text;
  for (const auto& [topic, finding] : lines) text += fmt::format("{:<13}{}\n", topic, finding);
  return text;
}

std::string verdict_text(const Summary& summary) {
  auto lines = findings(summary);
  lines.emplace(is_sound(summary) ? lines.end() : lines.begin(), "Verdict", conclusion(summary));
  return as_lines(lines);
}

}  // namespace ergon::report
