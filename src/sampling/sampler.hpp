#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sampling/target.hpp"

namespace ergon {

/// The shares of proposals that one transition accepted.
struct Acceptance {
  double steps = 0;
  double jumps = 0;
};

/// A Markov transition on a batch of chains, one to a row.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// One transition. It never adapts, so its draws can be kept.
  virtual Acceptance advance(const Target& target, Tensor& x, Generator& generator) const = 0;

  /// Tunes the step from how a transition went.
  virtual void adapt(const Acceptance& acceptance) = 0;

  [[nodiscard]] virtual double step_size() const = 0;

  /// All that `adapt` changes, for checkpoints and rollbacks.
  [[nodiscard]] virtual std::vector<double> tuning() const = 0;
  virtual void set_tuning(const std::vector<double>& tuning) = 0;
};

struct SamplerSettings {
  std::int64_t steps = 4;                          ///< In each transition.
  std::optional<double> step_size = std::nullopt;  ///< To start from; else the sampler's own.
  bool adaptive = true;
  double scale = 1;  ///< The target's narrowest width, roughly, which sets the sampler's own step.
};

/// Builds a registered sampler: "mala", "ula", "hmc" or "underdamped".
std::unique_ptr<Sampler> make_sampler(std::string_view name, const SamplerSettings& settings);

std::vector<std::string> sampler_names();

}  // namespace ergon
