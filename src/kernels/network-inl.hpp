// A network on one tile. Highway includes this once for each instruction set.
#if defined(ERGON_NETWORK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_NETWORK_INL
#undef ERGON_NETWORK_INL
#else
#define ERGON_NETWORK_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <vector>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// Evaluates an energy's network on tile after tile, in scratch space that stays in cache.
class TileNetwork {
 public:
  explicit TileNetwork(const PackedEnergy& model) : model_(&model), bound_slope_(1) {
    for (const auto& layer : model.layers) {
      units_.emplace_back(layer.rows);
      slopes_.emplace_back(layer.rows);
    }
  }

  /// Adds the bounded output to `energy`. Only with `kSlopes` can a backward pass follow.
  template <bool kSlopes>
  void forward(const TileArray& x, float* energy) const {
    if (units_.empty()) return;
    for (std::size_t layer = 0; layer < units_.size(); ++layer)
      activate<kSlopes>(layer, layer == 0 ? x : units_[layer - 1]);
    Vector outputs[kBlockVectors];
    for (auto& output : outputs) output = splat(0);
    float* const slopes = slopes_.back()[0];
    const float* const units = units_.back()[0];
    std::size_t place = 0;
    for (const float weight : model_->readout) {
      for (auto& output : outputs) {
        output = hn::MulAdd(splat(weight), load(units + place), output);
        if (kSlopes) store(hn::Mul(splat(weight), load(slopes + place)), slopes + place);
        place += kLanes;
      }
    }
    for (std::size_t v = 0; v < kBlockVectors; ++v) {
      Vector slope = splat(1);
      if (model_->bound > 0) {
        const Vector squashed = hn::Tanh(kFloats, hn::Div(outputs[v], splat(model_->bound)));
        outputs[v] = hn::Mul(squashed, splat(model_->bound));
        slope = hn::NegMulAdd(squashed, squashed, slope);
      }
      store(hn::Add(load(energy + v * kLanes), outputs[v]), energy + v * kLanes);
      store(slope, bound_slope_[0] + v * kLanes);
    }
  }

  /// Turns each layer's slopes into the unbounded output's gradient in that layer's sums.
  HWY_NOINLINE void backward() const {
    for (std::size_t layer = units_.size() - 1; layer > 0; --layer) {
      float* const slopes = slopes_[layer - 1][0];
      multiply_transposed(model_->layers[layer], slopes_[layer],
                          [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
                            float* slope = slopes + row * kTile + v * kLanes;
                            store(hn::Mul(load(slope), sum), slope);
                          });
    }
  }

  /// Goes back through all of the layers, and adds the gradient in x.
  HWY_NOINLINE void add_gradient(const TileArray& gradient) const {
    if (units_.empty()) return;
    backward();
    float* const totals = gradient[0];
    const float* const scales = bound_slope_[0];
    multiply_transposed(model_->layers[0], slopes_[0],
                        [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
                          float* total = totals + row * kTile + v * kLanes;
                          store(hn::MulAdd(load(scales + v * kLanes), sum, load(total)), total);
                        });
  }

  [[nodiscard]] const TileArray& units(std::size_t layer) const { return units_[layer]; }
  [[nodiscard]] const TileArray& slopes(std::size_t layer) const { return slopes_[layer]; }
  [[nodiscard]] const float* bound_slope() const { return bound_slope_[0]; }

 private:
  template <bool kSlopes>
  HWY_NOINLINE void activate(std::size_t layer, const TileArray& in) const {
    const std::size_t waves = layer == 0 ? model_->waves : 0;
    float* const units = units_[layer][0];
    float* const slopes = slopes_[layer][0];
    const auto keep = [=](std::size_t row, std::size_t v, Vector sum, Vector gate) ERGON_LAMBDA {
      const std::size_t i = row * kTile + v * kLanes;
      const Vector value = hn::Mul(sum, gate);
      store(value, units + i);
      if (kSlopes) store(hn::MulAdd(value, hn::Sub(splat(1), gate), gate), slopes + i);
    };
    multiply(model_->layers[layer], in[0], [=](const Block& sums, std::size_t first) ERGON_LAMBDA {
      if (first + kBlockRows > waves) {
        HWY_UNROLL(4)
        for (std::size_t r = 0; r < kBlockRows; r += 2) {
          HWY_UNROLL(3)
          for (std::size_t v = 0; v < kBlockVectors; ++v) {
            // Division is slow, so two units share one.
            const Vector upper = inverse_sigmoid(sums[r][v]);
            const Vector lower = inverse_sigmoid(sums[r + 1][v]);
            const Vector inverse = hn::Div(splat(1), hn::Mul(upper, lower));
            keep(first + r, v, sums[r][v], hn::Mul(inverse, lower));
            keep(first + r + 1, v, sums[r + 1][v], hn::Mul(inverse, upper));
          }
        }
      }
      if (first >= waves) return;
      finish_block(sums, first, [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
        if (row < waves) store(sum, units + row * kTile + v * kLanes);
      });
    });
    for (std::size_t i = 0; i < waves * kTile; i += kLanes) {
      Vector value;
      Vector slope;
      hn::SinCos(kFloats, load(units + i), value, slope);
      store(value, units + i);
      if (kSlopes) store(slope, slopes + i);
    }
  }

  const PackedEnergy* model_;
  std::vector<TileArray> units_;
  std::vector<TileArray> slopes_;
  TileArray bound_slope_;
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
