#include "kernels/kernel.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/kernel.cpp"
#include <hwy/foreach_target.h>

#include "kernels/mixture-inl.hpp"
#include "kernels/network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// A tile's positions, with the energy and gradient there.
struct TileState {
  explicit TileState(const PackedEnergy& model)
      : x(model.dimension()), energy(1), gradient(model.dimension() + kPanelRows) {}

  TileArray x;
  TileArray energy;
  TileArray gradient;
};

class TileEnergy {
 public:
  explicit TileEnergy(const PackedEnergy& model)
      : mixture_(*model.mixture), network_(model.network) {}

  void energy(const TileState& state) const {
    mixture_.forward(state.x, state.energy[0]);
    network_.forward<false>(state.x, state.energy[0]);
  }

  void network_energy(const TileState& state) const {
    std::fill_n(state.energy[0], kTile, 0.0F);
    network_.forward<false>(state.x, state.energy[0]);
  }

  void energy_and_gradient(const TileState& state) const {
    mixture_.forward(state.x, state.energy[0]);
    mixture_.backward(state.x, state.gradient);
    network_.forward<true>(state.x, state.energy[0]);
    network_.add_gradient(state.gradient);
  }

 private:
  TileMixture mixture_;
  TileNetwork<float> network_;
};

HWY_INLINE void take(hn::Mask<Floats> where, const float* from, float* to) {
  store(hn::IfThenElse(where, load(from), load(to)), to);
}

HWY_INLINE std::size_t count_real(hn::Mask<Floats> moves, std::size_t chains) {
  return hn::CountTrue(kFloats, hn::And(moves, hn::FirstN(kFloats, chains)));
}

/// Runs all of a tile's Langevin steps while the tile is in cache.
class TileLangevin {
 public:
  TileLangevin(const PackedEnergy& model, const LangevinRun& run)
      : run_(run),
        width_(model.dimension()),
        dimension_(model.mixture->components.dimension),
        energy_(model),
        current_(model),
        proposal_(model),
        noise_(model.dimension() + 1),
        broad_(model) {
    if (run.reference != nullptr) reference_.emplace(*run.reference);
  }

  std::size_t advance(float* x, std::size_t first_chain, std::size_t chains) const {
    std::size_t accepted = 0;
    current_.x.gather(x, chains, width_);
    std::copy(current_.x[dimension_], current_.x[width_], proposal_.x[dimension_]);
    evaluate(current_);
    for (std::size_t step = 0; step < run_.steps; ++step) {
      const std::size_t first_draw = step * (dimension_ + 1);
      for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
        propose(lane, LaneNoise(run_.seed, first_chain + lane, first_draw + 1));
      }
      evaluate(proposal_);
      for (std::size_t lane = 0; lane < chains; lane += kLanes) {
        const auto moved = decide(lane, LaneNoise(run_.seed, first_chain + lane, first_draw));
        accepted += count_real(moved, chains - lane);
      }
    }
    current_.x.scatter(x, chains, width_);
    return accepted;
  }

 private:
  void evaluate(const TileState& state) const {
    energy_.energy_and_gradient(state);
    if (!reference_) return;
    reference_->forward(state.x, broad_.energy[0]);
    reference_->backward(state.x, broad_.gradient);
    temper(broad_.energy[0], state.energy[0]);
    for (std::size_t row = 0; row < dimension_; ++row)
      temper(broad_.gradient[row], state.gradient[row]);
  }

  void temper(const float* broad, float* own) const {
    for (std::size_t lane = 0; lane < kTile; lane += kLanes)
      store(hn::MulAdd(splat(run_.beta), load(own + lane),
                       hn::Mul(splat(1 - run_.beta), load(broad + lane))),
            own + lane);
  }

  /// x′ = x − h ∇E + √(2h) z
  void propose(std::size_t lane, LaneNoise random) const {
    random.fill_normals(noise_, dimension_, lane);
    const Vector spread = splat(std::sqrt(2 * run_.step_size));
    for (std::size_t row = 0; row < dimension_; ++row) {
      const Vector drifted = hn::NegMulAdd(
          splat(run_.step_size), load(current_.gradient[row] + lane), load(current_.x[row] + lane));
      store(hn::MulAdd(spread, load(noise_[row] + lane), drifted), proposal_.x[row] + lane);
    }
  }

  /// Moves the chains whose proposal is finite and, for MALA, passes the Metropolis test. The
  /// noise that would lead back is z − √(h/2) (∇E + ∇E′), up to its sign.
  [[nodiscard]] hn::Mask<Floats> decide(std::size_t lane, LaneNoise random) const {
    const Vector scale = splat(std::sqrt(run_.step_size / 2));
    Vector log_ratio = hn::Sub(load(current_.energy[0] + lane), load(proposal_.energy[0] + lane));
    for (std::size_t row = 0; row < dimension_; ++row) {
      const Vector there = load(noise_[row] + lane);
      const Vector gradients =
          hn::Add(load(current_.gradient[row] + lane), load(proposal_.gradient[row] + lane));
      const Vector back = hn::NegMulAdd(scale, gradients, there);
      log_ratio = hn::MulAdd(splat(0.5F), hn::MulSub(there, there, hn::Mul(back, back)), log_ratio);
    }
    auto moves = hn::IsFinite(log_ratio);
    if (run_.metropolis) moves = hn::And(moves, hn::Lt(random.log_uniform(), log_ratio));

    for (std::size_t row = 0; row < dimension_; ++row) {
      take(moves, proposal_.x[row] + lane, current_.x[row] + lane);
      take(moves, proposal_.gradient[row] + lane, current_.gradient[row] + lane);
    }
    take(moves, proposal_.energy[0] + lane, current_.energy[0] + lane);
    return moves;
  }

  LangevinRun run_;
  std::size_t width_;
  std::size_t dimension_;  // The coordinates that move. Levels stay as they are.
  TileEnergy energy_;
  TileState current_;
  TileState proposal_;
  TileArray noise_;
  std::optional<TileMixture> reference_;
  TileState broad_;
};

/// Independent proposals. A state's `energy` is here the target's less the proposal's.
class TileJumps {
 public:
  TileJumps(const PackedEnergy& model, const JumpRun& run)
      : run_(run),
        dimension_(model.dimension()),
        mixtures_cancel_(run.proposal == model.mixture.get() ||
                         run.proposal->components == model.mixture->components),
        energy_(model),
        density_(run.proposal->components),
        draws_(*run.proposal),
        current_(model),
        proposal_(model) {}

  std::size_t advance(float* x, std::size_t first_chain, std::size_t chains) {
    std::size_t accepted = 0;
    current_.x.gather(x, chains, dimension_);
    weigh(current_);
    for (std::size_t jump = 0; jump < run_.jumps; ++jump) {
      const std::size_t first_draw = jump * (dimension_ + 2);
      proposal_.x.gather(draws_.draw(run_.seed, first_chain, first_draw + 1), kTile, dimension_);
      weigh(proposal_);
      for (std::size_t lane = 0; lane < chains; lane += kLanes) {
        const Vector here = load(current_.energy[0] + lane);
        const Vector there = load(proposal_.energy[0] + lane);
        const Vector bar = LaneNoise(run_.seed, first_chain + lane, first_draw).log_uniform();
        const auto moves = hn::And(hn::IsFinite(there), hn::Or(hn::Not(hn::IsFinite(here)),
                                                               hn::Lt(bar, hn::Sub(here, there))));
        for (std::size_t row = 0; row < dimension_; ++row)
          take(moves, proposal_.x[row] + lane, current_.x[row] + lane);
        take(moves, proposal_.energy[0] + lane, current_.energy[0] + lane);
        accepted += count_real(moves, chains - lane);
      }
    }
    current_.x.scatter(x, chains, dimension_);
    return accepted;
  }

 private:
  void weigh(const TileState& state) const {
    if (mixtures_cancel_) {
      energy_.network_energy(state);
      return;
    }
    HWY_ALIGN float proposed[kTile];
    energy_.energy(state);
    density_.evaluate(state.x, proposed);
    for (std::size_t chain = 0; chain < kTile; ++chain) state.energy[0][chain] -= proposed[chain];
  }

  JumpRun run_;
  std::size_t dimension_;
  bool mixtures_cancel_;
  TileEnergy energy_;
  TileShares<float> density_;
  TileDraws draws_;
  TileState current_;
  TileState proposal_;
};

std::size_t chains_in_tile() { return kTile; }

void evaluate_tiles(const PackedEnergy& model, ChainRange chains, const float* x, float* energy,
                    float* gradient) {
  const TileEnergy tile_energy(model);
  const TileState state(model);
  for (std::size_t first = chains.begin; first < chains.end; first += kTile) {
    const std::size_t count = std::min(kTile, chains.end - first);
    state.x.gather(x + first * model.dimension(), count, model.dimension());
    if (gradient == nullptr) {
      tile_energy.energy(state);
    } else {
      tile_energy.energy_and_gradient(state);
      state.gradient.scatter(gradient + first * model.dimension(), count, model.dimension());
    }
    state.energy.scatter(energy + first, count, 1);
  }
}

void evaluate_network_tiles(const PackedEnergy& model, ChainRange chains, const float* x,
                            float* energy) {
  const TileEnergy tile_energy(model);
  const TileState state(model);
  for (std::size_t first = chains.begin; first < chains.end; first += kTile) {
    const std::size_t count = std::min(kTile, chains.end - first);
    state.x.gather(x + first * model.dimension(), count, model.dimension());
    tile_energy.network_energy(state);
    state.energy.scatter(energy + first, count, 1);
  }
}

void draw_tiles(const PackedMixture& mixture, ChainRange chains, std::uint64_t seed, float* x) {
  const std::size_t dimension = mixture.components.width();
  TileDraws draws(mixture);
  for (std::size_t first = chains.begin; first < chains.end; first += kTile)
    std::copy_n(draws.draw(seed, first, 0), std::min(kTile, chains.end - first) * dimension,
                x + first * dimension);
}

template <class Tile, class Run>
std::size_t advance_tiles(const PackedEnergy& model, ChainRange chains, const Run& run, float* x) {
  Tile tile(model, run);
  std::size_t accepted = 0;
  for (std::size_t first = chains.begin; first < chains.end; first += kTile) {
    accepted +=
        tile.advance(x + first * model.dimension(), first, std::min(kTile, chains.end - first));
  }
  return accepted;
}

std::size_t langevin_tiles(const PackedEnergy& model, ChainRange chains, const LangevinRun& run,
                           float* x) {
  return advance_tiles<TileLangevin>(model, chains, run, x);
}

std::size_t jump_tiles(const PackedEnergy& model, ChainRange chains, const JumpRun& run, float* x) {
  return advance_tiles<TileJumps>(model, chains, run, x);
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(chains_in_tile);
HWY_EXPORT(evaluate_tiles);
HWY_EXPORT(evaluate_network_tiles);
HWY_EXPORT(draw_tiles);
HWY_EXPORT(langevin_tiles);
HWY_EXPORT(jump_tiles);

std::size_t tile_size() { return HWY_DYNAMIC_DISPATCH(chains_in_tile)(); }

void evaluate(const PackedEnergy& model, ChainRange chains, const float* x, float* energy,
              float* gradient) {
  HWY_DYNAMIC_DISPATCH(evaluate_tiles)(model, chains, x, energy, gradient);
}

std::size_t langevin(const PackedEnergy& model, ChainRange chains, const LangevinRun& run,
                     float* x) {
  return HWY_DYNAMIC_DISPATCH(langevin_tiles)(model, chains, run, x);
}

std::size_t jump(const PackedEnergy& model, ChainRange chains, const JumpRun& run, float* x) {
  return HWY_DYNAMIC_DISPATCH(jump_tiles)(model, chains, run, x);
}

void evaluate_network(const PackedEnergy& model, ChainRange chains, const float* x, float* energy) {
  HWY_DYNAMIC_DISPATCH(evaluate_network_tiles)(model, chains, x, energy);
}

void draw(const PackedMixture& mixture, ChainRange chains, std::uint64_t seed, float* x) {
  HWY_DYNAMIC_DISPATCH(draw_tiles)(mixture, chains, seed, x);
}

std::vector<std::int64_t> instruction_sets() { return hwy::SupportedAndGeneratedTargets(); }

}  // namespace ergon::kernel
#endif
