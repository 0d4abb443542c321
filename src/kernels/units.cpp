#include "kernels/units.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/units.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

HWY_INLINE Vector read(const float* values, std::size_t i) {
  return hn::LoadU(kFloats, values + i);
}
HWY_INLINE void write(Vector vector, float* values, std::size_t i) {
  hn::StoreU(vector, kFloats, values + i);
}

/// A vector of channels of one image, at every place.
struct Strip {
  HWY_INLINE Strip(const Units& units, std::size_t image, std::size_t channel)
      : sums(units.sums),
        setting(image * kUnitSettings * units.channels + channel),
        first(image * units.places * units.channels + channel),
        end(first + units.places * units.channels),
        gain(read(units.settings, setting)),
        bias(read(units.settings, setting + units.channels)),
        weight(read(units.settings, setting + 2 * units.channels)) {}

  const float* sums;
  std::size_t setting;
  std::size_t first;
  std::size_t end;
  Vector gain;
  Vector bias;
  Vector weight;
};

/// SiLU and its first two derivatives.
struct Silu {
  HWY_INLINE Silu(const Strip& strip, std::size_t i) {
    const auto one = splat(1);
    const auto input = hn::MulAdd(strip.gain, read(strip.sums, i), strip.bias);
    const auto gate = hn::Div(one, inverse_sigmoid(input));
    const auto shut = hn::Sub(one, gate);
    value = hn::Mul(input, gate);
    slope = hn::MulAdd(value, shut, gate);
    bend = hn::Mul(hn::Mul(gate, shut), hn::MulAdd(input, hn::Sub(shut, gate), splat(2)));
  }

  Vector value;
  Vector slope;
  Vector bend;
};

template <class Visit>
HWY_INLINE void each_strip(const Units& units, const Visit& visit) {
  for (std::size_t image = 0; image < units.images; ++image) {
    for (std::size_t channel = 0; channel < units.channels; channel += kLanes)
      visit(image, Strip(units, image, channel));
  }
}

void activate_units(const Units& units, float* values, double* energies) {
  each_strip(units, [&](std::size_t image, const Strip& strip) ERGON_LAMBDA {
    auto squares = splat(0);
    for (auto i = strip.first; i < strip.end; i += units.channels) {
      const auto value = Silu(strip, i).value;
      write(value, values, i);
      squares = hn::MulAdd(value, value, squares);
    }
    energies[image] += hn::ReduceSum(kFloats, hn::Mul(squares, strip.weight));
  });
}

void pull_units_back(const Units& units, float* slopes, float* sum_slopes) {
  each_strip(units, [&](std::size_t /*image*/, const Strip& strip) ERGON_LAMBDA {
    const auto twice = hn::Add(strip.weight, strip.weight);
    for (auto i = strip.first; i < strip.end; i += units.channels) {
      const Silu unit(strip, i);
      const auto slope = hn::MulAdd(twice, unit.value, read(slopes, i));
      write(slope, slopes, i);
      write(hn::Mul(hn::Mul(slope, unit.slope), strip.gain), sum_slopes, i);
    }
  });
}

void push_units_forward(const Units& units, const float* sum_moves, float* moves) {
  each_strip(units, [&](std::size_t /*image*/, const Strip& strip) ERGON_LAMBDA {
    for (auto i = strip.first; i < strip.end; i += units.channels)
      write(hn::Mul(hn::Mul(Silu(strip, i).slope, strip.gain), read(sum_moves, i)), moves, i);
  });
}

void differentiate_units(const Units& units, const UnitGradient& gradient) {
  each_strip(units, [&](std::size_t image, const Strip& strip) ERGON_LAMBDA {
    const auto share = splat(gradient.shares[image]);
    auto in_gain = splat(0);
    auto in_bias = splat(0);
    auto in_weight = splat(0);
    for (auto i = strip.first; i < strip.end; i += units.channels) {
      const Silu unit(strip, i);
      const auto slope = read(gradient.slopes, i);
      const auto input_slope = hn::Mul(slope, unit.slope);
      auto in_input = hn::Mul(share, input_slope);
      auto factor = hn::Mul(share, unit.value);
      if (gradient.sum_moves != nullptr) {
        const auto sum_move = read(gradient.sum_moves, i);
        const auto input_move = hn::Mul(strip.gain, sum_move);
        const auto twice_move = hn::Mul(hn::Add(unit.slope, unit.slope), input_move);
        const auto bend = hn::MulAdd(hn::MulAdd(strip.weight, twice_move, read(gradient.bends, i)),
                                     unit.slope, hn::Mul(hn::Mul(slope, unit.bend), input_move));
        write(hn::Mul(bend, strip.gain), gradient.bends, i);
        in_input = hn::Add(in_input, bend);
        in_gain = hn::MulAdd(input_slope, sum_move, in_gain);
        factor = hn::Add(factor, twice_move);
      }
      in_gain = hn::MulAdd(in_input, read(strip.sums, i), in_gain);
      in_bias = hn::Add(in_bias, in_input);
      in_weight = hn::MulAdd(factor, unit.value, in_weight);
    }
    write(in_gain, gradient.settings, strip.setting);
    write(in_bias, gradient.settings, strip.setting + units.channels);
    write(in_weight, gradient.settings, strip.setting + 2 * units.channels);
  });
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(activate_units);
HWY_EXPORT(pull_units_back);
HWY_EXPORT(push_units_forward);
HWY_EXPORT(differentiate_units);

void activate(const Units& units, float* values, double* energies) {
  HWY_DYNAMIC_DISPATCH(activate_units)(units, values, energies);
}

void pull_back(const Units& units, float* slopes, float* sum_slopes) {
  HWY_DYNAMIC_DISPATCH(pull_units_back)(units, slopes, sum_slopes);
}

void push_forward(const Units& units, const float* sum_moves, float* moves) {
  HWY_DYNAMIC_DISPATCH(push_units_forward)(units, sum_moves, moves);
}

void differentiate(const Units& units, const UnitGradient& gradient) {
  HWY_DYNAMIC_DISPATCH(differentiate_units)(units, gradient);
}

}  // namespace ergon::kernel
#endif
