#pragma once

#include <nlohmann/json_fwd.hpp>

#include "ergon/options.hpp"
#include "models/registry.hpp"
#include "sampling/sampler.hpp"
#include "training/losses.hpp"
#include "training/trainer.hpp"

namespace ergon {

/// Training options, checked, with everything that was left open decided.
struct ResolvedOptions {
  ResolvedOptions(const TrainOptions& options, at::IntArrayRef shape, bool own_potential);

  [[nodiscard]] bool has_base() const { return kind.starts_at_base || jumps > 0; }
  [[nodiscard]] bool corrects_mixture() const { return kind.starts_at_base && base == "mixture"; }
  [[nodiscard]] TrainerSettings trainer_settings(std::int64_t training_rows,
                                                 const Deadline& deadline) const;
  [[nodiscard]] nlohmann::json settings() const;

  /// The settings, with the architecture: what a resumed run must share.
  [[nodiscard]] nlohmann::json identity(const Potential* own) const;

  PotentialKind kind;
  LossKind loss;
  LossSettings loss_settings;
  std::vector<std::int64_t> hidden;
  std::vector<std::string> columns;
  std::string preprocess;
  std::string base;
  std::string sampler;
  SamplerSettings sampler_settings;
  std::int64_t jumps;
  std::int64_t batch;  ///< Over all ranks.
  double learning_rate;
  std::optional<std::int64_t> steps;
  std::optional<double> time_limit;
  std::uint64_t seed;
  Ranks ranks;
  at::Device device;
  std::vector<std::string> notices;
};

std::vector<std::string> base_names();

}  // namespace ergon
