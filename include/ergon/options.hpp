#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ergon {

struct Progress {
  std::string_view stage;  ///< "fitting the base", "training" or "normalising".
  std::int64_t done = 0;
  std::int64_t total = 0;  ///< May shrink, when training decides to stop early.
  std::optional<double> validation_log_likelihood = std::nullopt;  ///< The best so far.
  std::string_view notice = {};  ///< Something to tell the user now, such as a rollback.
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
  std::uint64_t seed = 0;
  ProgressCallback progress = nullptr;
};

}  // namespace ergon
