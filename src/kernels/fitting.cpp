#include "kernels/fitting.hpp"

#include <numeric>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fitting.cpp"
#include <hwy/foreach_target.h>

#include "kernels/mixture-inl.hpp"
#include "kernels/network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// A row has few components above this share, and skipping the others is most of the speed.
constexpr float kNegligibleShare = 1e-3F;

/// sums[row] += Σ over the chains of values[row] · scales
void add_rows(const TileArray& values, std::size_t rows, const float* scales, float* sums) {
  for (std::size_t row = 0; row < rows; ++row) {
    Vector sum = splat(0);
    for (std::size_t lane = 0; lane < kTile; lane += kLanes)
      sum = hn::MulAdd(load(values[row] + lane), load(scales + lane), sum);
    sums[row] += hn::ReduceSum(kFloats, sum);
  }
}

/// sums += deltas · (scales · inputs)ᵀ. The sum is over the chains, so the inputs take the lanes.
HWY_NOINLINE void add_products(const PackedMatrix& layer, const TileArray& deltas,
                               const TileArray& inputs, const float* scales, float* sums) {
  const std::size_t stride = padded(layer.columns, kTile);
  HWY_ALIGN float turned[kTile][kTile]{};
  for (std::size_t column = 0; column < layer.columns; column += kTile) {
    const std::size_t count = std::min(kTile, layer.columns - column);
    const float* const from = inputs[column];
    for (std::size_t chain = 0; chain < kTile; ++chain) {
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < count; ++i) turned[chain][i] = from[i * kTile + chain];
      for (std::size_t i = 0; i < kTile; i += kLanes)
        store(hn::IfThenElseZero(hn::FirstN(kFloats, count - std::min(count, i)),
                                 hn::Mul(load(&turned[chain][i]), splat(scales[chain]))),
              &turned[chain][i]);
    }
    for_blocks<float>(layer.rows, [&](auto& block, std::size_t first) ERGON_LAMBDA {
      float* const totals = sums + first * stride + column;
      for (std::size_t r = 0; r < std::size(block); ++r) {
        for (std::size_t v = 0; v < kBlockVectors; ++v)
          block[r][v] = hn::LoadU(kFloats, totals + r * stride + v * kLanes);
      }
      const float* const factors = deltas[first];
      HWY_UNROLL(4)
      for (std::size_t chain = 0; chain < kTile; ++chain)
        add_outer(block, factors + chain, kTile, turned[chain]);
      finish_block(block, 0, [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
        hn::StoreU(sum, kFloats, totals + row * stride + v * kLanes);
      });
    });
  }
}

void backpropagate_tiles(const PackedEnergy& model, ChainRange rows, const float* x,
                         const float* weights, const std::vector<float*>& sums) {
  const auto& layers = model.network.layers;
  const TileNetwork network(model.network);
  const TileArray tile(model.dimension());
  for (std::size_t first = rows.begin; first < rows.end; first += kTile) {
    const std::size_t count = std::min(kTile, rows.end - first);
    HWY_ALIGN float energy[kTile]{};
    HWY_ALIGN float scales[kTile]{};
    tile.gather(x + first * model.dimension(), count, model.dimension());
    network.forward<true>(tile, energy);
    network.backward();
    for (std::size_t i = 0; i < count; ++i)
      scales[i] = weights[first + i] * network.bound_slope()[i];
    for (std::size_t i = 0; i < layers.size(); ++i) {
      add_products(layers[i], network.slopes(i), i == 0 ? tile : network.units(i - 1), scales,
                   sums[2 * i]);
      add_rows(network.slopes(i), layers[i].rows, scales, sums[2 * i + 1]);
    }
    add_rows(network.units(layers.size() - 1), layers.back().rows, scales, sums.back());
  }
}

/// Queues each component's rows, so that one pass over its matrix adds several of them. The sums
/// are float64, because a narrow component's covariance is a small difference of them.
class Statistics {
 public:
  Statistics(const PackedComponents& components, double* sums)
      : dimension_(components.dimension),
        side_(padded(dimension_ + 1)),
        sums_(sums),
        queues_(components.log_scales.size()),
        rows_(kQueue * side_) {}

  void add(std::size_t component, const float* row, float share) {
    auto& queue = queues_[component];
    queue.rows[queue.size] = row;
    queue.shares[queue.size] = share;
    if (++queue.size == kQueue) flush(component);
  }

  HWY_NOINLINE void flush(std::size_t component) {
    constexpr hn::ScalableTag<double> kDoubles;
    auto& queue = queues_[component];
    for (std::size_t r = 0; r < kQueue; ++r) {
      if (r >= queue.size) {
        queue.shares[r] = 0;
        continue;
      }
      rows_[r * side_] = 1;
      std::copy_n(queue.rows[r], dimension_, &rows_[r * side_ + 1]);
    }
    const double* const rows = rows_.data();
    double* const sums = sums_ + component * side_ * side_;
    for (std::size_t j = 0; j <= dimension_; j += hn::MaxLanes(kDoubles)) {
      hn::Vec<decltype(kDoubles)> weighted[kQueue];
      for (std::size_t r = 0; r < kQueue; ++r)
        weighted[r] =
            hn::Mul(hn::Set(kDoubles, queue.shares[r]), hn::Load(kDoubles, rows + r * side_ + j));
      for (std::size_t i = j; i <= dimension_; ++i) {
        auto sum = hn::LoadU(kDoubles, sums + i * side_ + j);
        for (std::size_t r = 0; r < kQueue; ++r)
          sum = hn::MulAdd(hn::Set(kDoubles, rows[r * side_ + i]), weighted[r], sum);
        hn::StoreU(sum, kDoubles, sums + i * side_ + j);
      }
    }
    queue.size = 0;
  }

 private:
  static constexpr std::size_t kQueue = 8;

  struct Queue {
    const float* rows[kQueue];
    float shares[kQueue];
    std::size_t size = 0;
  };

  std::size_t dimension_;
  std::size_t side_;
  double* sums_;
  std::vector<Queue> queues_;
  hwy::AlignedVector<double> rows_;
};

double add_tiles(const PackedComponents& components, ChainRange rows, const float* x, double* sums,
                 double* level_counts) {
  const std::size_t dimension = components.width();
  const std::size_t levels = components.levels.columns;
  const TileShares mixture(components);
  const TileArray tile(dimension);
  Statistics statistics(components, sums);
  double total = 0;
  for (std::size_t first = rows.begin; first < rows.end; first += kTile) {
    const std::size_t count = std::min(kTile, rows.end - first);
    HWY_ALIGN float energy[kTile];
    tile.gather(x + first * dimension, count, dimension);
    mixture.evaluate(tile, energy);
    total = std::accumulate(energy, energy + count, total);
    for (std::size_t k = 0; k < components.log_scales.size(); ++k) {
      const float* shares = mixture.shares()[k];
      std::uint64_t counted = 0;
      for (std::size_t lane = 0; lane < kTile; lane += kLanes)
        counted |= hn::BitsFromMask(kFloats, hn::Gt(load(shares + lane), splat(kNegligibleShare)))
                   << lane;
      for (counted &= (1ULL << count) - 1; counted != 0; counted &= counted - 1) {
        const std::size_t i = hwy::Num0BitsBelowLS1Bit_Nonzero64(counted);
        const float* row = x + (first + i) * dimension;
        statistics.add(k, row, shares[i]);
        for (std::size_t l = 0; l < levels; ++l)
          level_counts[k * levels + l] += shares[i] * row[components.dimension + l];
      }
    }
  }
  for (std::size_t k = 0; k < components.log_scales.size(); ++k) statistics.flush(k);
  return total;
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(backpropagate_tiles);
HWY_EXPORT(add_tiles);

void backpropagate(const PackedEnergy& model, ChainRange rows, const float* x, const float* weights,
                   const std::vector<float*>& sums) {
  HWY_DYNAMIC_DISPATCH(backpropagate_tiles)(model, rows, x, weights, sums);
}

double add_statistics(const PackedComponents& components, ChainRange rows, const float* x,
                      double* statistics, double* level_counts) {
  return HWY_DYNAMIC_DISPATCH(add_tiles)(components, rows, x, statistics, level_counts);
}

}  // namespace ergon::kernel
#endif
