#include "kernels/nearest.hpp"

#include <cmath>
#include <numeric>
#include <span>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/nearest.cpp"
#include <hwy/foreach_target.h>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> kDoubles;
constexpr std::size_t kMostNearest = 4;  // To find more, it measures every centre.
constexpr std::size_t kDoubleLanes = kLanesOf<double>;

/// Puts each of the first `count` lanes among the rising `kept`, if it is small enough.
HWY_INLINE void keep_smallest(VectorOf<double> squares, std::size_t count, std::span<double> kept) {
  auto closer = hn::BitsFromMask(kDoubles, hn::Lt(squares, splat<double>(kept.back())));
  if (closer == 0) return;
  HWY_ALIGN double values[kDoubleLanes];
  store(squares, values);
  for (closer &= (1U << std::min(count, kDoubleLanes)) - 1; closer != 0; closer &= closer - 1) {
    double value = values[hwy::Num0BitsBelowLS1Bit_Nonzero64(closer)];
    for (double& own : kept) {
      const double smaller = std::min(own, value);
      value = std::max(own, value);
      own = smaller;
    }
  }
}

/// Bounds a tile's distances to each panel of centres in float32, and measures in float64 only the
/// panels that rounding leaves in doubt.
class TileNearest {
 public:
  TileNearest(const PackedCentres& centres, std::size_t nearest)
      : centres_(&centres),
        features_(centres.exact.columns),
        panels_(padded(centres.exact.rows) / kPanelRows),
        nearest_(nearest),
        narrowed_(kTile * features_),
        tile_(features_),
        minima_(panels_) {}

  void find(const double* x, std::size_t count, double* squares) {
    std::transform(x, x + count * features_, narrowed_.begin(),
                   [](double value) { return static_cast<float>(std::clamp(value, -1e15, 1e15)); });
    tile_.gather(narrowed_.data(), count, features_);
    bound_panels();
    for (std::size_t lane = 0; lane < count; lane += kLanes) {
      const Vector norm = norm_at(lane);
      const Vector limit = limit_at(lane, norm);
      // Starting from a bound spares most insertions.
      HWY_ALIGN float bounds[kLanes];
      store(hn::IfThenElse(hn::Lt(norm, splat(1e29F)), hn::Add(limit, norm), splat(HUGE_VALF)),
            bounds);
      for (std::size_t row = lane; row < std::min(count, lane + kLanes); ++row)
        std::fill_n(squares + row * nearest_, nearest_, bounds[row - lane]);
      const auto real = hn::FirstN(kFloats, count - lane);
      for (std::size_t panel = 0; panel < panels_; ++panel) {
        for (auto close = hn::BitsFromMask(
                 kFloats, hn::AndNot(hn::Gt(load(minima_[panel] + lane), limit), real));
             close != 0; close &= close - 1) {
          const std::size_t row = lane + hwy::Num0BitsBelowLS1Bit_Nonzero64(close);
          measure(x + row * features_, panel * kPanelRows, {squares + row * nearest_, nearest_});
        }
      }
    }
  }

 private:
  HWY_NOINLINE void bound_panels() const {
    float* const minima = minima_[0];
    if (kBlockRows != kPanelRows) std::fill_n(minima, panels_ * kTile, HUGE_VALF);
    multiply(centres_->rough, tile_[0], [=](const auto& sums, std::size_t first) ERGON_LAMBDA {
      // A block is a whole panel, or else pairs of rows that each lie within one.
      constexpr std::size_t kRun = sizeof sums / sizeof sums[0] == kPanelRows ? kPanelRows : 2;
      HWY_UNROLL(3)
      for (std::size_t r = 0; r < std::size(sums); r += kRun) {
        HWY_UNROLL(2)
        for (std::size_t v = 0; v < kBlockVectors; ++v) {
          float* const place = minima + (first + r) / kPanelRows * kTile + v * kLanes;
          Vector lowest = sums[r][v];
          HWY_UNROLL(7)
          for (std::size_t i = 1; i < kRun; ++i) lowest = hn::Min(lowest, sums[r + i][v]);
          store(kRun == kPanelRows ? lowest : hn::Min(lowest, load(place)), place);
        }
      }
    });
  }

  [[nodiscard]] HWY_INLINE Vector norm_at(std::size_t lane) const {
    Vector norm = splat(0);
    for (std::size_t j = 0; j < features_; ++j)
      norm = hn::MulAdd(load(tile_[j] + lane), load(tile_[j] + lane), norm);
    return norm;
  }

  /// No panel whose minimum is above this has one of the nearest centres.
  [[nodiscard]] HWY_INLINE Vector limit_at(std::size_t lane, Vector norm) const {
    Vector lowest[kMostNearest];
    for (auto& own : lowest) own = splat(HUGE_VALF);
    for (const float *minima = minima_[0] + lane, *end = minima + panels_ * kTile; minima < end;
         minima += kTile) {
      Vector value = load(minima);
      HWY_UNROLL(4)
      for (auto& own : lowest) {
        const Vector smaller = hn::Min(own, value);
        value = hn::Max(own, value);
        own = smaller;
      }
    }
    // Rounding goes with the terms' sizes, which the row's length and its distance bound.
    const Vector bar = nearest_ <= kMostNearest ? lowest[nearest_ - 1] : splat(HUGE_VALF);
    return hn::MulAdd(hn::MulAdd(splat(2), norm, hn::Abs(hn::Add(bar, norm))),
                      splat(5e-7F * std::sqrt(static_cast<float>(features_ + 4))), bar);
  }

  HWY_INLINE void measure(const double* row, std::size_t first, std::span<double> kept) const {
    const double* const panel = centres_->exact.at(first, 0);
    VectorOf<double> squares[kPanelRows / kDoubleLanes];
    for (auto& square : squares) square = splat<double>(0);
    for (std::size_t j = 0; j < features_; ++j) {
      for (std::size_t v = 0; v < std::size(squares); ++v) {
        const auto gap =
            hn::Sub(load(panel + j * kPanelRows + v * kDoubleLanes), splat<double>(row[j]));
        squares[v] = hn::MulAdd(gap, gap, squares[v]);
      }
    }
    for (std::size_t v = 0; v < std::size(squares) && first < centres_->exact.rows;
         ++v, first += kDoubleLanes)
      keep_smallest(squares[v], centres_->exact.rows - first, kept);
  }

  const PackedCentres* centres_;
  std::size_t features_;
  std::size_t panels_;
  std::size_t nearest_;
  std::vector<float> narrowed_;
  TileArray tile_;
  TileArray minima_;
};

void find_in_tiles(const PackedCentres& centres, ChainRange rows, const double* x,
                   std::size_t nearest, double* squares) {
  TileNearest tile(centres, nearest);
  for (std::size_t first = rows.begin; first < rows.end; first += kTile)
    tile.find(x + first * centres.exact.columns, std::min(kTile, rows.end - first),
              squares + first * nearest);
}

/// With Λ_hh = LLᵀ for the hidden features h, they take ‖L⁻¹ (Λx − Λc)_h‖² off a squared distance.
class HiddenPattern {
 public:
  HiddenPattern(const HiddenFeatures& rows, const bool* is_hidden) : rows_(&rows) {
    for (std::size_t j = 0; j < rows.features; ++j) {
      if (is_hidden[j]) hidden_.push_back(j);
    }
    const std::size_t size = hidden_.size();
    root_.resize(size * size);
    for (std::size_t i = 0; i < size; ++i) {
      const double* const metric = rows.metric + hidden_[i] * rows.features;
      double* const own = &root_[i * size];
      solve(metric, {own, i});
      const double diagonal = metric[hidden_[i]];
      own[i] = 1 / std::sqrt(std::max(diagonal - std::inner_product(own, own + i, own, 0.0),
                                      1e-14 * diagonal));
    }
  }

  /// Of the rows in `range`, which all have this pattern.
  void find(ChainRange range, std::size_t nearest, double* squares) const {
    const std::size_t size = hidden_.size();
    std::vector<double> own((range.end - range.begin) * size);
    for (auto row = range.begin; row < range.end; ++row)
      solve(rows_->pulls + row * rows_->features,
            std::span(own).subspan((row - range.begin) * size, size));
    const auto solved = hwy::AllocateAligned<double>(size * kRun + 1);
    for (std::size_t first = 0; first < rows_->centres; first += kRun) {
      solve_centres(first, solved.get());
      for (auto row = range.begin; row < range.end; ++row) {
        VectorOf<double> sums[kVectors];
        load_run(rows_->squares + row * rows_->centres, first, sums);
        for (std::size_t i = 0; i < size; ++i) {
          const auto pull = splat<double>(own[(row - range.begin) * size + i]);
          for (std::size_t v = 0; v < kVectors; ++v) {
            const auto gap = hn::Sub(pull, load(&solved[i * kRun + v * kDoubleLanes]));
            sums[v] = hn::NegMulAdd(gap, gap, sums[v]);
          }
        }
        for (std::size_t v = 0; v < kVectors; ++v)
          keep_smallest(sums[v], left_at(first + v * kDoubleLanes),
                        {squares + row * nearest, nearest});
      }
    }
  }

 private:
  static constexpr std::size_t kVectors = 8;
  static constexpr std::size_t kRun = kVectors * kDoubleLanes;

  /// The first values of L⁻¹ pulls_h.
  void solve(const double* pulls, std::span<double> solved) const {
    for (std::size_t i = 0; i < solved.size(); ++i) {
      const double* const root = &root_[i * hidden_.size()];
      solved[i] =
          (pulls[hidden_[i]] - std::inner_product(root, root + i, solved.begin(), 0.0)) * root[i];
    }
  }

  [[nodiscard]] std::size_t left_at(std::size_t centre) const {
    return rows_->centres - std::min(centre, rows_->centres);
  }

  HWY_INLINE void load_run(const double* values, std::size_t first,
                           VectorOf<double> (&run)[kVectors]) const {
    for (std::size_t v = 0; v < kVectors; ++v, first += kDoubleLanes)
      run[v] = HWY_LIKELY(left_at(first) >= kDoubleLanes)
                   ? hn::LoadU(kDoubles, values + first)
                   : hn::LoadN(kDoubles, values + std::min(first, rows_->centres), left_at(first));
  }

  HWY_INLINE void solve_centres(std::size_t first, double* solved) const {
    for (std::size_t i = 0; i < hidden_.size(); ++i) {
      const double* const root = &root_[i * hidden_.size()];
      VectorOf<double> sums[kVectors];
      load_run(rows_->centre_pulls + hidden_[i] * rows_->centres, first, sums);
      for (std::size_t j = 0; j < i; ++j) {
        if (root[j] == 0) continue;
        for (std::size_t v = 0; v < kVectors; ++v)
          sums[v] = hn::NegMulAdd(splat<double>(root[j]),
                                  load(solved + j * kRun + v * kDoubleLanes), sums[v]);
      }
      for (std::size_t v = 0; v < kVectors; ++v)
        store(hn::Mul(sums[v], splat<double>(root[i])), solved + i * kRun + v * kDoubleLanes);
    }
  }

  const HiddenFeatures* rows_;
  std::vector<std::size_t> hidden_;
  std::vector<double> root_;  // L, with the reciprocals of its diagonal.
};

void find_by_pattern(const HiddenFeatures& rows, std::size_t count, std::size_t nearest,
                     double* squares) {
  std::fill_n(squares, count * nearest, HUGE_VAL);
  for (std::size_t first = 0, end = 0; first < count; first = end) {
    const bool* const pattern = rows.is_hidden + first * rows.features;
    while (end < count &&
           std::equal(pattern, pattern + rows.features, rows.is_hidden + end * rows.features))
      ++end;
    HiddenPattern(rows, pattern).find({.begin = first, .end = end}, nearest, squares);
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(find_in_tiles);
HWY_EXPORT(find_by_pattern);

PackedCentres::PackedCentres(const double* centres, std::size_t count, std::size_t features)
    : exact(centres, nullptr, count, features) {
  std::vector<float> weights(padded(count) * features);
  std::vector<float> norms(padded(count), HUGE_VALF);
  for (std::size_t c = 0; c < count; ++c) {
    const double* const centre = centres + c * features;
    norms[c] = static_cast<float>(std::inner_product(centre, centre + features, centre, 0.0));
    for (std::size_t j = 0; j < features; ++j)
      weights[c * features + j] = static_cast<float>(-2 * centre[j]);
  }
  rough = PackedMatrix(weights.data(), norms.data(), norms.size(), features);
}

void find_nearest(const PackedCentres& centres, ChainRange rows, const double* x,
                  std::size_t nearest, double* squares) {
  HWY_DYNAMIC_DISPATCH(find_in_tiles)(centres, rows, x, nearest, squares);
}

void find_nearest(const HiddenFeatures& rows, std::size_t count, std::size_t nearest,
                  double* squares) {
  HWY_DYNAMIC_DISPATCH(find_by_pattern)(rows, count, nearest, squares);
}

}  // namespace ergon::kernel
#endif
