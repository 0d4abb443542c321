#include "kernels/adam.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/adam.cpp"
#include <hwy/foreach_target.h>

#include <cmath>
#include <numeric>

#include "kernels/autoregression.hpp"
#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

void adam(const AdamStep& step) {
  constexpr float kMeanMemory = 0.9F;
  constexpr float kSquareMemory = 0.99F;
  constexpr float kLongestGradient = 3;  // Of a batch's mean. A wild row would undo much training.
  const auto at = [](const float* values, std::size_t i)
                      ERGON_LAMBDA { return hn::LoadU(kFloats, values + i); };
  auto squares = splat(0);
  for (std::size_t i = 0; i < step.weights.size(); i += kLanes)
    squares = hn::MulAdd(at(step.gradient, i), at(step.gradient, i), squares);
  const float length = std::sqrt(hn::ReduceSum(kFloats, squares));
  if (!std::isfinite(length)) {
    std::fill_n(step.gradient, step.weights.size(), 0.0F);
    return;
  }
  const auto scale = splat(1 / std::max(static_cast<float>(step.rows), length / kLongestGradient));
  const auto count = static_cast<float>(step.step);
  const auto rate = splat(step.rate * std::sqrt(1 - std::pow(kSquareMemory, count)) /
                          (1 - std::pow(kMeanMemory, count)));
  for (std::size_t row = 0; row < step.inputs; ++row) {
    const auto own = step.weights.subspan(row * kUnits, kUnits);
    const float size =
        std::sqrt(std::transform_reduce(own.begin(), own.end(), own.begin(), 1e-20F));
    const float kept = std::max(0.0F, 1 - step.rate * step.lasso / size);
    for (float& weight : own) weight *= kept;
  }
  for (std::size_t i = 0; i < step.weights.size(); i += kLanes) {
    // The offset keeps an unused weight's moments from going subnormal.
    const auto slope = hn::MulAdd(at(step.gradient, i), scale, splat(1e-15F));
    const auto mean = hn::MulAdd(hn::Sub(at(step.means, i), slope), splat(kMeanMemory), slope);
    const auto square = hn::MulAdd(hn::Mul(slope, slope), splat(1 - kSquareMemory),
                                   hn::Mul(at(step.squares, i), splat(kSquareMemory)));
    const auto weight =
        hn::NegMulAdd(rate, hn::Div(mean, hn::Add(hn::Sqrt(square), splat(1e-6F))),
                      hn::Mul(at(step.weights.data(), i), splat(1 - step.rate * step.decay)));
    const auto average = at(step.average, i);
    hn::StoreU(splat(0), kFloats, step.gradient + i);
    hn::StoreU(mean, kFloats, step.means + i);
    hn::StoreU(square, kFloats, step.squares + i);
    hn::StoreU(weight, kFloats, step.weights.data() + i);
    hn::StoreU(hn::MulAdd(hn::Sub(weight, average), splat(step.averaging), average), kFloats,
               step.average + i);
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(adam);

void take_step(const AdamStep& step) { HWY_DYNAMIC_DISPATCH(adam)(step); }

}  // namespace ergon::kernel
#endif
