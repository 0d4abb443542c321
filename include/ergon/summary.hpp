#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ergon/notice.hpp"

namespace ergon {

/// A Monte Carlo or sample mean, with its standard error.
struct Estimate {
  double value = 0;
  double error = 0;
};

/// log Z of a model's energy: log p(x) = −E(x) − value.
struct LogZ {
  double value = 0;
  double error = 0;
  std::string method;  ///< Such as "quadrature" or "annealed importance sampling".
  bool trusted = false;
  std::string doubt;  ///< Why it is not trusted.
};

/// How a sampler behaves on the finished model, or on a posterior.
struct ChainDiagnostics {
  double acceptance = 0;       ///< Of Langevin steps.
  double jump_acceptance = 0;  ///< Of jumps from the base; 0 without jumps.
  double step_size = 0;
  double r_hat = 0;                  ///< The largest split R-hat over the columns and the energy.
  double effective_sample_size = 0;  ///< The smallest, likewise.
  std::int64_t draws = 0;            ///< How many draws those two were measured on.
  bool mixed = false;  ///< `rank_r_hat` is under 1.05; or 1.1 for the short chains of `solve`.

  // The worst of each, as Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021) define them. They
  // are 0 in a model that does not store them.
  double rank_r_hat = 0;  ///< Of ranks, and of ranked distances from the median.
  double bulk_effective_sample_size = 0;
  double tail_effective_sample_size = 0;  ///< For the 5% and 95% quantiles.

  std::optional<std::int64_t> divergences = std::nullopt;  ///< From "nuts": paths that blew up.
  /// From "tempered": how often each pair of neighbouring temperatures swapped, the hottest first.
  std::vector<double> swap_rates = {};
  std::optional<Estimate> tempered_log_z = std::nullopt;  ///< Its estimate of log ∫ exp(−E).
};

enum class StopReason : std::uint8_t {
  converged,    ///< The validation likelihood stopped rising, or an optimum was reached.
  step_limit,   ///< The planned steps ran out.
  time_limit,   ///< The time ran out.
  interrupted,  ///< The progress callback asked to stop.
  diverged,     ///< The run kept diverging, or stalled; the result is the best from before that.
};

/// Mean log-likelihoods, in nats a row and the data's units, at one step of training.
struct CurvePoint {
  std::int64_t step = 0;
  double training = 0;
  double validation = 0;
};

/// How a model was fitted to all of its rows, with none held out.
struct Fit {
  std::string family = {};  ///< As in `FitOptions`, or "chain_crf" for a `Tagger`.
  /// "mle", "map" or "mean"; "given" for a BIF file's tables; or "early_stopping".
  std::string estimate = {};
  std::string method = {};
  std::string reason = {};    ///< Why Ergon chose the method, if it did.
  double rows = 0;            ///< Their total weight.
  double log_likelihood = 0;  ///< Their mean, in nats.
  std::int64_t free_parameters = 0;

  /// What an iterative method minimised: the total −log-likelihood plus the prior's penalty.
  std::optional<double> objective = std::nullopt;
  std::optional<double> g2 = std::nullopt;  ///< The deviance from the full table's own shares.
  std::optional<std::int64_t> df = std::nullopt;  ///< Of `g2`, unadjusted for empty margins.
};

/// How well an image prior's MAP denoises held-out crops, in decibels.
struct Denoising {
  double noise = 0;
  double noisy_psnr = 0;
  double psnr = 0;
};

/// A test of how well a model from `train` fits its data.
struct FitCheck {
  /// "discrimination", "stray_samples", "calibration", "duplicates" or "neighbours"; for a log,
  /// "later_alarms"; for a predictor, "leak", "constant", "linear", "coverage", "confidence" or
  /// "joint".
  std::string name;
  double value = 0;
  std::vector<std::string> columns = {};  ///< Those that it found most at fault.
  std::string warning = {};               ///< What is wrong and what to do; empty if it passed.
};

/// How well one target was predicted. A number has the first three, and a category the others.
struct TargetScores {
  std::string column;
  double rows = 0;
  std::optional<double> rmse = std::nullopt;
  std::optional<double> mae = std::nullopt;
  std::optional<double> coverage = std::nullopt;  ///< Of 90% intervals.
  std::optional<double> accuracy = std::nullopt;
  std::optional<double> log_loss = std::nullopt;
  std::optional<double> confidence = std::nullopt;  ///< The likeliest level's mean probability.
  /// The mean gap between that probability and how often the level was right, over ten bins.
  std::optional<double> calibration_error = std::nullopt;
  /// Stated and observed probabilities: of those bins, or of being under some quantiles.
  std::vector<std::array<double, 2>> calibration = {};
};

/// How much one input matters.
struct InputEffect {
  std::string column;
  double loss = 0;  ///< What the likelihood loses when it is hidden, in nats a row.
  /// For each target, how far it typically moves the mean, in the target's units, or the likeliest
  /// level's probability. Empty in a model that does not store them.
  std::vector<double> moves = {};
};

/// How a predictor did on its validation rows, beside two simpler models.
struct Predictions {
  std::vector<TargetScores> model;
  std::vector<TargetScores> linear;
  std::vector<TargetScores> constant;
  std::vector<InputEffect> inputs;  ///< The largest first.
  std::string validated_on = {};    ///< Which rows those were, in words.
};

/// What a training run did, and how far to trust its result.
struct Summary {
  std::int64_t training_rows = 0;
  std::int64_t validation_rows = 0;
  std::int64_t steps = 0;
  std::int64_t best_step = 0;  ///< The step whose weights were kept.
  std::int64_t rollbacks = 0;
  StopReason stop_reason = StopReason::converged;
  Estimate validation_log_likelihood;  ///< Nats a row, in the data's units.
  std::string baseline;                ///< The base, or "gaussian" for a potential without one.
  Estimate gain;                       ///< Over the baseline alone, on the validation rows.
  LogZ log_z;
  ChainDiagnostics chains;  ///< Its `draws` are 0 if the model has no chains.
  std::vector<CurvePoint> curve;
  Notices notices;  ///< What the user should know about the data or the run.

  /// Set by `fit`, which leaves the validation figures, the baseline and the curve empty.
  std::optional<Fit> fit;

  /// Set for an image prior, whose rows are images, and which has no likelihood.
  std::optional<Denoising> denoising;
  std::vector<FitCheck> checks = {};                      ///< The worst first.
  std::optional<Predictions> predictions = std::nullopt;  ///< Set for a predictor.
};

}  // namespace ergon
