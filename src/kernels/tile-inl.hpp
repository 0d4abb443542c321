// A tile is a group of chains, one to a vector lane. Its arrays hold one row for each feature.
// Highway includes this file once for each instruction set.
#if defined(ERGON_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_TILE_INL
#undef ERGON_TILE_INL
#else
#define ERGON_TILE_INL
#endif

#include <hwy/aligned_allocator.h>
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <algorithm>
#include <numbers>

#include "kernels/packed_energy.hpp"

// For a lambda on vectors. One that is not inlined forces the accumulators out of their registers.
#define ERGON_LAMBDA HWY_ATTR __attribute__((always_inline))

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

/// 2 to a fraction within ±½, to 3e-6: a minimax polynomial.
HWY_INLINE Vector two_to(Vector fraction) {
  Vector value = splat(0.00957008647F);
  // NOLINTNEXTLINE(modernize-use-std-numbers): near ln 2, but fitted.
  for (const float coefficient : {0.0559179012F, 0.240247455F, 0.69312181F, 0.999999261F})
    value = hn::MulAdd(value, fraction, splat(coefficient));
  return value;
}

inline constexpr float kRounder =
    0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.

/// exp(sign · x), in fewer instructions than Highway's FastExp. It stops at 2 to the ±60, which no
/// sum here can tell from more, and so keeps products out of the slow subnormal range.
HWY_INLINE Vector clamped_exp(Vector x, float sign = 1) {
  const hn::RebindToSigned<Floats> integers;
  const Vector power =
      hn::Clamp(hn::Mul(x, splat(sign * std::numbers::log2e_v<float>)), splat(-60), splat(60));
  const Vector whole = hn::Add(power, splat(kRounder));
  const Vector value = two_to(hn::Sub(power, hn::Sub(whole, splat(kRounder))));
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(integers, value),
                                      hn::ShiftLeft<23>(hn::BitCast(integers, whole))));
}

/// 1 + exp(−x), up to 2 to the 60.
HWY_INLINE Vector inverse_sigmoid(Vector x) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  const Vector scale = splat(-std::numbers::log2e_v<float>);
  const Vector whole = hn::Sub(hn::MulAdd(x, scale, splat(kRounder)), splat(kRounder));
  const Vector value = hn::MulByFloorPow2(two_to(hn::MulSub(x, scale, whole)), whole);
  return hn::Min(hn::Add(splat(1), value), splat(0x1p60F));
#else
  return hn::Add(splat(1), clamped_exp(x, -1));
#endif
}

/// `rows` features of a tile's chains, and then zeros up to a whole panel.
class TileArray {
 public:
  explicit TileArray(std::size_t rows)
      : values_(hwy::AllocateAligned<float>(padded(rows) * kTile + 1)) {
    std::fill_n((*this)[rows], (padded(rows) - rows) * kTile, 0.0F);
  }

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

using Block = Vector[kBlockRows][kBlockVectors];

/// sums[r] += weights[r · stride] · inputs
template <std::size_t kRows>
HWY_INLINE void add_outer(Vector (&sums)[kRows][kBlockVectors], const float* weights,
                          std::size_t stride, const float* inputs) {
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kRows; ++r) {
    const Vector weight = splat(weights[r * stride]);
    HWY_UNROLL(3)
    for (std::size_t v = 0; v < kBlockVectors; ++v)
      sums[r][v] = hn::MulAdd(weight, load(inputs + v * kLanes), sums[r][v]);
  }
}

template <std::size_t kRows>
HWY_INLINE void start_at(Vector (&sums)[kRows][kBlockVectors], const float* values) {
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kRows; ++r) {
    HWY_UNROLL(3)
    for (auto& sum : sums[r]) sum = splat(values[r]);
  }
}

/// Calls `finish(row, vector, value)` on each sum, while it is still in its register.
template <class Finish>
HWY_INLINE void finish_block(const Block& sums, std::size_t first, const Finish& finish) {
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kBlockRows; ++r) {
    HWY_UNROLL(3)
    for (std::size_t v = 0; v < kBlockVectors; ++v) finish(first + r, v, sums[r][v]);
  }
}

/// W · in + b for every chain of a tile. `finish` gets each block, and its first row.
template <class Finish>
HWY_INLINE void multiply(const PackedMatrix& matrix, const float* inputs, const Finish& finish) {
  const std::size_t columns = matrix.columns;
  for (std::size_t first = 0; first < matrix.rows; first += kBlockRows) {
    const float* weights = matrix.at(first, 0);
    Block sums;
    start_at(sums, &matrix.bias[first]);
    HWY_UNROLL(2)
    for (std::size_t column = 0; column < columns; ++column) {
      add_outer(sums, weights + column * kPanelRows, 1, inputs + column * kTile);
    }
    finish(sums, first);
  }
}

/// Wᵀ · in. Reading the same panels both ways halves what a network needs of the cache.
template <class Finish>
HWY_INLINE void multiply_transposed(const PackedMatrix& matrix, const TileArray& in,
                                    const Finish& finish) {
  constexpr float kZeros[kBlockRows]{};
  constexpr std::size_t kLine = 16;
  const std::size_t stride = padded(matrix.columns) * kPanelRows;
  for (std::size_t first = 0; first < matrix.columns; first += kBlockRows) {
    const float* weights = matrix.at(0, first);
    Block sums;
    start_at(sums, kZeros);
    for (const float *inputs = in[0], *end = in [matrix.rows]; inputs < end; weights += stride) {
      // The hardware does not foresee so long a stride.
      const float* next =
          inputs + kPanelRows * kTile < end
              ? weights + stride
              : matrix.at(0, first + kBlockRows < matrix.columns ? first + kBlockRows : 0);
      for (std::size_t i = 0; i < kBlockRows * kPanelRows; i += kLine) hwy::Prefetch(next + i);
      HWY_UNROLL(2)
      for (std::size_t r = 0; r < kPanelRows; ++r, inputs += kTile)
        add_outer(sums, weights + r, kPanelRows, inputs);
    }
    finish_block(sums, first, finish);
  }
}

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
