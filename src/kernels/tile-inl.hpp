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
#include <type_traits>

#include "kernels/packed_energy.hpp"

// For a lambda on vectors. One that is not inlined forces the accumulators out of their registers.
#define ERGON_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class Real>
inline constexpr hn::ScalableTag<Real> kTagOf;
template <class Real>
using VectorOf = hn::Vec<hn::ScalableTag<Real>>;
template <class Real>
inline constexpr std::size_t kLanesOf = hn::MaxLanes(kTagOf<Real>);

// The block of accumulators: enough of them to hide a multiply-add's latency, with registers to
// spare. With none to spare, as for 4 × 3 in 16, compilers spill within the inner loop.
inline constexpr std::size_t kBlockRows = HWY_REGISTERS >= 32 ? 8 : 6;
inline constexpr std::size_t kShortBlockRows = 4;
inline constexpr std::size_t kBlockVectors = 2;
template <class Real>
inline constexpr std::size_t kTileOf = kBlockVectors * kLanesOf<Real>;

using Floats = hn::ScalableTag<float>;
using Vector = VectorOf<float>;
inline constexpr Floats kFloats;
inline constexpr std::size_t kLanes = kLanesOf<float>;
inline constexpr std::size_t kTile = kTileOf<float>;

template <class Real>
HWY_INLINE VectorOf<Real> load(const Real* from) {
  return hn::Load(kTagOf<Real>, from);
}
template <class Real>
HWY_INLINE void store(VectorOf<Real> value, Real* to) {
  hn::Store(value, kTagOf<Real>, to);
}
template <class Real = float>
HWY_INLINE VectorOf<Real> splat(std::type_identity_t<Real> value) {
  return hn::Set(kTagOf<Real>, value);
}

/// `rows` features of a tile's chains, and then zeros for any `spare` ones and up to a whole panel.
template <class Real>
class TileArrayOf {
 public:
  static constexpr std::size_t kChains = kTileOf<Real>;

  explicit TileArrayOf(std::size_t rows, std::size_t spare = 0)
      : values_(hwy::AllocateAligned<Real>(padded(rows + spare) * kChains + 1)) {
    std::fill_n((*this)[rows], (padded(rows + spare) - rows) * kChains, Real{0});
  }

  HWY_INLINE Real* operator[](std::size_t row) const { return values_.get() + row * kChains; }

  /// Reads row-major chains. Spare lanes hold zeros.
  void gather(const Real* from, std::size_t chains, std::size_t features) const {
    for (std::size_t feature = 0; feature < features; ++feature) {
      Real* row = (*this)[feature];
      for (std::size_t chain = 0; chain < chains; ++chain) {
        row[chain] = from[chain * features + feature];
      }
      std::fill(row + chains, row + kChains, Real{0});
    }
  }

  void scatter(Real* to, std::size_t chains, std::size_t features) const {
    for (std::size_t chain = 0; chain < chains; ++chain) {
      for (std::size_t feature = 0; feature < features; ++feature) {
        to[chain * features + feature] = (*this)[feature][chain];
      }
    }
  }

 private:
  hwy::AlignedFreeUniquePtr<Real[]> values_;
};

using TileArray = TileArrayOf<float>;

/// Has the compiler finish `value` here, before any later load. With 16 registers, the order that
/// it would choose spills.
template <class V>
HWY_INLINE void settle([[maybe_unused]] V& value) {
#if HWY_ARCH_X86 && HWY_REGISTERS < 32 && HWY_TARGET < HWY_EMU128
  asm volatile("" : "+x"(value.raw) : : "memory");
#endif
}

/// sums[r] += weight_of(r) · inputs
template <class Real, std::size_t kRows, class Weight>
HWY_INLINE void add_outer(VectorOf<Real> (&sums)[kRows][kBlockVectors], const Real* inputs,
                          const Weight& weight_of) {
  const VectorOf<Real> values[kBlockVectors]{load(inputs), load(inputs + kLanesOf<Real>)};
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kRows; ++r) {
    const auto weight = splat<Real>(weight_of(r));
    HWY_UNROLL(2)
    for (std::size_t v = 0; v < kBlockVectors; ++v)
      settle(sums[r][v] = hn::MulAdd(weight, values[v], sums[r][v]));
  }
}

template <class Real, std::size_t kRows>
HWY_INLINE void add_outer(VectorOf<Real> (&sums)[kRows][kBlockVectors], const Real* weights,
                          std::size_t stride, const Real* inputs) {
  add_outer(sums, inputs, [=](std::size_t r) ERGON_LAMBDA { return weights[r * stride]; });
}

template <class Real, std::size_t kRows>
HWY_INLINE void start_at(VectorOf<Real> (&sums)[kRows][kBlockVectors], const Real* values) {
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kRows; ++r) {
    HWY_UNROLL(2)
    for (auto& sum : sums[r]) sum = splat<Real>(values[r]);
  }
}

/// Calls `finish(row, vector, value)` on each sum, while it is still in its register.
template <class V, std::size_t kRows, class Finish>
HWY_INLINE void finish_block(const V (&sums)[kRows][kBlockVectors], std::size_t first,
                             const Finish& finish) {
  HWY_UNROLL(8)
  for (std::size_t r = 0; r < kRows; ++r) {
    HWY_UNROLL(2)
    for (std::size_t v = 0; v < kBlockVectors; ++v) finish(first + r, v, sums[r][v]);
  }
}

/// Calls `work(sums, first)` with blocks of accumulators that cover the rows, and stay within
/// `padded(rows)`.
template <class Real, class Work>
HWY_INLINE void for_blocks(std::size_t rows, const Work& work) {
  for (std::size_t first = 0; first < rows;) {
    const std::size_t left = padded(rows, 2) - first;
    if (left >= kBlockRows && left != kBlockRows + 2) {  // Two short blocks leave no pair over.
      VectorOf<Real> sums[kBlockRows][kBlockVectors];
      work(sums, first);
      first += kBlockRows;
    } else {
      VectorOf<Real> sums[kShortBlockRows][kBlockVectors];
      work(sums, first);
      first += kShortBlockRows;
    }
  }
}

/// W · in + b for every chain of a tile. `finish` gets each block, and its first row.
template <class Real, class Finish>
HWY_INLINE void multiply(const PackedMatrixOf<Real>& matrix, const Real* inputs,
                         const Finish& finish) {
  const std::size_t columns = matrix.columns;
  for_blocks<Real>(matrix.rows, [&](auto& sums, std::size_t first) ERGON_LAMBDA {
    // A block of six may span two panels, but none of its pairs of rows does.
    constexpr std::size_t kRun = kPanelRows % kBlockRows == 0 ? kShortBlockRows : 2;
    const Real* runs[sizeof sums / sizeof sums[0] / kRun];
    for (std::size_t i = 0; i < std::size(runs); ++i) runs[i] = matrix.at(first + i * kRun, 0);
    start_at(sums, &matrix.bias[first]);
    HWY_UNROLL(4)
    for (std::size_t column = 0; column < columns; ++column)
      add_outer(sums, inputs + column * kTileOf<Real>, [&](std::size_t r) ERGON_LAMBDA {
        return runs[r / kRun][column * kPanelRows + r % kRun];
      });
    finish(sums, first);
  });
}

template <class Real>
HWY_NOINLINE void multiply_into(const PackedMatrixOf<Real>& matrix, const Real* inputs,
                                Real* outputs) {
  multiply(matrix, inputs, [=](const auto& sums, std::size_t first) ERGON_LAMBDA {
    finish_block(sums, first, [=](std::size_t row, std::size_t v, VectorOf<Real> sum) ERGON_LAMBDA {
      store(sum, outputs + row * kTileOf<Real> + v * kLanesOf<Real>);
    });
  });
}

/// Wᵀ · in. Reading the same panels both ways halves what a network needs of the cache.
template <class Finish>
HWY_INLINE void multiply_transposed(const PackedMatrix& matrix, const TileArray& in,
                                    const Finish& finish) {
  static constexpr float kZeros[kBlockRows]{};
  constexpr std::size_t kLine = 16;
  const std::size_t stride = padded(matrix.columns) * kPanelRows;
  const float* const start = in[0];
  const float* const end = in[matrix.rows];
  for_blocks<float>(matrix.columns, [&](auto& sums, std::size_t first) ERGON_LAMBDA {
    const std::size_t rows = std::size(sums);
    const float* weights = matrix.at(0, first);
    const float* const following = matrix.at(0, first + rows < matrix.columns ? first + rows : 0);
    start_at(sums, kZeros);
    for (const float* inputs = start; inputs < end; weights += stride) {
      // The hardware does not foresee so long a stride.
      const float* next = inputs + kPanelRows * kTile < end ? weights + stride : following;
      for (std::size_t i = 0; i < rows * kPanelRows; i += kLine) hwy::Prefetch(next + i);
      HWY_UNROLL(8)
      for (std::size_t r = 0; r < kPanelRows; ++r, inputs += kTile)
        add_outer(sums, weights + r, kPanelRows, inputs);
    }
    finish_block(sums, first, finish);
  });
}

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
