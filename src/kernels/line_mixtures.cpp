#include "kernels/line_mixtures.hpp"

#include <cmath>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/line_mixtures.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<double> kDoubles;
constexpr double kFurthest = 9;  // In deviations. The tail beyond is under 1e-18.

/// Φ(x). Its tail is exp(−x² / 2) times a Chebyshev fit in 4 / (4 + |x|), to a relative 1e-12.
HWY_INLINE VectorOf<double> normal_rank(VectorOf<double> x) {
  constexpr std::array kFit{-0.004093301558042165, 0.045834258034071804, -0.22521027449772713,
                            0.6339470850488432,    -1.1235477231715008,  1.3253953567140313,
                            -1.1313443229211813,   0.7478859372527598,   -0.3033807176266697,
                            0.1881120531286109,    0.0478264993903767,   0.09987207187112888,
                            0.09890371572095676,   0.09980178681332995,  -2.424198966011204e-06};
  const auto four = splat<double>(4);
  const auto size = hn::Min(hn::Abs(x), splat<double>(kFurthest));
  const auto tail = hn::Mul(clamped_exp(hn::Mul(hn::Mul(size, size), splat<double>(-0.5))),
                            polynomial<double>(hn::Div(four, hn::Add(four, size)), kFit));
  return hn::IfNegativeThenElse(x, tail, hn::Sub(splat<double>(1), tail));
}

/// One row's, in whole vectors.
class LineMixture {
 public:
  explicit LineMixture(std::size_t components)
      : weights_(padded(components)), means_(weights_.size()), slopes_(weights_.size()) {}

  void read(const LineMixtures& all, std::size_t row) {
    for (std::size_t k = 0, place = row * all.components; k < all.components; ++k, ++place) {
      weights_[k] = all.weights[place];
      means_[k] = all.means[place];
      slopes_[k] = 1 / all.scales[place];
    }
  }

  [[nodiscard]] HWY_INLINE double rank(double value) const {
    auto sum = splat<double>(0);
    HWY_UNROLL(2)
    for (std::size_t k = 0; k < weights_.size(); k += kLanesOf<double>) {
      const auto standard =
          hn::Mul(hn::Sub(splat<double>(value), load(&means_[k])), load(&slopes_[k]));
      sum = hn::MulAdd(load(&weights_[k]), normal_rank(standard), sum);
    }
    return std::isnan(value) ? value : hn::ReduceSum(kDoubles, sum);
  }

 private:
  hwy::AlignedVector<double> weights_;
  hwy::AlignedVector<double> means_;
  hwy::AlignedVector<double> slopes_;
};

/// With no `halvings`, it ranks the values.
void map_rows(const LineMixtures& all, double reach, std::size_t halvings,
              std::span<double> values) {
  const std::size_t rows = all.weights.size() / all.components;
  LineMixture mixture(all.components);
  for (std::size_t row = 0; row < rows; ++row) {
    mixture.read(all, row);
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (std::size_t k = row * all.components; k < (row + 1) * all.components; ++k) {
      low = std::min(low, all.means[k] - reach * all.scales[k]);
      high = std::max(high, all.means[k] + reach * all.scales[k]);
    }
    for (double& value : values.subspan(row * (values.size() / rows), values.size() / rows)) {
      double step = (high - low) / 2;
      double middle = low + step;
      for (std::size_t i = 0; i < halvings; ++i)
        middle += std::copysign(step /= 2, value - mixture.rank(middle));
      value = halvings == 0 ? mixture.rank(value) : middle;
    }
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(map_rows);

void to_ranks(const LineMixtures& mixtures, std::span<double> values) {
  HWY_DYNAMIC_DISPATCH(map_rows)(mixtures, 0, 0, values);
}

void from_ranks(const LineMixtures& mixtures, double reach, std::size_t halvings,
                std::span<double> values) {
  HWY_DYNAMIC_DISPATCH(map_rows)(mixtures, reach, halvings, values);
}

}  // namespace ergon::kernel
#endif
