#include "kernels/elementary.hpp"

#include <cmath>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementary.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

constexpr auto kDoubles = kTagOf<double>;

/// Highway's functions hold from `low` to `high`. Any other value, and NaN, goes to `of_one`.
template <class OfVector>
HWY_INLINE void each(std::span<const double> values, double* results, double low, double high,
                     const OfVector& of_vector, double (*of_one)(double)) {
  for (std::size_t i = 0; i < values.size(); i += kLanesOf<double>) {
    const std::size_t count = values.size() - i;
    const auto own = hn::LoadNOr(splat<double>(1), kDoubles, &values[i], count);
    const auto is_odd =
        hn::Not(hn::And(hn::Ge(own, splat<double>(low)), hn::Le(own, splat<double>(high))));
    hn::StoreN(hn::IfThenElse(is_odd, own, of_vector(own)), kDoubles, results + i, count);
    for (auto lanes = hn::BitsFromMask(kDoubles, is_odd); lanes != 0; lanes &= lanes - 1) {
      double& result = results[i + hwy::Num0BitsBelowLS1Bit_Nonzero64(lanes)];
      result = of_one(result);
    }
  }
}

void apply_to_each(Elementary function, std::span<const double> values, double* results) {
  using Doubles = VectorOf<double>;
  switch (function) {
    case Elementary::exp:
      each(
          values, results, -700, 700, [](Doubles x) ERGON_LAMBDA { return hn::Exp(kDoubles, x); },
          [](double x) { return std::exp(x); });
      break;
    case Elementary::log:
      each(
          values, results, 1e-300, 1e300,
          [](Doubles x) ERGON_LAMBDA { return hn::Log(kDoubles, x); },
          [](double x) { return std::log(x); });
      break;
    case Elementary::asinh:
      each(
          values, results, -1e100, 1e100,
          [](Doubles x) ERGON_LAMBDA { return hn::Asinh(kDoubles, x); },
          [](double x) { return std::asinh(x); });
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(apply_to_each);

void apply(Elementary function, std::span<const double> values, double* results) {
  HWY_DYNAMIC_DISPATCH(apply_to_each)(function, values, results);
}

}  // namespace ergon::kernel
#endif
