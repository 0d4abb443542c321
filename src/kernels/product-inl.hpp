// Small matrix products, for networks of `kUnits` units. Highway includes this once for each
// instruction set.
#if defined(ERGON_PRODUCT_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_PRODUCT_INL
#undef ERGON_PRODUCT_INL
#else
#define ERGON_PRODUCT_INL
#endif

#include <bit>

#include "kernels/autoregression.hpp"
#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

// Here units lie along the lanes, since a row's marks each add a whole row of weights.
inline constexpr std::size_t kRowsAtOnce = 4;
inline constexpr std::size_t kVectorsAtOnce = HWY_REGISTERS >= 32 ? 4 : 2;

/// Element (i, k) is at i · `row_step` + k · `step`.
template <class Real>
struct Matrix {
  const Real* values;
  std::size_t row_step = kUnits;
  std::size_t step = 1;

  [[nodiscard]] Matrix transposed() const {
    return {.values = values, .row_step = step, .step = row_step};
  }
};

/// The strides of a product's right factor, and of its result.
template <std::size_t kRight = kUnits, std::size_t kOut = kUnits>
struct Product {
  /// out += left · right, for `[rows, depth]` and `[depth, columns]`. `out` has room for whole
  /// blocks of rows.
  template <class Real>
  static void add(Matrix<Real> left, std::size_t rows, std::size_t depth, const Real* right,
                  Real* out, std::size_t columns = kUnits) {
    for (std::size_t j = 0; j < columns;) {
      const std::size_t vectors =
          std::bit_floor(std::min(kVectorsAtOnce, (columns - j) / kLanesOf<Real>));
      for (std::size_t i = 0; i < rows; i += kRowsAtOnce) {
        const Matrix<Real> some{.values = left.values + i * left.row_step,
                                .row_step = left.row_step,
                                .step = left.step};
        Real* to = out + i * kOut + j;
        if (vectors == kVectorsAtOnce) {
          add_block<kVectorsAtOnce>(some, depth, right + j, to);
        } else if (vectors == 2) {
          add_block<2>(some, depth, right + j, to);
        } else {
          add_block<1>(some, depth, right + j, to);
        }
      }
      j += vectors * kLanesOf<Real>;
    }
  }

 private:
  template <std::size_t kVectors, class Real>
  HWY_INLINE static void add_block(Matrix<Real> left, std::size_t depth, const Real* right,
                                   Real* out) {
    const auto tag = kTagOf<Real>;
    VectorOf<Real> sums[kRowsAtOnce][kVectors];
    for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
      for (std::size_t v = 0; v < kVectors; ++v)
        sums[i][v] = hn::LoadU(tag, out + i * kOut + v * kLanesOf<Real>);
    }
    for (std::size_t k = 0; k < depth; ++k) {
      for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
        const auto factor = splat<Real>(left.values[i * left.row_step + k * left.step]);
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[i][v] = hn::MulAdd(factor, hn::LoadU(tag, right + k * kRight + v * kLanesOf<Real>),
                                  sums[i][v]);
      }
    }
    for (std::size_t i = 0; i < kRowsAtOnce; ++i) {
      for (std::size_t v = 0; v < kVectors; ++v)
        hn::StoreU(sums[i][v], tag, out + i * kOut + v * kLanesOf<Real>);
    }
  }
};

template <class Real>
HWY_INLINE void add_row(const Real* from, Real* to, std::size_t columns = kUnits) {
  const auto tag = kTagOf<Real>;
  for (std::size_t j = 0; j < columns; j += kLanesOf<Real>)
    hn::StoreU(hn::Add(hn::LoadU(tag, from + j), hn::LoadU(tag, to + j)), tag, to + j);
}

inline void transpose(const float* from, float* to, std::size_t columns = kUnits) {
  for (std::size_t j = 0; j < columns; ++j) {
    for (std::size_t i = 0; i < kUnits; ++i) to[j * kUnits + i] = from[i * kUnits + j];
  }
}

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
