#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ergon/summary.hpp"

namespace ergon {

class Team;

/// For each column, its categories' names. A continuous column has none.
using Levels = std::vector<std::vector<std::string>>;

/// The state of training at a check on the validation rows. For images, a PSNR stands in for each
/// likelihood, here and in `Progress`.
struct Check {
  CurvePoint likelihoods;
  double learning_rate = 0;
  double step_size = 0;
  double acceptance = 0;
  double jump_acceptance = 0;
  /// For images that are contrasted with chains: the mean energy a value, of each.
  std::optional<double> data_energy = std::nullopt;
  std::optional<double> sample_energy = std::nullopt;
};

/// Its views last until the callback returns.
struct Progress {
  std::string_view stage;  ///< Such as "training" or "normalising"; empty with only a notice.
  std::int64_t done = 0;
  std::int64_t total = 0;  ///< May shrink, when training decides to stop early.
  std::optional<double> validation_log_likelihood = std::nullopt;  ///< The best so far.
  std::string_view notice = {};  ///< Something to tell the user now, such as a rollback.
  std::optional<Check> check = std::nullopt;       ///< Set if this step made one.
  std::optional<double> objective = std::nullopt;  ///< Of a fit that minimises one.
  std::string_view notice_code = {};               ///< As `Notice::code`.
};

/// Return false to stop. Training then finishes with the best weights so far.
using ProgressCallback = std::function<bool(const Progress&)>;

/// An option that is left unset takes the default that `ergon train --help` gives.
struct TrainOptions {
  std::vector<std::string> columns = {};  ///< The columns' names; x1, x2, … if empty.

  /// For a table "neural", "mlp", "gaussian" or "mixture"; for images "multiscale", "pooled",
  /// "experts", "conv", "tv" or "tikhonov".
  std::optional<std::string> potential = std::nullopt;
  /// "contrastive", "cd", "score-matching", "sliced" or "denoising"; for images also "map".
  std::optional<std::string> objective = std::nullopt;
  /// The deviation of what is added to the data, to be removed or to smooth it.
  std::optional<double> noise = std::nullopt;
  std::optional<std::int64_t> crop = std::nullopt;  ///< The side of the squares cut from images.
  /// What the potential starts at and chains jump from: "autoregressive", "mixture" or "gaussian".
  std::optional<std::string> base = std::nullopt;
  /// "auto", "warp", "whiten" or "none". If unset, a potential of your own sees the data's units.
  std::optional<std::string> preprocess = std::nullopt;
  std::vector<std::int64_t> hidden = {};  ///< The network's layer widths.

  /// "mala", "ula", "hmc", "underdamped", "nuts" or "tempered".
  std::optional<std::string> sampler = std::nullopt;
  std::optional<std::int64_t> chain_steps = std::nullopt;  ///< For each update: the k of CD-k.
  std::optional<double> step_size = std::nullopt;    ///< A fixed step; else all but "ula" adapt it.
  std::optional<std::int64_t> jumps = std::nullopt;  ///< Jumps from the base, for each update.

  std::optional<std::int64_t> batch = std::nullopt;    ///< Rows or crops an update, over all ranks.
  std::optional<double> learning_rate = std::nullopt;  ///< AdamW's peak rate.
  std::optional<std::int64_t> steps = std::nullopt;    ///< Exactly this many updates.
  /// Wall time for the whole call. It replaces the default step limit, and the run is then not
  /// reproducible.
  std::optional<std::chrono::duration<double>> time_limit = std::nullopt;
  std::uint64_t seed = 0;
  /// Where to keep the run's state, about every second. Delete the file once the model is saved.
  std::filesystem::path checkpoint = {};
  bool resume = false;  ///< Continue from `checkpoint`, if it exists.
  ProgressCallback progress = nullptr;
  std::string device = "cpu";  ///< Or "cuda" or "cuda:N". The finished model is on the CPU.
  Team* team = nullptr;        ///< It must outlive the call.

  Levels levels = {};  ///< A categorical cell is its level's index. If empty, all are numbers.
  std::vector<std::string> dates = {};  ///< Columns of seconds since 1970 began.
  std::vector<std::string> continuous =
      {};  ///< Columns to give no levels, heaps, step or guessed bounds.
  std::vector<std::string> bounds = {};  ///< Such as "share=0:1", or "age=0:" for one side.
  std::vector<double> weights = {};      ///< How many times each row counts; once if empty.

  std::string time = {};    ///< A column. With one, each row is modelled given those before it.
  std::string series = {};  ///< A column that says which machine or site a row is from.
  std::string init = {};    ///< The file of a finished model to continue from.

  std::vector<std::string> targets =
      {};  ///< With any, these columns are modelled given the others.

  /// Whether a potential f of your own corrects the base q, as the default network does:
  /// E = −log q + f, with f bounded.
  bool over_base = false;

  std::string forms = {};  ///< `Table::forms`, for the model to remember.

  // How a predictor is validated. What is left empty is worked out from the rows.
  std::string order = {};  ///< A column that orders them in time; or "rows", or "none".
  std::string group = {};  ///< The name of what they come in groups by; or "none".
  /// A number for each row's group. If empty, `group` is one of the columns.
  std::vector<double> groups = {};
  std::int64_t validation_rows = 0;  ///< So many of the last rows only validate and calibrate.

  std::vector<std::string> labels = {};  ///< A class for each image, for "multiscale".
};

/// Conjugate priors, and a Gaussian one for a random field. What is left unset is weak, and scaled
/// to the data. A list has one value, or one for each level or continuous column.
struct Prior {
  std::vector<double> dirichlet = {};
  std::vector<double> mean = {};
  std::optional<double> count = std::nullopt;  ///< How many rows `mean` is worth.
  std::optional<double> shape = std::nullopt;  ///< The inverse-gamma's.
  std::optional<double> df = std::nullopt;     ///< The inverse-Wishart's.
  std::vector<double> scale = {};  ///< The inverse-gamma's, or the inverse-Wishart's diagonal.
  std::optional<double> variance = std::nullopt;  ///< Of each effect of a random field.
};

/// A CRF minimises its total −log-likelihood plus c1 ‖w‖₁ + c2 ‖w‖², as CRFsuite does.
struct Penalty {
  double c1 = 0;
  double c2 = 1;
};

struct FitOptions {
  std::string family = "gaussian";  ///< Or "normal", "categorical", "network", "mrf" or "crf".
  std::vector<std::string> columns = {};  ///< The columns' names; x1, x2, … if empty.
  Levels levels = {};                     ///< If empty, every column is continuous.

  /// "mle", "map" or "mean". By default the MAP if any of the prior is set, and else the MLE.
  std::optional<std::string> estimate = std::nullopt;
  Prior prior = {};

  std::string graph = {};  ///< A network's, such as "[A][B|A][C|A:B]".

  std::vector<std::string> labels = {};  ///< The columns that a CRF predicts from the others.
  std::optional<Penalty> penalty = std::nullopt;  ///< A CRF's.

  /// A random field's: a list such as "A:B,B:C:D", "pairs", "chain" or "grid:RxC".
  std::optional<std::string> cliques = std::nullopt;
  std::optional<std::string> method = std::nullopt;  ///< "exact", "ipf" or "sml".
  std::optional<std::int64_t> steps = std::nullopt;  ///< The most iterations.
  std::uint64_t seed = 0;
  ProgressCallback progress = nullptr;
  Team* team = nullptr;    ///< Shares a CRF's rows. Other families ignore it.
  std::string forms = {};  ///< `Table::forms`, for the model to remember.
};

}  // namespace ergon
