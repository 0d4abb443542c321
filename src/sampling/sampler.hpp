#pragma once

#include <memory>

#include "core/catalogue.hpp"
#include "sampling/target.hpp"

namespace ergon {

/// A batch of chains on one target, one chain to a row.
struct ChainState {
  Tensor position;
  /// At `position`, or undefined until a step needs them. Call `move_to` when the target changes.
  Tensor energy = {};
  Tensor gradient = {};
  Tensor log_weight =
      {};  ///< `[N]`, for chains that carry an importance weight. No step changes it.

  void move_to(Tensor x) { *this = {.position = std::move(x), .log_weight = log_weight}; }

  /// Fills in the energy and the gradient. Throws if the target has no gradient.
  void evaluate(const Target& target);

  /// After `evaluate`: takes the rows of `proposal` that `moves` marks.
  void accept(const Tensor& moves, const Tensor& proposal, const Evaluation& there);
};

/// The shares of proposals that one step accepted.
struct StepInfo {
  double acceptance = 0;
  double jump_acceptance = 0;
};

/// A step size, and how `adapt` steers it.
struct Tuning {
  double step_size = 0;
  double target_acceptance = 0;
  double adaptation_rate = 0;  ///< 0 keeps the step size fixed.
};

/// A Markov transition.
class Sampler {
 public:
  explicit Sampler(const Tuning& tuning = {}) : tuning_(tuning) {}
  virtual ~Sampler() = default;

  /// It never adapts, so its draws can be kept. It replaces the state's tensors, and never writes
  /// to them.
  virtual StepInfo step(const Target& target, ChainState& state, Generator& generator) const = 0;

  virtual Tuning& tuning() { return tuning_; }

 protected:
  [[nodiscard]] double step_size() const { return tuning_.step_size; }

 private:
  Tuning tuning_;
};

struct SamplerSettings {
  std::int64_t steps = 4;                          ///< In each transition.
  std::optional<double> step_size = std::nullopt;  ///< To start from; else the sampler's own.
  bool adaptive = true;
  double scale = 1;  ///< The target's narrowest width, roughly, which sets the sampler's own step.
};

/// What `--sampler` names.
struct SamplerKind {
  std::string_view name;
  std::unique_ptr<Sampler> (*make)(const SamplerSettings&) = nullptr;
};

std::vector<SamplerKind> sampler_kinds();

std::unique_ptr<Sampler> make_sampler(std::string_view name, const SamplerSettings& settings);

/// For a target that offers `gibbs_sweeps`, whose chains are int32 rows of level indices.
std::unique_ptr<Sampler> make_gibbs(std::int64_t sweeps);

/// Makes Metropolis-corrected independent proposals, and returns the share that were accepted.
/// Local steps cannot cross between separated modes; these set the modes' weights.
double jump(const Target& target, const Density& proposal, std::int64_t jumps, Tensor& x,
            Generator& generator);

/// Starts each of `local`'s steps with those. If it is null, they are the whole step.
std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<const Density> proposal, std::int64_t jumps);

}  // namespace ergon
