// The energy and its gradient for one tile. Highway includes this once for each instruction set.
#if defined(ERGON_ENERGY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_ENERGY_INL
#undef ERGON_ENERGY_INL
#else
#define ERGON_ENERGY_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <limits>
#include <numbers>
#include <vector>

#include "sampling/kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// exp(sign · x) to 3e-6, in fewer instructions than Highway's FastExp: a minimax polynomial for 2
/// to the fraction, with the whole part added to its exponent. It stops at 2 to the ±60, which no
/// sum here can tell from more, and so keeps products out of the slow subnormal range.
HWY_INLINE Vector clamped_exp(Vector x, float sign = 1) {
  const hn::RebindToSigned<Floats> integers;
  const Vector power =
      hn::Clamp(hn::Mul(x, splat(sign * std::numbers::log2e_v<float>)), splat(-60), splat(60));
  const Vector rounder = splat(0x1.8p23F);  // Adding it leaves the nearest integer in the low bits.
  const Vector whole = hn::Add(power, rounder);
  const Vector fraction = hn::Sub(power, hn::Sub(whole, rounder));
  Vector value = splat(0.00957008647F);
  // NOLINTNEXTLINE(modernize-use-std-numbers): near ln 2, but fitted.
  for (const float coefficient : {0.0559179012F, 0.240247455F, 0.69312181F, 0.999999261F}) {
    value = hn::MulAdd(value, fraction, splat(coefficient));
  }
  return hn::BitCast(kFloats, hn::Add(hn::BitCast(integers, value),
                                      hn::ShiftLeft<23>(hn::BitCast(integers, whole))));
}

/// A tile's positions, with the energy and gradient there.
struct TileState {
  explicit TileState(const PackedEnergy& model)
      : x(model.dimension), energy(1), gradient(model.components.backward.rows) {}

  TileArray x;
  TileArray energy;
  TileArray gradient;
};

/// Evaluates an energy on tile after tile, in scratch space that stays in cache.
class TileEnergy {
 public:
  explicit TileEnergy(const PackedEnergy& model)
      : model_(&model),
        residuals_(model.components.forward.rows),
        shares_(model.log_scales.size()),
        network_gradient_(model.components.backward.rows),
        bound_slope_(1) {
    for (const auto& layer : model.layers) {
      units_.emplace_back(layer.forward.rows);
      slopes_.emplace_back(layer.forward.rows);
    }
  }

  void energy(const TileState& state) const {
    mixture_forward(state);
    if (!units_.empty()) network_forward(state);
  }

  void energy_and_gradient(const TileState& state) const {
    mixture_forward(state);
    mixture_backward(state);
    if (units_.empty()) return;
    network_forward(state);
    network_backward(state);
  }

 private:
  /// Sets the energy to the mixture's, and `shares_` to each component's responsibility.
  void mixture_forward(const TileState& state) const {
    const std::size_t dimension = model_->dimension;
    const std::size_t components = model_->log_scales.size();
    multiply(model_->components.forward, state.x, residuals_);
    for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
      Vector largest = splat(std::numeric_limits<float>::lowest());
      Vector log_term = largest;
      for (std::size_t k = 0; k < components; ++k) {
        Vector squares = splat(0);
        for (std::size_t row = k * dimension; row < (k + 1) * dimension; ++row) {
          const Vector residual = load(residuals_[row] + lane);
          squares = hn::MulAdd(residual, residual, squares);
        }
        log_term = hn::MulAdd(splat(-0.5F), squares, splat(model_->log_scales[k]));
        largest = hn::Max(largest, log_term);
        store(log_term, shares_[k] + lane);
      }
      if (components == 1) {
        store(hn::Neg(log_term), state.energy[0] + lane);
        continue;
      }
      Vector total = splat(0);
      for (std::size_t k = 0; k < components; ++k) {
        const Vector term = clamped_exp(hn::Sub(load(shares_[k] + lane), largest));
        total = hn::Add(total, term);
        store(term, shares_[k] + lane);
      }
      const Vector inverse = hn::Div(splat(1), total);
      for (std::size_t k = 0; k < components; ++k) {
        store(hn::Mul(load(shares_[k] + lane), inverse), shares_[k] + lane);
      }
      // Max and Clamp drop a NaN or an overflow; adding 0 · log_term brings it back.
      const Vector log_density = hn::Add(largest, hn::Log(kFloats, total));
      store(hn::MulSub(splat(0), log_term, log_density), state.energy[0] + lane);
    }
  }

  void mixture_backward(const TileState& state) const {
    const std::size_t dimension = model_->dimension;
    const std::size_t components = model_->log_scales.size();
    for (std::size_t k = 0; components > 1 && k < components; ++k) {
      for (std::size_t row = k * dimension; row < (k + 1) * dimension; ++row) {
        multiply_elements(residuals_[row], shares_[k], kTile);
      }
    }
    multiply(model_->components.backward, residuals_, state.gradient);
  }

  void network_forward(const TileState& state) const {
    for (std::size_t layer = 0; layer < units_.size(); ++layer) {
      const auto& matrix = model_->layers[layer].forward;
      multiply(matrix, layer == 0 ? state.x : units_[layer - 1], units_[layer]);
      const std::size_t waves = layer == 0 ? model_->waves : 0;
      sine(units_[layer][0], slopes_[layer][0], waves * kTile);
      silu(units_[layer][waves], slopes_[layer][waves], (matrix.rows - waves) * kTile);
    }
    Vector outputs[kBlockVectors];
    for (auto& output : outputs) output = splat(0);
    const float* units = units_.back()[0];
    for (const float weight : model_->readout) {
      for (auto& output : outputs) {
        output = hn::MulAdd(splat(weight), load(units), output);
        units += kLanes;
      }
    }
    for (std::size_t v = 0; v < kBlockVectors; ++v) {
      Vector slope = splat(1);
      if (model_->bound > 0) {
        const Vector squashed = hn::Tanh(kFloats, hn::Div(outputs[v], splat(model_->bound)));
        outputs[v] = hn::Mul(squashed, splat(model_->bound));
        slope = hn::NegMulAdd(squashed, squashed, slope);
      }
      float* energy = state.energy[0] + v * kLanes;
      store(hn::Add(load(energy), outputs[v]), energy);
      store(slope, bound_slope_[0] + v * kLanes);
    }
  }

  /// Turns each layer's slopes into the gradient at its inputs, from the last layer to the first.
  void network_backward(const TileState& state) const {
    float* last = slopes_.back()[0];
    for (const float weight : model_->readout) {
      for (std::size_t v = 0; v < kBlockVectors; ++v, last += kLanes) {
        store(hn::Mul(load(last), splat(weight)), last);
      }
    }
    for (std::size_t layer = units_.size() - 1; layer > 0; --layer) {
      const auto& matrix = model_->layers[layer].backward;
      multiply(matrix, slopes_[layer], units_[layer - 1]);
      multiply_elements(slopes_[layer - 1][0], units_[layer - 1][0], matrix.rows * kTile);
    }
    multiply(model_->layers.front().backward, slopes_.front(), network_gradient_);
    for (std::size_t row = 0; row < model_->dimension; ++row) {
      for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
        float* gradient = state.gradient[row] + lane;
        const Vector network = load(network_gradient_[row] + lane);
        store(hn::MulAdd(load(bound_slope_[0] + lane), network, load(gradient)), gradient);
      }
    }
  }

  static HWY_INLINE void multiply_elements(float* values, const float* factors, std::size_t count) {
    for (std::size_t i = 0; i < count; i += kLanes) {
      store(hn::Mul(load(values + i), load(factors + i)), values + i);
    }
  }

  static void sine(float* units, float* slopes, std::size_t count) {
    for (std::size_t i = 0; i < count; i += kLanes) {
      Vector value;
      Vector slope;
      hn::SinCos(kFloats, load(units + i), value, slope);
      store(value, units + i);
      store(slope, slopes + i);
    }
  }

  static void silu(float* units, float* slopes, std::size_t count) {
    HWY_UNROLL(2)
    for (std::size_t i = 0; i < count; i += kLanes) {
      const Vector input = load(units + i);
      const Vector gate = hn::Div(splat(1), hn::Add(splat(1), clamped_exp(input, -1)));
      const Vector value = hn::Mul(input, gate);
      store(value, units + i);
      store(hn::MulAdd(value, hn::Sub(splat(1), gate), gate), slopes + i);
    }
  }

  const PackedEnergy* model_;
  TileArray residuals_;
  TileArray shares_;
  std::vector<TileArray> units_;
  std::vector<TileArray> slopes_;
  TileArray network_gradient_;
  TileArray bound_slope_;
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
