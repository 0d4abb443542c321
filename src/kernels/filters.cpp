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

constexpr std::size_t kPlaces = kVectors * kLanes;  // That are worked on together.

/// Writes the responses of a block of filters at some places, and their squares.
HWY_INLINE void respond(const Filters& filters, std::size_t first, const Band& band,
                        std::size_t place, const float* is_real, float* responses, float* squares) {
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
  HWY_UNROLL(8)
  for (std::size_t f = 0; f < kFiltersInBlock; ++f) {
    for (std::size_t v = 0; v < kVectors; ++v) {
      const auto r =
          hn::IfThenElseZero(hn::Eq(hn::LoadU(kFloats, is_real + v * kLanes), one), sums[f][v]);
      hn::Store(r, kFloats, responses + (first + f) * kSlopeStride + v * kLanes);
      hn::Store(hn::Mul(r, r), kFloats, squares + (first + f) * kPlaces + v * kLanes);
    }
  }
}

/// The pools or their transpose.
struct Mixing {
  const float* shares;
  std::size_t outputs;
  std::size_t inputs;
  std::size_t output_stride;
  std::size_t input_stride;
};

/// Gives where the result is: without pools, that is `from`.
HWY_INLINE float* mix(const Mixing& mixing, float* from, float* to) {
  if (mixing.shares == nullptr) return from;
  for (std::size_t first = 0; first < mixing.outputs; first += kFiltersInBlock) {
    Block<kFiltersInBlock> sums{};
    const float* shares = mixing.shares + first * mixing.output_stride;
    for (std::size_t i = 0; i < mixing.inputs; ++i, shares += mixing.input_stride) {
      for (std::size_t f = 0; f < kFiltersInBlock; ++f) {
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[f][v] = hn::MulAdd(hn::Set(kFloats, shares[f * mixing.output_stride]),
                                  hn::Load(kFloats, from + i * kPlaces + v * kLanes), sums[f][v]);
      }
    }
    HWY_UNROLL(8)
    for (std::size_t f = 0; f < kFiltersInBlock; ++f) {
      for (std::size_t v = 0; v < kVectors; ++v)
        hn::Store(sums[f][v], kFloats, to + (first + f) * kPlaces + v * kLanes);
    }
  }
  return to;
}

/// Turns the responses at some places into dE/dr, and gives their energy.
HWY_INLINE Vector weigh(const Filters& filters, float* responses, float* squares, float* scratch) {
  float* pooled = mix({.shares = filters.pools,
                       .outputs = filters.experts,
                       .inputs = filters.count,
                       .output_stride = filters.count,
                       .input_stride = 1},
                      squares, scratch);
  const auto one = hn::Set(kFloats, 1);
  auto energy = hn::Zero(kFloats);
  for (std::size_t j = 0; j < filters.experts; ++j) {
    const auto weight = hn::Set(kFloats, filters.weights[j]);
    auto product = one;
    for (std::size_t v = 0; v < kVectors; ++v) {
      float* value = pooled + j * kPlaces + v * kLanes;
      const auto spread = hn::Add(hn::Load(kFloats, value), one);
      hn::Store(hn::Div(hn::Add(weight, weight), spread), kFloats, value);
      product = hn::Mul(product, spread);
    }
    // The vector logarithm gives a finite number for NaN and infinity.
    energy = hn::MulAdd(weight, hn::MulAdd(product, hn::Zero(kFloats), hn::Log(kFloats, product)),
                        energy);
  }
  const float* gains = mix({.shares = filters.pools,
                            .outputs = filters.count,
                            .inputs = filters.experts,
                            .output_stride = 1,
                            .input_stride = filters.count},
                           pooled, squares);
  for (std::size_t f = 0; f < filters.count; ++f) {
    for (std::size_t v = 0; v < kPlaces; v += kLanes) {
      float* response = responses + f * kSlopeStride + v;
      hn::Store(hn::Mul(hn::Load(kFloats, response), hn::Load(kFloats, gains + f * kPlaces + v)),
                kFloats, response);
    }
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
  hwy::AlignedVector<float> squares(filters.count * kPlaces);
  hwy::AlignedVector<float> pooled(filters.experts * kPlaces);

  double total = 0;
  for (std::size_t run = 0; run < end; run += kRunLength) {
    auto energy = hn::Zero(kFloats);
    for (std::size_t i = 0; i < kRunLength && run + i < end; i += kPlaces) {
      for (std::size_t first = 0; first < filters.count; first += kFiltersInBlock)
        respond(filters, first, band, run + i, &is_real[run + i], &slopes[kLead + i],
                squares.data());
      energy = hn::Add(energy, weigh(filters, &slopes[kLead + i], squares.data(), pooled.data()));
    }
    for (std::size_t i = 0; i < kRunLength && run + i < end; i += kPlaces) {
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
