#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/registry.hpp"
#include "training/run.hpp"

namespace ergon {

/// A table's training options, checked, with everything that was left open decided.
struct ResolvedOptions {
  ResolvedOptions(const TrainOptions& options, bool own_potential);

  [[nodiscard]] bool has_base() const { return kind.starts_at_base || jumps > 0; }
  [[nodiscard]] bool only_corrects() const { return kind.starts_at_base && base.is_flexible; }

  /// Levels need an energy that is a density over them, and chains to train it with.
  [[nodiscard]] bool allows_levels() const {
    return kind.takes_levels && base.takes_levels && method.loss.chains != Chains::none &&
           preprocess != "none";
  }

  [[nodiscard]] TrainerSettings plan(const TrainOptions& options, std::int64_t training_rows,
                                     const Layout& layout) const;
  [[nodiscard]] nlohmann::json settings() const;

  PotentialKind kind;
  BaseKind base;  ///< One Gaussian if the run has no base, to compare with.
  TrainingMethod method;
  std::vector<std::int64_t> hidden;
  std::string preprocess;
  bool has_own_units;  ///< Whether only the chains see the preprocessing, and not the potential.
  bool chooses_base = false;  ///< Whether the autoregressive one may take the mixture's place.
  std::int64_t jumps = 0;
  Notices notices;
};

/// Whether a run with these options can model text and dates.
bool takes_levels(const TrainOptions& options, bool own_potential);

}  // namespace ergon
