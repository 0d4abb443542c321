#include "sampling/kernels/fitting.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sampling/kernels/fitting.cpp"
#include <hwy/foreach_target.h>

#include "sampling/kernels/mixture-inl.hpp"
#include "sampling/kernels/network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// A row has few components above this share, and skipping the others is most of the speed.
constexpr float kNegligibleShare = 1e-3F;

void backpropagate_tiles(const PackedEnergy& model, ChainRange rows, const float* x,
                         const Backpropagation& out) {
  const TileNetwork network(model);
  const TileArray tile(model.dimension());
  for (std::size_t first = rows.begin; first < rows.end; first += kTile) {
    HWY_ALIGN float energy[kTile]{};
    tile.gather(x + first * model.dimension(), std::min(kTile, rows.end - first), model.dimension());
    network.forward<true>(tile, energy);
    network.backward();
    for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
      const Vector scale = hn::Mul(hn::LoadU(kFloats, out.weights + first + lane),
                                   load(network.bound_slope() + lane));
      hn::StoreU(scale, kFloats, out.output_deltas + first + lane);
      for (std::size_t layer = 0; layer < model.layers.size(); ++layer) {
        float* const units = out.units[layer] + first + lane;
        float* const deltas = out.deltas[layer] + first + lane;
        for (std::size_t row = 0; row < model.layers[layer].rows; ++row) {
          hn::StoreU(load(network.units(layer)[row] + lane), kFloats, units + row * out.stride);
          hn::StoreU(hn::Mul(scale, load(network.slopes(layer)[row] + lane)), kFloats,
                     deltas + row * out.stride);
        }
      }
    }
  }
}

/// The lower triangles of (1, x)(1, x)ᵀ for a vector's worth of rows. They are float64, because a
/// narrow component's covariance is a small difference of their sums.
class Products {
 public:
  explicit Products(std::size_t dimension)
      : dimension_(dimension),
        size_((dimension + 1) * (dimension + 2) / 2),
        row_(dimension + 1 + kDoubleLanes, 1),
        values_(kLanes * size_ + kDoubleLanes) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Rows must be set in order, since each may write a little past its end.
  void set(std::size_t index, const float* x) {
    std::copy_n(x, dimension_, row_.begin() + 1);
    double* to = &values_[index * size_];
    for (std::size_t i = 0; i <= dimension_; to += ++i) {
      const auto factor = hn::Set(kDoubles, row_[i]);
      for (std::size_t j = 0; j <= i; j += kDoubleLanes)
        hn::StoreU(hn::Mul(factor, hn::LoadU(kDoubles, &row_[j])), kDoubles, to + j);
    }
  }

  /// Adds the products of each row whose share is not negligible.
  void add(const float* shares, std::size_t count, double* sums) const {
    const auto counted = hn::And(hn::FirstN(kFloats, count), hn::Gt(load(shares), splat(kNegligibleShare)));
    for (auto bits = hn::BitsFromMask(kFloats, counted); bits != 0; bits &= bits - 1) {
      const std::size_t index = hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      const double* values = &values_[index * size_];
      const double share = shares[index];
      std::size_t f = 0;
      for (; f + kDoubleLanes <= size_; f += kDoubleLanes)
        hn::StoreU(hn::MulAdd(hn::Set(kDoubles, share), hn::LoadU(kDoubles, values + f),
                              hn::LoadU(kDoubles, sums + f)),
                   kDoubles, sums + f);
      HWY_UNROLL(1)
      for (; f < size_; ++f) sums[f] += share * values[f];
    }
  }

 private:
  static constexpr hn::ScalableTag<double> kDoubles{};
  static constexpr std::size_t kDoubleLanes = hn::MaxLanes(kDoubles);

  std::size_t dimension_;
  std::size_t size_;
  std::vector<double> row_;
  std::vector<double> values_;
};

double add_tiles(const PackedComponents& components, ChainRange rows, const float* x,
                 double* statistics) {
  const std::size_t dimension = components.dimension;
  const TileShares shares(components);
  const TileArray tile(dimension);
  Products products(dimension);
  double total = 0;
  for (std::size_t first = rows.begin; first < rows.end; first += kTile) {
    HWY_ALIGN float energy[kTile];
    tile.gather(x + first * dimension, std::min(kTile, rows.end - first), dimension);
    shares.evaluate(tile, energy);
    for (std::size_t lane = 0; lane < kTile && first + lane < rows.end; lane += kLanes) {
      const std::size_t count = std::min(kLanes, rows.end - first - lane);
      for (std::size_t i = 0; i < count; ++i) {
        products.set(i, x + (first + lane + i) * dimension);
        total += energy[lane + i];
      }
      for (std::size_t k = 0; k < components.log_scales.size(); ++k)
        products.add(shares.shares()[k] + lane, count, statistics + k * products.size());
    }
  }
  return total;
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(backpropagate_tiles);
HWY_EXPORT(add_tiles);

void backpropagate(const PackedEnergy& model, ChainRange rows, const float* x,
                   const Backpropagation& out) {
  HWY_DYNAMIC_DISPATCH(backpropagate_tiles)(model, rows, x, out);
}

double add_statistics(const PackedComponents& components, ChainRange rows, const float* x,
                      double* statistics) {
  return HWY_DYNAMIC_DISPATCH(add_tiles)(components, rows, x, statistics);
}

}  // namespace ergon::kernel
#endif
