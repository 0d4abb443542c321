#include "kernels/line_mixtures.hpp"

#include <cmath>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line_mixtures.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

using Doubles = VectorOf<double>;

constexpr auto kDoubles = kTagOf<double>;
constexpr std::size_t kEach = kLanesOf<double>;
constexpr double kFurthest = 9;  // In deviations. The tail beyond is under 1e-18.
/// In the narrowest deviation. Halley's method then leaves about its cube.
constexpr double kLastStep = 1e-4;
constexpr std::size_t kTrustedSteps = 8;  // After these, every other one is a halving.

HWY_INLINE Doubles all(double value) { return splat<double>(value); }

/// A vector of lines. Its spare lanes are standard normals.
class Lines {
 public:
  explicit Lines(const LineMixtures& mixtures)
      : all_(&mixtures), values_(mixtures.components * kFields * kEach) {}

  void read(std::size_t first) {
    first_ = first;
    for (std::size_t k = 0; k < all_->components; ++k) {
      const auto scale = from(all_->scales, k, 1);
      store(from(all_->weights, k, 1 / static_cast<double>(all_->components)), at(k, kWeight));
      store(from(all_->means, k, 0), at(k, kMean));
      store(scale, at(k, kScale));
      store(hn::Div(all(1), scale), at(k, kSlope));
    }
  }

  [[nodiscard]] HWY_INLINE Doubles from(const double* array, std::size_t row, double spare) const {
    return hn::LoadNOr(all(spare), kDoubles, array + row * all_->lines + first_,
                       all_->lines - first_);
  }
  HWY_INLINE void put(Doubles values, double* array, std::size_t row) const {
    hn::StoreN(values, kDoubles, array + row * all_->lines + first_, all_->lines - first_);
  }

  struct Point {
    Doubles rank;
    Doubles density;
    Doubles fall;  // Of the density.
  };

  /// Φ's tail is exp(−x² / 2) times a Chebyshev fit in 4 / (4 + |x|), to a relative 1e-12.
  [[nodiscard]] HWY_INLINE Point point(Doubles value) const {
    constexpr std::array kFit{-0.004093301558042165, 0.045834258034071804, -0.22521027449772713,
                              0.6339470850488432,    -1.1235477231715008,  1.3253953567140313,
                              -1.1313443229211813,   0.7478859372527598,   -0.3033807176266697,
                              0.1881120531286109,    0.0478264993903767,   0.09987207187112888,
                              0.09890371572095676,   0.09980178681332995,  -2.424198966011204e-06};
    Point sums{.rank = all(0), .density = all(0), .fall = all(0)};
    HWY_UNROLL(2)
    for (std::size_t k = 0; k < all_->components; ++k) {
      const auto x = hn::Mul(hn::Sub(value, get(k, kMean)), get(k, kSlope));
      const auto size = hn::Min(hn::Abs(x), all(kFurthest));
      const auto height =
          hn::Mul(get(k, kWeight), clamped_exp(hn::Mul(size, hn::Mul(size, all(-0.5)))));
      const auto tail =
          hn::Mul(height, polynomial<double>(hn::Div(all(4), hn::Add(all(4), size)), kFit));
      const auto density = hn::Mul(height, get(k, kSlope));
      sums.rank =
          hn::Add(sums.rank, hn::IfNegativeThenElse(x, tail, hn::Sub(get(k, kWeight), tail)));
      sums.density = hn::Add(sums.density, density);
      sums.fall = hn::MulAdd(density, hn::Mul(x, get(k, kSlope)), sums.fall);
    }
    const auto factor = all(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return {.rank = hn::IfThenElse(hn::IsNaN(value), value, sums.rank),
            .density = hn::Mul(sums.density, factor),
            .fall = hn::Mul(sums.fall, factor)};
  }

  /// By Halley's method from a logistic's quantile, with a halving wherever that leaves the range
  /// that is still open.
  [[nodiscard]] HWY_INLINE Doubles quantile(Doubles share, double reach,
                                            std::size_t halvings) const {
    auto low = all(HUGE_VAL);
    auto high = all(-HUGE_VAL);
    auto steepest = all(0);
    auto mean = all(0);
    auto square = all(0);
    for (std::size_t k = 0; k < all_->components; ++k) {
      const auto own = get(k, kMean);
      const auto scale = get(k, kScale);
      low = hn::Min(low, hn::NegMulAdd(all(reach), scale, own));
      high = hn::Max(high, hn::MulAdd(all(reach), scale, own));
      steepest = hn::Max(steepest, get(k, kSlope));
      mean = hn::MulAdd(get(k, kWeight), own, mean);
      square = hn::MulAdd(get(k, kWeight), hn::MulAdd(own, own, hn::Mul(scale, scale)), square);
    }
    const auto narrowest =
        hn::Mul(hn::Sub(high, low), all(std::exp2(-static_cast<double>(halvings))));
    auto is_open = hn::And(hn::Gt(share, all(0)), hn::Lt(share, all(1)));
    const auto logit = hn::Log(kDoubles, hn::Div(share, hn::Sub(all(1), share)));
    const auto deviation = hn::Sqrt(hn::Abs(hn::NegMulAdd(mean, mean, square)));
    auto x = hn::IfThenElse(
        is_open, hn::Clamp(hn::MulAdd(hn::Mul(logit, all(0.55)), deviation, mean), low, high),
        hn::IfThenElse(hn::Gt(share, all(0)), high, low));
    for (std::size_t i = 0; i < kTrustedSteps + 2 * halvings && !hn::AllFalse(kDoubles, is_open);
         ++i) {
      const auto [rank, density, fall] = point(x);
      low = hn::IfThenElse(hn::Lt(rank, share), x, low);
      high = hn::IfThenElse(hn::Lt(rank, share), high, x);
      const auto newton = hn::Div(hn::Sub(share, rank), density);
      const auto bend = hn::NegMulAdd(hn::Mul(newton, all(0.5)), hn::Div(fall, density), all(1));
      const auto next = hn::Add(x, hn::Div(newton, hn::Clamp(bend, all(0.5), all(2))));
      const auto is_close = hn::Lt(hn::Mul(hn::Abs(newton), steepest), all(kLastStep));
      const auto is_within = hn::And(hn::Gt(next, low), hn::Lt(next, high));
      const auto takes = i < kTrustedSteps || i % 2 == 0 ? hn::Or(is_close, is_within) : is_close;
      x = hn::IfThenElse(is_open,
                         hn::IfThenElse(takes, next, hn::Mul(hn::Add(low, high), all(0.5))), x);
      is_open = hn::AndNot(is_close, hn::And(is_open, hn::Gt(hn::Sub(high, low), narrowest)));
    }
    return x;
  }

  /// Each step is a pass over one component's nodes, which keeps every loop free of branches.
  [[nodiscard]] HWY_INLINE Doubles mean_cell(std::span<const double> nodes, const CellMap& map,
                                             double* scratch) const {
    const auto step = [&](const auto& change) ERGON_LAMBDA {
      HWY_UNROLL(4)
      for (std::size_t i = 0; i < nodes.size() * kEach; i += kEach)
        store(change(load(scratch + i), nodes[i / kEach]), scratch + i);
    };
    const auto snap = [&](double origin, double grid) ERGON_LAMBDA {
      step([=, inverse = 1 / grid](Doubles value, double /*node*/) ERGON_LAMBDA {
        return hn::MulAdd(hn::Round(hn::Mul(hn::Sub(value, all(origin)), all(inverse))), all(grid),
                          all(origin));
      });
    };
    const auto clamp = [&](double low, double high) ERGON_LAMBDA {
      step([=](Doubles value, double /*node*/)
               ERGON_LAMBDA { return hn::Clamp(value, all(low), all(high)); });
    };
    auto mean = all(0);
    for (std::size_t k = 0; k < all_->components; ++k) {
      const auto middle = hn::MulAdd(get(k, kMean), all(map.scale), all(map.shift));
      const auto spread = hn::Mul(get(k, kScale), all(map.scale));
      const auto centre = all(map.centre);
      if (map.bends) {
        // Opposite nodes share an exponential and a division.
        const auto up = hn::Mul(clamped_exp(middle), all(map.width / 2));
        const auto down = hn::Mul(clamped_exp(middle, -1), all(map.width / 2));
        HWY_UNROLL(4)
        for (std::size_t i = nodes.size() / 2; i < nodes.size(); ++i) {
          const auto power = clamped_exp(hn::Mul(spread, all(nodes[i])));
          const auto inverse = hn::Div(all(1), power);
          store(hn::MulAdd(up, power, hn::NegMulAdd(down, inverse, centre)), scratch + i * kEach);
          store(hn::MulAdd(up, inverse, hn::NegMulAdd(down, power, centre)),
                scratch + (nodes.size() - 1 - i) * kEach);
        }
      } else {
        step([=, width = all(map.width)](Doubles /*value*/, double node) ERGON_LAMBDA {
          return hn::MulAdd(width, hn::MulAdd(spread, all(node), middle), centre);
        });
      }
      if (map.heights.size() > 1)
        step([&](Doubles value, double /*node*/) ERGON_LAMBDA { return through(map, value); });
      clamp(map.least, map.most);
      if (map.grid > 0) snap(map.origin, map.grid);
      if (map.decimals > 0) snap(0, 1 / map.decimals);
      auto sum = all(0);
      for (std::size_t i = 0; i < nodes.size() * kEach; i += kEach)
        sum = hn::Add(sum, hn::Clamp(load(scratch + i), all(map.low), all(map.high)));
      // A clamp would have lost a NaN.
      mean = hn::MulAdd(get(k, kWeight), hn::MulAdd(all(0), hn::Add(middle, spread), sum), mean);
    }
    return hn::Div(mean, all(static_cast<double>(nodes.size())));
  }

 private:
  enum Field : std::uint8_t { kWeight, kMean, kScale, kSlope, kFields };

  HWY_INLINE double* at(std::size_t k, Field field) {
    return &values_[(k * kFields + field) * kEach];
  }
  [[nodiscard]] HWY_INLINE Doubles get(std::size_t k, Field field) const {
    return load(&values_[(k * kFields + field) * kEach]);
  }

  static HWY_INLINE Doubles through(const CellMap& map, Doubles height) {
    const hn::RebindToSigned<hn::ScalableTag<double>> integers;
    const auto entry = [&](std::span<const double> table, auto places)
                           ERGON_LAMBDA { return hn::GatherIndex(kDoubles, table.data(), places); };
    auto segment = hn::Zero(integers);
    for (auto left = std::ssize(map.heights); left > 1; left -= left / 2) {
      const auto further = hn::Add(segment, hn::Set(integers, left / 2));
      segment = hn::IfThenElse(
          hn::RebindMask(integers, hn::Le(entry(map.heights, further), height)), further, segment);
    }
    return hn::Add(entry(map.knots, segment), hn::Div(hn::Sub(height, entry(map.heights, segment)),
                                                      entry(map.slopes, segment)));
  }

  const LineMixtures* all_;
  std::size_t first_ = 0;
  hwy::AlignedVector<double> values_;
};

/// With no `halvings`, it ranks the values.
void map_values(const LineMixtures& mixtures, double reach, std::size_t halvings,
                std::span<double> values) {
  Lines lines(mixtures);
  for (std::size_t first = 0; first < mixtures.lines; first += kEach) {
    lines.read(first);
    for (std::size_t q = 0; q < values.size() / mixtures.lines; ++q) {
      const auto value = lines.from(values.data(), q, 0);
      lines.put(halvings == 0 ? lines.point(value).rank : lines.quantile(value, reach, halvings),
                values.data(), q);
    }
  }
}

void average_cells(const LineMixtures& mixtures, std::span<const double> nodes, const CellMap& map,
                   double* means) {
  Lines lines(mixtures);
  hwy::AlignedVector<double> scratch(nodes.size() * kEach);
  for (std::size_t first = 0; first < mixtures.lines; first += kEach) {
    lines.read(first);
    lines.put(lines.mean_cell(nodes, map, scratch.data()), means, 0);
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(map_values);
HWY_EXPORT(average_cells);

void to_ranks(const LineMixtures& mixtures, std::span<double> values) {
  HWY_DYNAMIC_DISPATCH(map_values)(mixtures, 0, 0, values);
}

void from_ranks(const LineMixtures& mixtures, double reach, std::size_t halvings,
                std::span<double> values) {
  HWY_DYNAMIC_DISPATCH(map_values)(mixtures, reach, halvings, values);
}

void mean_cells(const LineMixtures& mixtures, std::span<const double> nodes, const CellMap& map,
                double* means) {
  HWY_DYNAMIC_DISPATCH(average_cells)(mixtures, nodes, map, means);
}

}  // namespace ergon::kernel
#endif
