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

/// The state of training at a check on the validation rows.
struct Check {
  CurvePoint likelihoods;
  double learning_rate = 0;
  double step_size = 0;
  double acceptance = 0;
  double jump_acceptance = 0;
};

struct Progress {
  std::string_view stage;  ///< "fitting the base", "training" or "normalising".
  std::int64_t done = 0;
  std::int64_t total = 0;  ///< May shrink, when training decides to stop early.
  std::optional<double> validation_log_likelihood = std::nullopt;  ///< The best so far.
  std::string_view notice = {};  ///< Something to tell the user now, such as a rollback.
  std::optional<Check> check = std::nullopt;  ///< Set if this step made one.
};

/// Return false to stop. Training then finishes with the best weights so far.
using ProgressCallback = std::function<bool(const Progress&)>;

/// An option that is left unset is chosen to suit the potential and the data.
struct TrainOptions {
  std::vector<std::string> columns = {};  ///< The columns' names; x1, x2, … if empty.
  std::string potential = "neural";       ///< "neural", "mlp", "gaussian" or "mixture".
  std::string base = "mixture";           ///< What "neural" corrects: "mixture" or "gaussian".
  std::optional<std::string> preprocess = std::nullopt;  ///< "warp", "whiten" or "none".
  std::vector<std::int64_t> hidden = {128, 128};         ///< The network's layer widths.
  std::string sampler = "mala";                          ///< "mala" or "ula".
  std::optional<double> step_size = std::nullopt;  ///< A fixed Langevin step; else MALA adapts it.
  std::optional<std::int64_t> jumps = std::nullopt;  ///< Jumps from the base, for each update.
  std::optional<double> learning_rate = std::nullopt;
  std::optional<std::int64_t> steps = std::nullopt;  ///< Exactly this many updates.
  /// Wall time for the whole call. It replaces the default step limit, and the run is then not
  /// reproducible.
  std::optional<std::chrono::duration<double>> time_limit = std::nullopt;
  std::uint64_t seed = 0;
  /// Where to keep the run's state, about every second. Delete the file once the model is saved.
  std::filesystem::path checkpoint = {};
  bool resume = false;  ///< Continue from `checkpoint`, if it exists.
  ProgressCallback progress = nullptr;
};

}  // namespace ergon
