#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/packed_energy.hpp"

// The fused kernel, dispatched at run time to the machine's best instruction set. Each call runs
// on one thread, and calls on different chains may run at once. A chain's noise depends on the
// seed and on its index alone.
namespace ergon::kernel {

/// Chains `begin` to `end` of row-major arrays that hold all of the chains.
struct ChainRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct LangevinRun {
  std::size_t steps = 0;
  float step_size = 0;
  bool metropolis = false;
  std::uint64_t seed = 0;
  /// With one, the steps are on `beta` of the energy, and the rest of the reference's.
  const PackedMixture* reference = nullptr;
  float beta = 1;
};

struct JumpRun {
  const PackedMixture* proposal = nullptr;
  std::size_t jumps = 0;
  std::uint64_t seed = 0;
};

/// How many chains advance together. Ranges that start at a multiple of it waste no work.
std::size_t tile_size();

/// `gradient` may be null.
void evaluate(const PackedEnergy& model, ChainRange chains, const float* x, float* energy,
              float* gradient);

/// The network's term alone.
void evaluate_network(const PackedEnergy& model, ChainRange chains, const float* x, float* energy);

void draw(const PackedMixture& mixture, ChainRange chains, std::uint64_t seed, float* x);

// These advance `x` in place, and return how many proposals were accepted.
std::size_t langevin(const PackedEnergy& model, ChainRange chains, const LangevinRun& run,
                     float* x);
std::size_t jump(const PackedEnergy& model, ChainRange chains, const JumpRun& run, float* x);

/// Highway's identifiers of the instruction sets that were compiled and that this machine has.
std::vector<std::int64_t> instruction_sets();

}  // namespace ergon::kernel
