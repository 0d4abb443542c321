// A tile is a group of chains, one to a vector lane. Its arrays hold one row for each feature.
// Highway includes this file once for each instruction set.
#if defined(ERGON_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_TILE_INL
#undef ERGON_TILE_INL
#else
#define ERGON_TILE_INL
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

#include <algorithm>

#include "sampling/kernels/packed_energy.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr std::size_t kLanes = hn::MaxLanes(kFloats);

// The block of accumulators: enough of them to hide a multiply-add's latency, with registers to
// spare for the operands.
inline constexpr std::size_t kBlockRows = HWY_REGISTERS >= 32 ? 8 : 4;
inline constexpr std::size_t kBlockVectors = HWY_REGISTERS >= 32 ? 2 : 3;
inline constexpr std::size_t kTile = kBlockVectors * kLanes;

HWY_INLINE Vector load(const float* from) { return hn::Load(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::Store(value, kFloats, to); }
HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

/// `rows` features of a tile's chains.
class TileArray {
 public:
  explicit TileArray(std::size_t rows) : values_(hwy::AllocateAligned<float>(rows * kTile + 1)) {}

  HWY_INLINE float* operator[](std::size_t row) const { return values_.get() + row * kTile; }

  /// Reads row-major chains. Spare lanes hold zeros.
  void gather(const float* from, std::size_t chains, std::size_t features) const {
    for (std::size_t feature = 0; feature < features; ++feature) {
      float* row = (*this)[feature];
      for (std::size_t chain = 0; chain < chains; ++chain) {
        row[chain] = from[chain * features + feature];
      }
      std::fill(row + chains, row + kTile, 0.0F);
    }
  }

  void scatter(float* to, std::size_t chains, std::size_t features) const {
    for (std::size_t chain = 0; chain < chains; ++chain) {
      for (std::size_t feature = 0; feature < features; ++feature) {
        to[chain * features + feature] = (*this)[feature][chain];
      }
    }
  }

 private:
  hwy::AlignedFreeUniquePtr<float[]> values_;
};

/// out = W · in + b for every chain of a tile.
inline HWY_NOINLINE void multiply(const PackedMatrix& matrix, const TileArray& in,
                                  const TileArray& out) {
  const std::size_t columns = matrix.columns;
  for (std::size_t first = 0; first < matrix.rows; first += kBlockRows) {
    const std::size_t within = first % kPanelRows;
    const float* weights = &matrix.weights[(first - within) * columns + within];
    Vector sums[kBlockRows][kBlockVectors];
    HWY_UNROLL(8)
    for (std::size_t r = 0; r < kBlockRows; ++r) {
      HWY_UNROLL(3)
      for (auto& sum : sums[r]) sum = splat(matrix.bias[first + r]);
    }
    const float* inputs = in[0];
    HWY_UNROLL(2)
    for (std::size_t column = 0; column < columns; ++column) {
      HWY_UNROLL(8)
      for (std::size_t r = 0; r < kBlockRows; ++r) {
        const Vector weight = splat(weights[column * kPanelRows + r]);
        HWY_UNROLL(3)
        for (std::size_t v = 0; v < kBlockVectors; ++v) {
          sums[r][v] = hn::MulAdd(weight, load(inputs + column * kTile + v * kLanes), sums[r][v]);
        }
      }
    }
    float* outputs = out[first];
    HWY_UNROLL(8)
    for (std::size_t r = 0; r < kBlockRows; ++r) {
      HWY_UNROLL(3)
      for (std::size_t v = 0; v < kBlockVectors; ++v) {
        store(sums[r][v], outputs + r * kTile + v * kLanes);
      }
    }
  }
}

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
