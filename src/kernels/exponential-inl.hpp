// Exponentials in fewer instructions than Highway's. Highway includes this once for each
// instruction set.
#if defined(ERGON_EXPONENTIAL_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_EXPONENTIAL_INL
#undef ERGON_EXPONENTIAL_INL
#else
#define ERGON_EXPONENTIAL_INL
#endif

#include <array>
#include <numbers>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// No sum here can tell exp(±41) from more, and stopping there keeps products out of the slow
/// subnormal range.
inline constexpr float kLargestExponent = 41;

/// The highest power comes first.
template <class Real, std::size_t kCount>
HWY_INLINE VectorOf<Real> polynomial(VectorOf<Real> x,
                                     const std::array<Real, kCount>& coefficients) {
  auto value = splat<Real>(coefficients[0]);
  HWY_UNROLL(10)
  for (std::size_t i = 1; i < kCount; ++i)
    value = hn::MulAdd(value, x, splat<Real>(coefficients[i]));
  return value;
}

/// offset + exp(sign · x), to 3e-6. A logarithm in fixed point has a float's layout, so masks part
/// it into a power of two and a rest, and leave the multipliers free. The polynomial is minimax.
HWY_INLINE Vector clamped_exp(Vector x, float sign = 1, float offset = 0) {
  const hn::RebindToSigned<Floats> integers;
  const Vector one = splat(1);
  const Vector scaled = hn::Mul(hn::Clamp(x, splat(-kLargestExponent), splat(kLargestExponent)),
                                splat(sign * std::numbers::log2e_v<float> * 0x1p23F));
  const Vector bits = hn::BitCast(
      kFloats, hn::Add(hn::ConvertInRangeTo(integers, scaled), hn::BitCast(integers, one)));
  const Vector exponent = hn::Inf(kFloats);
  const Vector rest = polynomial<float>(
      hn::Or(hn::AndNot(exponent, bits), one),
      std::array{0.0135341787F, -0.0021252215F, 0.166613286F, 0.312016239F, 0.509964109F});
  return hn::MulAdd(rest, hn::And(exponent, bits), splat(offset));
}

/// The same to 3e-13, by Taylor's series.
HWY_INLINE VectorOf<double> clamped_exp(VectorOf<double> x, double sign = 1, double offset = 0) {
  constexpr auto kSeries = [] {
    std::array<double, 11> series{};
    double term = 1;
    for (std::size_t power = 0; power < series.size();
         term *= std::numbers::ln2 / static_cast<double>(++power))
      series[series.size() - 1 - power] = term;
    return series;
  }();
  const hn::ScalableTag<std::int64_t> integers;
  // Adding it leaves the nearest integer in the low bits, with an exponent's bias.
  const auto rounder = splat<double>(0x1.8p52 + 1023);
  const auto scale = splat<double>(sign * std::numbers::log2e);
  x = hn::Clamp(x, splat<double>(-kLargestExponent), splat<double>(kLargestExponent));
  const auto whole = hn::MulAdd(x, scale, rounder);
  return hn::MulAdd(polynomial<double>(hn::MulSub(x, scale, hn::Sub(whole, rounder)), kSeries),
                    hn::BitCast(kTagOf<double>, hn::ShiftLeft<52>(hn::BitCast(integers, whole))),
                    splat<double>(offset));
}

/// 1 + exp(−x)
template <class V>
HWY_INLINE V inverse_sigmoid(V x) {
  return clamped_exp(x, -1, 1);
}

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
/// AVX-512 has no spare port for masks, but has an instruction that scales by a power of two.
HWY_INLINE Vector inverse_sigmoid(Vector x) {
  const Vector scale = splat(-std::numbers::log2e_v<float>);
  const Vector rounder = splat(0x1.8p23F);
  const Vector whole = hn::Sub(hn::MulAdd(x, scale, rounder), rounder);
  const Vector rest = polynomial<float>(
      hn::MulSub(x, scale, whole),
      // NOLINTNEXTLINE(modernize-use-std-numbers): near ln 2, but fitted.
      std::array{0.00957008647F, 0.0559179012F, 0.240247455F, 0.69312181F, 0.999999261F});
  return hn::Min(hn::Add(splat(1), hn::MulByFloorPow2(rest, whole)), splat(0x1p60F));
}
#endif

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
