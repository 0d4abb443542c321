#include "sampling/kernels/kernel.hpp"

#include <algorithm>
#include <cmath>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sampling/kernels/kernel.cpp"
#include <hwy/foreach_target.h>

#include "sampling/kernels/energy-inl.hpp"
#include "sampling/kernels/noise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// Runs all of a tile's Langevin steps while the tile is in cache.
class TileLangevin {
 public:
  TileLangevin(const PackedEnergy& model, const LangevinRun& run)
      : run_(run),
        dimension_(model.dimension),
        energy_(model),
        current_(model),
        proposal_(model),
        noise_(model.dimension + 1) {}

  std::size_t advance(float* x, std::size_t first_chain, std::size_t chains) const {
    std::size_t accepted = 0;
    current_.x.gather(x, chains, dimension_);
    energy_.energy_and_gradient(current_);
    for (std::size_t step = 0; step < run_.steps; ++step) {
      const std::size_t first_draw = step * (dimension_ + 1);
      for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
        propose(lane, LaneNoise(run_.seed, first_chain + lane, first_draw + 1));
      }
      energy_.energy_and_gradient(proposal_);
      for (std::size_t lane = 0; lane < chains; lane += kLanes) {
        const auto moved = decide(lane, LaneNoise(run_.seed, first_chain + lane, first_draw));
        accepted += hn::CountTrue(kFloats, hn::And(moved, hn::FirstN(kFloats, chains - lane)));
      }
    }
    current_.x.scatter(x, chains, dimension_);
    return accepted;
  }

 private:
  /// x′ = x − h ∇E + √(2h) z
  void propose(std::size_t lane, LaneNoise random) const {
    for (std::size_t row = 0; row < dimension_; row += 2) {
      Vector first;
      Vector second;
      random.normals(first, second);
      store(first, noise_[row] + lane);
      store(second, noise_[row + 1] + lane);
    }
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

  static HWY_INLINE void take(hn::Mask<Floats> where, const float* from, float* to) {
    store(hn::IfThenElse(where, load(from), load(to)), to);
  }

  LangevinRun run_;
  std::size_t dimension_;
  TileEnergy energy_;
  TileState current_;
  TileState proposal_;
  TileArray noise_;
};

std::size_t chains_in_tile() { return kTile; }

void evaluate_tiles(const PackedEnergy& model, ChainRange chains, const float* x, float* energy,
                    float* gradient) {
  const TileEnergy tile_energy(model);
  const TileState state(model);
  for (std::size_t first = chains.begin; first < chains.end; first += kTile) {
    const std::size_t count = std::min(kTile, chains.end - first);
    state.x.gather(x + first * model.dimension, count, model.dimension);
    if (gradient == nullptr) {
      tile_energy.energy(state);
    } else {
      tile_energy.energy_and_gradient(state);
      state.gradient.scatter(gradient + first * model.dimension, count, model.dimension);
    }
    state.energy.scatter(energy + first, count, 1);
  }
}

std::size_t advance_tiles(const PackedEnergy& model, ChainRange chains, const LangevinRun& run,
                          float* x) {
  const TileLangevin tile(model, run);
  std::size_t accepted = 0;
  for (std::size_t first = chains.begin; first < chains.end; first += kTile) {
    accepted +=
        tile.advance(x + first * model.dimension, first, std::min(kTile, chains.end - first));
  }
  return accepted;
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(chains_in_tile);
HWY_EXPORT(evaluate_tiles);
HWY_EXPORT(advance_tiles);

std::size_t tile_size() { return HWY_DYNAMIC_DISPATCH(chains_in_tile)(); }

void evaluate(const PackedEnergy& model, ChainRange chains, const float* x, float* energy,
              float* gradient) {
  HWY_DYNAMIC_DISPATCH(evaluate_tiles)(model, chains, x, energy, gradient);
}

std::size_t langevin(const PackedEnergy& model, ChainRange chains, const LangevinRun& run,
                     float* x) {
  return HWY_DYNAMIC_DISPATCH(advance_tiles)(model, chains, run, x);
}

std::vector<std::int64_t> instruction_sets() { return hwy::SupportedAndGeneratedTargets(); }

}  // namespace ergon::kernel
#endif
