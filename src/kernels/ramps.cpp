#include "kernels/ramps.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/ramps.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

void climb(const Ramps& ramps, std::span<const double> rows, std::size_t width, double* features) {
  const std::size_t count = ramps.parts.size();
  const auto one = splat<double>(1);
  const auto zero = splat<double>(0);
  std::size_t size = 0;
  for (; !rows.empty(); rows = rows.subspan(width)) {
    for (const auto part : ramps.parts) features[size++] = rows[part];
  }
  for (double* row = features; row < features + size; row += count) {
    for (std::size_t j = 0; j < count; j += kLanesOf<double>) {
      const auto own = [&](const double* table)
                           ERGON_LAMBDA { return hn::LoadN(kTagOf<double>, table + j, count - j); };
      const auto past = hn::Sub(own(row), own(ramps.starts));
      const auto slope = own(ramps.slopes);
      const auto risen =
          hn::IfThenElse(hn::Gt(slope, zero), hn::Clamp(hn::Mul(past, slope), zero, one),
                         hn::IfThenElseZero(hn::Le(hn::Abs(past), hn::Neg(slope)), one));
      hn::StoreN(hn::IfThenElse(hn::IsNaN(past), own(ramps.blanks),
                                hn::MulSub(risen, own(ramps.heights), own(ramps.means))),
                 kTagOf<double>, row + j, count - j);
    }
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(climb);

void ramp_features(const Ramps& ramps, std::span<const double> rows, std::size_t width,
                   double* features) {
  HWY_DYNAMIC_DISPATCH(climb)(ramps, rows, width, features);
}

}  // namespace ergon::kernel
#endif
