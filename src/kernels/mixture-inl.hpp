// A Gaussian mixture on one tile. Highway includes this once for each instruction set.
#if defined(ERGON_MIXTURE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_MIXTURE_INL
#undef ERGON_MIXTURE_INL
#else
#define ERGON_MIXTURE_INL
#endif

#include <limits>
#include <vector>

#include "kernels/exponential-inl.hpp"
#include "kernels/noise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// A mixture's energy, and each component's share of it.
template <class Real>
class TileShares {
  using Vector = VectorOf<Real>;
  using Array = TileArrayOf<Real>;
  static constexpr std::size_t kLanes = kLanesOf<Real>;
  static constexpr std::size_t kTile = kTileOf<Real>;

 public:
  explicit TileShares(const PackedComponentsOf<Real>& components)
      : components_(&components), count_(components.log_scales.size()), shares_(count_) {}

  HWY_NOINLINE void evaluate(const Array& x, Real* energy) const {
    const Real* weights = components_->triangles.data();
    for (std::size_t first = 0; first < count_; first += kGroup)
      weights = square_group(x, weights, first);
    multiply(
        components_->levels, x[components_->dimension],
        [squares = shares_[0], count = count_](const auto& sums, std::size_t first) ERGON_LAMBDA {
          finish_block(sums, first, [=](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
            Real* square = squares + row * kTile + v * kLanes;
            if (row < count) store(hn::MulAdd(splat<Real>(-2), sum, load(square)), square);
          });
        });
    for (std::size_t lane = 0; lane < kTile; lane += kLanes) store(normalise(lane), energy + lane);
  }

  [[nodiscard]] const Array& shares() const { return shares_; }

 private:
  /// Stores a group's squared distances, and returns the next group's weights.
  HWY_INLINE const Real* square_group(const Array& x, const Real* weights,
                                      std::size_t first) const {
    constexpr Real kZeros[kGroup]{};
    const Real* inputs = x[0];
    Vector squares[kGroup][kBlockVectors];
    start_at(squares, kZeros);
    for (std::size_t row = 0, rows = components_->dimension; row < rows; ++row, weights += kGroup) {
      Vector residuals[kGroup][kBlockVectors];
      start_at(residuals, weights);
      for (std::size_t column = 0; column <= row; ++column)
        add_outer(residuals, weights += kGroup, 1, inputs + column * kTile);
      for (std::size_t k = 0; k < kGroup; ++k) {
        for (std::size_t v = 0; v < kBlockVectors; ++v)
          squares[k][v] = hn::MulAdd(residuals[k][v], residuals[k][v], squares[k][v]);
      }
    }
    for (std::size_t k = 0; k < kGroup; ++k) {
      for (std::size_t v = 0; v < kBlockVectors; ++v)
        store(squares[k][v], shares_[first + k] + v * kLanes);
    }
    return weights;
  }

  /// Turns the squared distances into shares, and returns the energy.
  [[nodiscard]] HWY_INLINE Vector normalise(std::size_t lane) const {
    Real* const first = shares_[0] + lane;
    const Real* const end = first + count_ * kTile;
    const Real* log_scale = components_->log_scales.data();
    Vector largest = splat<Real>(std::numeric_limits<Real>::lowest());
    Vector log_term = largest;
    for (Real* share = first; share < end; share += kTile) {
      log_term = hn::MulAdd(splat<Real>(-0.5F), load(share), splat<Real>(*log_scale++));
      largest = hn::Max(largest, log_term);
      store(log_term, share);
    }
    Vector total = splat<Real>(0);
    for (Real* share = first; share < end; share += kTile) {
      const Vector term = clamped_exp(hn::Sub(load(share), largest));
      total = hn::Add(total, term);
      store(term, share);
    }
    const Vector inverse = hn::Div(splat<Real>(1), total);
    for (Real* share = first; share < end; share += kTile)
      store(hn::Mul(load(share), inverse), share);
    // Max and Clamp drop a NaN or an overflow; adding 0 · log_term brings it back.
    return hn::MulSub(splat<Real>(0), log_term, hn::Add(largest, hn::Log(kTagOf<Real>, total)));
  }

  const PackedComponentsOf<Real>* components_;
  std::size_t count_;
  Array shares_;
};

/// A mixture's energy and its gradient.
class TileMixture {
 public:
  explicit TileMixture(const PackedMixture& mixture)
      : mixture_(&mixture),
        shares_(mixture.components),
        pulls_(mixture.whitening.rows > 0 ? mixture.whitening.rows : mixture.pulls.rows) {}

  void forward(const TileArray& x, float* energy) const {
    if (mixture_->whitening.rows == 0) {
      shares_.evaluate(x, energy);
      return;
    }
    forward_alone(x, energy);
  }

  /// After `forward` at the same `x`. `gradient` needs a panel of spare rows.
  HWY_NOINLINE void backward(const TileArray& x, const TileArray& gradient) const {
    if (mixture_->whitening.rows > 0) {
      multiply_transposed(mixture_->whitening, pulls_,
                          [totals = gradient[0]](std::size_t row, std::size_t v, Vector sum)
                              ERGON_LAMBDA { store(sum, totals + row * kTile + v * kLanes); });
      return;
    }
    multiply_into(mixture_->pulls, shares_.shares()[0], pulls_[0]);
    const std::size_t dimension = mixture_->components.dimension;
    for (std::size_t i = 0; i < dimension; ++i) {
      const float* offset = pulls_[dimension * (dimension + 1) / 2 + i];
      const float* precision = pulls_[i * (i + 1) / 2];
      Vector sums[kBlockVectors];
      for (std::size_t v = 0; v < kBlockVectors; ++v) sums[v] = load(offset + v * kLanes);
      // Along row i to the diagonal, and then down column i.
      for (std::size_t j = 0; j < dimension; precision += (j < i ? 1 : j + 1) * kTile, ++j) {
        for (std::size_t v = 0; v < kBlockVectors; ++v)
          sums[v] = hn::MulAdd(load(precision + v * kLanes), load(x[j] + v * kLanes), sums[v]);
      }
      for (std::size_t v = 0; v < kBlockVectors; ++v) store(sums[v], gradient[i] + v * kLanes);
    }
    multiply_transposed(
        mixture_->components.levels, shares_.shares(),
        [totals = gradient[dimension]](std::size_t row, std::size_t v, Vector sum)
            ERGON_LAMBDA { store(hn::Neg(sum), totals + row * kTile + v * kLanes); });
  }

 private:
  /// One Gaussian needs no shares. It leaves its residuals in `pulls_`.
  HWY_NOINLINE void forward_alone(const TileArray& x, float* energy) const {
    Vector squares[kBlockVectors];
    for (auto& square : squares) square = splat(0);
    multiply(mixture_->whitening, x[0],
             [&, residuals = pulls_[0]](const auto& sums, std::size_t first) ERGON_LAMBDA {
               finish_block(sums, first,
                            [&](std::size_t row, std::size_t v, Vector sum) ERGON_LAMBDA {
                              store(sum, residuals + row * kTile + v * kLanes);
                              squares[v] = hn::MulAdd(sum, sum, squares[v]);
                            });
             });
    for (std::size_t v = 0; v < kBlockVectors; ++v)
      store(hn::MulSub(splat(0.5F), squares[v], splat(mixture_->components.log_scales[0])),
            energy + v * kLanes);
  }

  const PackedMixture* mixture_;
  TileShares<float> shares_;
  TileArray pulls_;
};

/// Exact draws from a mixture.
class TileDraws {
 public:
  explicit TileDraws(const PackedMixture& mixture)
      : mixture_(&mixture),
        dimension_(mixture.components.dimension),
        width_(mixture.components.width()),
        normals_(dimension_ + 1),
        chosen_(1),
        uniforms_(mixture.groups.size()),
        rows_(width_ * kTile + kWidestVector) {}

  /// Gives a tile of row-major draws, from at most `width + 1` values of each chain's counter.
  HWY_NOINLINE const float* draw(std::uint64_t seed, std::size_t first_chain,
                                 std::size_t first_draw) {
    for (std::size_t lane = 0; lane < kTile; lane += kLanes) {
      LaneNoise random(seed, first_chain + lane, first_draw);
      const Vector uniform = random.uniform();
      Vector below = splat(0);
      for (const float boundary : mixture_->boundaries)
        below = hn::MaskedAddOr(below, hn::Lt(splat(boundary), uniform), below, splat(1));
      store(below, chosen_[0] + lane);
      random.fill_normals(normals_, dimension_, lane);
      for (std::size_t g = 0; g < mixture_->groups.size(); ++g)
        store(random.uniform(), uniforms_[g] + lane);
    }
    // Each draw has a matrix of its own, so here the lanes hold columns.
    const std::size_t stride = padded(dimension_, kWidestVector);
    for (std::size_t chain = 0; chain < kTile; ++chain) {
      const auto component = static_cast<std::size_t>(chosen_[0][chain]);
      const float* mean = mixture_->placements.data() + component * (dimension_ + 1) * stride;
      for (std::size_t first = 0; first < dimension_; first += kLanes) {
        Vector sum = hn::LoadU(kFloats, mean + first);
        for (std::size_t j = 0; j < std::min(first + kLanes, dimension_); ++j)
          sum = hn::MulAdd(splat(normals_[j][chain]),
                           hn::LoadU(kFloats, mean + (j + 1) * stride + first), sum);
        hn::StoreU(sum, kFloats, &rows_[chain * width_ + first]);
      }
      draw_levels(component, chain);
    }
    return rows_.data();
  }

 private:
  void draw_levels(std::size_t component, std::size_t chain) {
    const float* chance = mixture_->chances.data() + component * (width_ - dimension_);
    auto place = chain * width_ + dimension_;
    for (std::size_t g = 0; g < mixture_->groups.size(); ++g) {
      float left = uniforms_[g][chain];
      for (std::size_t i = 0; i < mixture_->groups[g]; ++i, left -= *chance++)
        rows_[place++] = left > 0 && left <= *chance ? 1 : 0;
    }
  }

  const PackedMixture* mixture_;
  std::size_t dimension_;
  std::size_t width_;
  TileArray normals_;
  TileArray chosen_;
  TileArray uniforms_;
  std::vector<float> rows_;
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
