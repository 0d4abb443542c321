#pragma once

#include <memory>

#include "core/catalogue.hpp"
#include "ergon/summary.hpp"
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
  /// `[k · N, D]` draws of a base in context. Each chain is about to move to one of its own k, or
  /// to stay, by their importance weights. While that is open, a loss can average over it.
  Tensor candidates = {};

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
  virtual StepInfo step(const Target& target, ChainState& state, Generator& generator) = 0;

  /// Learns from the last step. By default it lengthens the step if too many proposals were
  /// accepted, and shortens it if too few.
  virtual void adapt(const StepInfo& info);

  /// Adds what is particular to it, about the steps since it last adapted.
  virtual void describe(ChainDiagnostics& /*chains*/) const {}

  /// For a checkpoint: all else that it carries between steps, as flat float64, if there is any.
  [[nodiscard]] virtual std::optional<Tensor> memory() const { return std::nullopt; }
  virtual void recall(const Tensor& /*memory*/) {}

  virtual Tuning& tuning() { return tuning_; }

 protected:
  [[nodiscard]] double step_size() const { return tuning_.step_size; }

 private:
  Tuning tuning_;
};

/// A sampler that adds moves to another, and leaves the rest to it.
class SamplerAround : public Sampler {
 public:
  explicit SamplerAround(std::unique_ptr<Sampler> local) : local_(std::move(local)) {}

  void adapt(const StepInfo& info) override { local_->adapt(info); }
  void describe(ChainDiagnostics& chains) const override { local_->describe(chains); }
  [[nodiscard]] std::optional<Tensor> memory() const override { return local_->memory(); }
  void recall(const Tensor& memory) override { local_->recall(memory); }
  Tuning& tuning() final { return local_->tuning(); }

 protected:
  Sampler& local() { return *local_; }

 private:
  std::unique_ptr<Sampler> local_;
};

struct SamplerSettings {
  std::int64_t steps = 4;                          ///< In each transition.
  std::optional<double> step_size = std::nullopt;  ///< To start from; else the sampler's own.
  bool adaptive = true;
  double scale = 1;  ///< The target's narrowest width, roughly, which sets the sampler's own step.

  Layout layout = {};  ///< If it has levels, the sampler moves those too.
  /// How many times it will adapt, or 0 where the target keeps changing.
  std::int64_t warm_up = 0;
  std::int64_t problems = 1;  ///< Chain i is on the same density as chain i + `problems`.
  /// The broad density that tempering starts from. By default it is a Gaussian about 0.
  std::shared_ptr<Density> reference = nullptr;
};

inline constexpr std::string_view kTempered = "tempered";
/// A state takes many swaps to travel the ladder, so one in this many is a draw.
inline constexpr std::int64_t kTemperedThinning = 6;
inline constexpr std::string_view kNuts = "nuts";

/// What `--sampler` names.
struct SamplerKind {
  std::string_view name;
  std::unique_ptr<Sampler> (*make)(const SamplerSettings&) = nullptr;
  bool moves_levels = false;  ///< If not, `make_sampler` adds a move for them.
};

std::vector<SamplerKind> sampler_kinds();

std::unique_ptr<Sampler> make_sampler(std::string_view name, const SamplerSettings& settings);

/// Takes `steps` steps, adapting after each. Returns the last one's info.
StepInfo warm_up(Sampler& sampler, const Target& target, ChainState& state, std::int64_t steps,
                 Generator& generator);

/// For a target that offers `gibbs_sweeps`, whose chains are int32 rows of level indices.
std::unique_ptr<Sampler> make_gibbs(std::int64_t sweeps);

/// Makes Metropolis-corrected independent proposals, and returns the share that were accepted.
/// Local steps cannot cross between separated modes; these set the modes' weights.
double jump(const Target& target, const Density& proposal, std::int64_t jumps, Tensor& x,
            Generator& generator);

/// Starts each of `local`'s steps with those. If it is null, they are the whole step.
std::unique_ptr<Sampler> with_jumps(std::unique_ptr<Sampler> local,
                                    std::shared_ptr<const Density> proposal, std::int64_t jumps);

/// For a target with a `base_in_context`: ends each step of any `local` by resampling among each
/// chain's state and so many draws of that base. The choice stays open until the next step.
std::unique_ptr<Sampler> with_resampling(std::unique_ptr<Sampler> local, std::int64_t candidates);

}  // namespace ergon
