#include "kernels/filters.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/filters.cpp"
#include <hwy/foreach_target.h>
// These must follow it.
#include <hwy/aligned_allocator.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
using Vector = hn::Vec<decltype(kFloats)>;
constexpr std::size_t kLanes = hn::MaxLanes(kFloats);
constexpr std::size_t kVectors = HWY_REGISTERS >= 32 ? 2 : 1;  // That share each broadcast tap.
constexpr std::size_t kTaps = kFilterSide * kFilterSide;
constexpr std::size_t kLead = 16;  // Before each filter's slopes: the end of its last run.
constexpr std::size_t kSlopeStride = kLead + kRunLength;

template <std::size_t kCount>
using Block = std::array<std::array<Vector, kVectors>, kCount>;

/// Writes dE/dr for a block of filters at a few vectors of places, and gives their energy.
HWY_INLINE Vector respond(const Filters& filters, std::size_t first, const Band& band,
                          std::size_t place, const float* is_real, float* slopes) {
  const std::size_t stride = band.width + kFilterSide - 1;
  const std::size_t size = filters.channels * kTaps;
  const float* taps = filters.taps + first * size;
  Block<kFiltersInBlock> sums{};
  for (std::size_t c = 0; c < filters.channels; ++c) {
    for (std::size_t dy = 0; dy < kFilterSide; ++dy) {
      const float* row = band.pixels + c * band.plane + dy * stride + place;
      HWY_UNROLL(7)
      for (std::size_t dx = 0; dx < kFilterSide; ++dx, ++taps) {
        for (std::size_t f = 0; f < kFiltersInBlock; ++f) {
          for (std::size_t v = 0; v < kVectors; ++v)
            sums[f][v] = hn::MulAdd(hn::Set(kFloats, taps[f * size]),
                                    hn::LoadU(kFloats, row + dx + v * kLanes), sums[f][v]);
        }
      }
    }
  }

  const auto one = hn::Set(kFloats, 1);
  auto energy = hn::Zero(kFloats);
  HWY_UNROLL(8)
  for (std::size_t f = 0; f < kFiltersInBlock; ++f) {
    const auto weight = hn::Set(kFloats, filters.weights[first + f]);
    auto product = one;
    for (std::size_t v = 0; v < kVectors; ++v) {
      const auto r =
          hn::IfThenElseZero(hn::Eq(hn::LoadU(kFloats, is_real + v * kLanes), one), sums[f][v]);
      const auto spread = hn::MulAdd(r, r, one);
      hn::Store(hn::Div(hn::Mul(weight, hn::Add(r, r)), spread), kFloats,
                slopes + (first + f) * kSlopeStride + v * kLanes);
      product = hn::Mul(product, spread);
    }
    // The vector logarithm gives a finite number for NaN and infinity.
    energy = hn::MulAdd(weight, hn::MulAdd(product, hn::Zero(kFloats), hn::Log(kFloats, product)),
                        energy);
  }
  return energy;
}

/// The transpose of the filters, for a few vectors of places in each row that they touch.
HWY_INLINE void spread(const Filters& filters, std::size_t channel, const Band& band,
                       std::size_t place, const float* slopes) {
  Block<kFilterSide> sums{};
  for (std::size_t f = 0; f < filters.count; ++f) {
    const float* taps = filters.taps + (f * filters.channels + channel) * kTaps;
    HWY_UNROLL(7)
    for (std::size_t dx = 0; dx < kFilterSide; ++dx) {
      for (std::size_t dy = 0; dy < kFilterSide; ++dy) {
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[dy][v] = hn::MulAdd(hn::Set(kFloats, taps[dy * kFilterSide + dx]),
                                   hn::LoadU(kFloats, slopes + f * kSlopeStride + v * kLanes - dx),
                                   sums[dy][v]);
      }
    }
  }
  HWY_UNROLL(7)
  for (std::size_t dy = 0; dy < kFilterSide; ++dy) {
    float* row = band.gradient + channel * band.plane + dy * (band.width + kFilterSide - 1) + place;
    for (std::size_t v = 0; v < kVectors; ++v)
      hn::StoreU(hn::Add(sums[dy][v], hn::LoadU(kFloats, row + v * kLanes)), kFloats,
                 row + v * kLanes);
  }
}

double add_band(const Filters& filters, const Band& band) {
  const std::size_t stride = band.width + kFilterSide - 1;
  const std::size_t end = band.rows * stride;
  std::vector<float> is_real(end + kRunLength);
  for (std::size_t row = 0; row < band.rows; ++row)
    std::fill_n(&is_real[row * stride], band.width, 1);
  hwy::AlignedVector<float> slopes(filters.count * kSlopeStride);

  double total = 0;
  for (std::size_t run = 0; run < end; run += kRunLength) {
    auto energy = hn::Zero(kFloats);
    for (std::size_t i = 0; i < kRunLength && run + i < end; i += kVectors * kLanes) {
      for (std::size_t first = 0; first < filters.count; first += kFiltersInBlock)
        energy = hn::Add(
            energy, respond(filters, first, band, run + i, &is_real[run + i], &slopes[kLead + i]));
    }
    for (std::size_t i = 0; i < kRunLength && run + i < end; i += kVectors * kLanes) {
      for (std::size_t c = 0; c < filters.channels; ++c)
        spread(filters, c, band, run + i, &slopes[kLead + i]);
    }
    for (std::size_t f = 0; f < filters.count; ++f)
      std::copy_n(&slopes[f * kSlopeStride + kRunLength], kLead, &slopes[f * kSlopeStride]);
    total += hn::ReduceSum(kFloats, energy);
  }
  return total;
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(add_band);
double add_band(const Filters& filters, const Band& band) {
  return HWY_DYNAMIC_DISPATCH(add_band)(filters, band);
}

}  // namespace ergon::kernel
#endif
