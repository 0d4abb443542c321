// A network on one tile. Highway includes this once for each instruction set.
#if defined(ERGON_NETWORK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_NETWORK_INL
#undef ERGON_NETWORK_INL
#else
#define ERGON_NETWORK_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <vector>

#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// Evaluates a network on tile after tile, in scratch space that stays in cache.
template <class Real>
class TileNetwork {
  using Vector = VectorOf<Real>;
  using Array = TileArrayOf<Real>;
  static constexpr std::size_t kLanes = kLanesOf<Real>;
  static constexpr std::size_t kTile = kTileOf<Real>;

 public:
  explicit TileNetwork(const PackedNetworkOf<Real>& model) : model_(&model), bound_slope_(1) {
    for (const auto& layer : model.layers) {
      // An odd number of gates reaches one row further.
      units_.emplace_back(layer.rows, 1);
      slopes_.emplace_back(layer.rows, 1);
    }
  }

  /// Adds the bounded output to `energy`. Only with `kSlopes` can a backward pass follow.
  template <bool kSlopes>
  void forward(const Array& x, Real* energy) const {
    if (units_.empty()) return;
    for (std::size_t layer = 0; layer < units_.size(); ++layer)
      activate<kSlopes>(layer, layer == 0 ? x : units_[layer - 1]);
    // Odd and even units have sums of their own, so that neither waits for the other.
    Vector outputs[2 * kBlockVectors];
    for (auto& output : outputs) output = splat<Real>(0);
    Real* const slopes = slopes_.back()[0];
    const Real* const units = units_.back()[0];
    const Real* const readout = model_->readout.data();
    for (std::size_t row = 0, rows = model_->readout.size(); row < rows; row += 2) {
      HWY_UNROLL(4)
      for (std::size_t v = 0; v < 2 * kBlockVectors; ++v) {
        const Vector weight = splat<Real>(readout[row + v / kBlockVectors]);
        const std::size_t place = row * kTile + v * kLanes;
        outputs[v] = hn::MulAdd(weight, load(units + place), outputs[v]);
        if (kSlopes) store(hn::Mul(weight, load(slopes + place)), slopes + place);
      }
    }
    for (std::size_t v = 0; v < kBlockVectors; ++v) {
      outputs[v] = hn::Add(outputs[v], outputs[v + kBlockVectors]);
      Vector slope = splat<Real>(1);
      if (model_->bound > 0) {
        const Vector squashed =
            hn::Tanh(kTagOf<Real>, hn::Div(outputs[v], splat<Real>(model_->bound)));
        outputs[v] = hn::Mul(squashed, splat<Real>(model_->bound));
        slope = hn::NegMulAdd(squashed, squashed, slope);
      }
      store(hn::Add(load(energy + v * kLanes), outputs[v]), energy + v * kLanes);
      store(slope, bound_slope_[0] + v * kLanes);
    }
  }

  /// Turns each layer's slopes into the unbounded output's gradient in that layer's sums.
  HWY_NOINLINE void backward() const {
    for (std::size_t layer = units_.size() - 1; layer > 0; --layer) {
      Real* const slopes = slopes_[layer - 1][0];
      multiply_transposed(model_->layers[layer], slopes_[layer],
                          [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
                            Real* slope = slopes + row * kTile + v * kLanes;
                            store(hn::Mul(load(slope), sum), slope);
                          });
    }
  }

  /// Goes back through all of the layers, and adds the gradient in x.
  HWY_NOINLINE void add_gradient(const Array& gradient) const {
    if (units_.empty()) return;
    backward();
    Real* const totals = gradient[0];
    const Real* const scales = bound_slope_[0];
    multiply_transposed(model_->layers[0], slopes_[0],
                        [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
                          Real* total = totals + row * kTile + v * kLanes;
                          store(hn::MulAdd(load(scales + v * kLanes), sum, load(total)), total);
                        });
  }

  [[nodiscard]] const Array& units(std::size_t layer) const { return units_[layer]; }
  [[nodiscard]] const Array& slopes(std::size_t layer) const { return slopes_[layer]; }
  [[nodiscard]] const Real* bound_slope() const { return bound_slope_[0]; }

 private:
  /// SiLU in place, on pairs of rows. One unit's work is too long a chain for a processor to see
  /// past, so its second half is done two turns after its first.
  template <bool kSlopes>
  static HWY_INLINE void gate(Real* units, Real* slopes, std::size_t rows) {
    constexpr std::size_t kPair = 2 * kTile;
    const Vector one = splat<Real>(1);
    const auto keep = [=](std::size_t i, Vector gate) ERGON_LAMBDA {
      const Vector value = hn::Mul(load(units + i), gate);
      store(value, units + i);
      if (kSlopes) store(hn::MulAdd(value, hn::Sub(one, gate), gate), slopes + i);
    };
    const auto finish = [=](std::size_t i) ERGON_LAMBDA {
      const Vector upper = load(slopes + i);
      const Vector lower = load(slopes + i + kTile);
      // The widest division is slow, so there two units share one.
      const Vector both = hn::Div(one, hn::Mul(upper, lower));
      keep(i, HWY_MAX_BYTES > 32 ? hn::Mul(both, lower) : hn::Div(one, upper));
      keep(i + kTile, HWY_MAX_BYTES > 32 ? hn::Mul(both, upper) : hn::Div(one, lower));
    };
    const std::size_t end = padded(rows, 2) * kTile;
    for (std::size_t pair = 0; pair < end + 2 * kPair; pair += kPair) {
      if (pair < end) {
        HWY_UNROLL(4)
        for (std::size_t i = pair; i < pair + kPair; i += kLanes)
          store(inverse_sigmoid(load(units + i)), slopes + i);
      }
      if (pair < 2 * kPair) continue;
      finish(pair - 2 * kPair);
      finish(pair - 2 * kPair + kLanes);
    }
  }

  template <bool kSlopes>
  HWY_NOINLINE void activate(std::size_t layer, const Array& in) const {
    const std::size_t fourier_features = layer == 0 ? model_->fourier_features : 0;
    Real* const units = units_[layer][0];
    Real* const slopes = slopes_[layer][0];
    multiply_into(model_->layers[layer], in[0], units);
    gate<kSlopes>(units + fourier_features * kTile, slopes + fourier_features * kTile,
                  model_->layers[layer].rows - fourier_features);
    for (std::size_t i = 0; i < fourier_features * kTile; i += kLanes) {
      Vector value;
      Vector slope;
      hn::SinCos(kTagOf<Real>, load(units + i), value, slope);
      store(value, units + i);
      if (kSlopes) store(slope, slopes + i);
    }
  }

  const PackedNetworkOf<Real>* model_;
  std::vector<Array> units_;
  std::vector<Array> slopes_;
  Array bound_slope_;
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
