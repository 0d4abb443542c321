// How a variable of an autoregression is read, and what its network's outputs mean. Highway
// includes this once for each instruction set.
#if defined(ERGON_VARIABLES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_VARIABLES_INL
#undef ERGON_VARIABLES_INL
#else
#define ERGON_VARIABLES_INL
#endif

#include <cmath>
#include <numeric>

#include "kernels/autoregression.hpp"
#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// Rows that go through a network together. A layer's values for them are square, as its weights
/// are.
inline constexpr std::size_t kGroup = kUnits;
inline constexpr double kLogRootTwoPi = 0.91893853320467274;

template <class Real>
using Square = std::array<Real, kGroup * kUnits>;
template <class Real>
using Outputs = std::array<Real, kGroup * kMostOutputs>;
template <class Real>
using CellOf = EncodedRows<Real>::Cell;

template <class Real>
Real ramp_input(Real score, std::size_t ramp) {
  return score / Real{kRampSpacing} - static_cast<Real>(ramp) + Real{(kRamps - 1) / 2.0};
}

/// The piecewise-linear map from `from` to `to`, and its slope. It goes on straight past the ends.
template <class Real>
std::pair<Real, Real> through(std::span<const Real> from, std::span<const Real> to, Real value) {
  std::size_t i = 0;
  for (std::size_t k = 1; k + 1 < from.size(); ++k) i += from[k] <= value ? 1 : 0;
  const Real slope = (to[i + 1] - to[i]) / (from[i + 1] - from[i]);
  return {to[i] + slope * (value - from[i]), slope};
}

/// One variable's rows of the model's arrays.
template <class Real>
class Reader {
 public:
  Reader(const Autoregression<Real>& model, std::size_t index)
      : model_(&model), own_(&model.variables[index]), index_(index), count_(model.coordinates) {
    if (!own_->is_number()) return;
    knots_ = model.knots.subspan(own_->place * model.scores.size(), model.scores.size());
    edges_ = model.edges.subspan(own_->place * (model.edges.size() / count_), 2 * own_->cells);
    lines_ = &model.regressions[own_->place * 2 * (model.width + 1)];
    log_slopes_ = {std::log(line(0)[own_->place]), std::log(line(1)[own_->place])};
  }

  [[nodiscard]] CellOf<Real>& cell(EncodedRows<Real>& rows, std::size_t row) const {
    return rows.cells[row * model_->variables.size() + index_];
  }
  [[nodiscard]] const Real* line(std::size_t family) const {
    return lines_ + family * (model_->width + 1);
  }
  [[nodiscard]] bool is_noise(const EncodedRows<Real>& rows, std::size_t row) const {
    return own_->heap && rows.cells[row * model_->variables.size() + *own_->heap].mark > 0;
  }
  [[nodiscard]] Real noise(std::size_t moment) const {
    return model_->noises[2 * own_->place + moment];
  }

  /// The earlier variables of `row` must be encoded, and no later ones.
  void encode(const Real* values, EncodedRows<Real>& rows, std::size_t row) const {
    auto& own = cell(rows, row) = {.is_noise = is_noise(rows, row)};
    for (std::size_t level = 1; level < own_->levels; ++level) {
      if (values[own_->place + level - 1] > Real{0.5}) own.mark = level;
    }
    if (!own_->is_number()) return;
    Real* features = &rows.features[row * count_ * kFeatures + own_->features];
    if (own.is_noise) {
      std::fill_n(features, kFeatures, Real{0});
      return;
    }
    const Real value = values[own_->place];
    const auto [score, slope] = through(knots_, model_->scores, value);
    own.log_slopes = {log_slopes_[0], log_slopes_[1] + std::log(slope)};
    for (std::size_t family = 0; family < 2; ++family) {
      features[family] = rows.numbers[(2 * row + family) * count_ + own_->place] =
          family == 0 ? value : score;
      features[2 + family] = own.residuals[family] = residual(rows, row, family);
    }
    for (Real& feature : std::span(features, 4))
      feature = std::clamp<Real>(feature, -kLargestFeature, kLargestFeature);
    for (std::size_t k = 0; k < kRamps; ++k)
      features[4 + k] = std::clamp<Real>(ramp_input(score, k), -1, 1) / 2;
    const std::size_t below = std::ranges::upper_bound(edges_, value) - edges_.begin();
    if (below % 2 == 0) return;
    own.mark = below / 2 + 1;
    own.log_height = -std::log(edges_[below] - edges_[below - 1]);
  }

  /// `outputs` are its network's, and `heights` their exponentials. `normals` are `[2, width]`.
  void draw(const Real* outputs, const Real* heights, const Real* normals,
            const EncodedRows<Real>& rows, std::size_t row, Real* values) const {
    const auto share = [](Real normal) { return std::erfc(-normal / std::numbers::sqrt2) / 2; };
    const std::span chances(heights + own_->first_logit(), own_->logits());
    double left = share(normals[own_->place]) * std::reduce(chances.begin(), chances.end(), 0.0);
    std::size_t chosen = 0;
    while (chosen + 1 < chances.size() && left > chances[chosen]) left -= chances[chosen++];
    for (std::size_t level = 1; level < own_->levels; ++level)
      values[own_->place + level - 1] = level == chosen ? 1 : 0;
    if (!own_->is_number()) return;

    const Real normal = normals[model_->width + own_->place];
    Real& value = values[own_->place];
    if (is_noise(rows, row)) {
      value = noise(0) + noise(1) * normal;
    } else if (chosen >= kComponents) {
      const auto ends = edges_.subspan(2 * (chosen - kComponents));
      value = std::lerp(ends[0], ends[1], static_cast<Real>(share(normal)));
    } else {
      const std::size_t family = chosen / (kComponents / 2);
      value =
          (outputs[chosen] + normal / heights[kComponents + chosen] - residual(rows, row, family)) /
          line(family)[own_->place];
      if (family == 1) value = through(model_->scores, knots_, value).first;
    }
  }

  /// What the slopes in a number's residuals and `features` add to those in each of its row's
  /// `[2, coordinates]` numbers. `features` has a stride of `kGroup`.
  void pull_back(const EncodedRows<Real>& rows, std::size_t row, const Real* residuals,
                 const Real* features, Real* numbers) const {
    const auto& own = rows.cells[row * model_->variables.size() + index_];
    const auto within = [](Real value, Real bound) { return std::abs(value) < bound ? 1 : 0; };
    for (std::size_t family = 0; family < 2; ++family) {
      const Real slope = residuals[family] + features[(2 + family) * kGroup] *
                                                 within(own.residuals[family], kLargestFeature);
      for (std::size_t j = 0; j < count_; ++j)
        numbers[family * count_ + j] += slope * line(family)[j];
      numbers[family * count_ + own_->place] +=
          features[family * kGroup] *
          within(rows.numbers[(2 * row + family) * count_ + own_->place], kLargestFeature);
    }
    const Real score = rows.numbers[(2 * row + 1) * count_ + own_->place];
    for (std::size_t k = 0; k < kRamps; ++k)
      numbers[count_ + own_->place] +=
          features[(4 + k) * kGroup] * within(ramp_input(score, k), 1) / Real{2 * kRampSpacing};
  }

  [[nodiscard]] Real score_slope(Real value) const {
    return through(knots_, model_->scores, value).second;
  }

 private:
  /// A number that is not encoded yet counts as 0.
  [[nodiscard]] Real residual(const EncodedRows<Real>& rows, std::size_t row,
                              std::size_t family) const {
    Real sum = std::transform_reduce(line(family), line(family) + count_,
                                     &rows.numbers[(2 * row + family) * count_],
                                     line(family)[model_->width]);
    for (std::size_t j = 0; j < index_; ++j) {
      const auto& earlier = model_->variables[j];
      const std::size_t level = rows.cells[row * model_->variables.size() + j].mark;
      if (!earlier.is_number() && level > 0) sum += line(family)[earlier.place + level - 1];
    }
    return sum;
  }

  const Autoregression<Real>* model_;
  const Variable* own_;
  std::size_t index_;
  std::size_t count_;
  std::span<const Real> knots_;
  std::span<const Real> edges_;
  const Real* lines_ = nullptr;
  std::array<Real, 2> log_slopes_{};
};

/// The distributions that a network gives a group of rows.
template <class Real>
struct Head {
  /// Takes the exponentials of the first `columns` outputs.
  void prepare(const Variable& own, std::size_t count, std::size_t columns) {
    const auto bound = splat<Real>(kLargestOutput);
    for (std::size_t row = 0; row < count && own.is_number(); ++row) {
      for (Real& output : std::span(&outputs[row * kMostOutputs + kComponents], kComponents))
        output = std::max<Real>(output, kLeastLogPrecision);
    }
    for (std::size_t row = 0; row < count; ++row) {
      for (std::size_t i = row * kMostOutputs; i < row * kMostOutputs + columns;
           i += kLanesOf<Real>)
        store(clamped_exp(hn::Clamp(load(&outputs[i]), hn::Neg(bound), bound)), &heights[i]);
    }
  }

  /// Weighs each part of each row's distribution at its cell.
  void weigh(const Variable& own, std::span<const CellOf<Real>* const> cells) {
    for (std::size_t row = 0; row < cells.size(); ++row) {
      const Real* chances = &heights[row * kMostOutputs + own.first_logit()];
      totals_[row] = std::reduce(chances, chances + own.logits());
      if (own.is_number()) {
        weigh_number(own, *cells[row], row);
      } else {
        peaks_[row] = bounded(row, cells[row]->mark);
      }
    }
    if (!own.is_number()) return;
    for (std::size_t i = 0; i < shares_.size(); i += kLanesOf<Real>)
      store(clamped_exp(load(&shares_[i])), &shares_[i]);
  }

  [[nodiscard]] Real log_density(const Variable& own, std::size_t row) const {
    return peaks_[row] + std::log((own.is_number() ? sum_of_shares(row) : 1) / totals_[row]);
  }

  /// Writes the slopes of minus that in the first `columns` outputs.
  void slopes(const Variable& own, const CellOf<Real>& cell, std::size_t row, std::size_t columns,
              Real* out) const {
    const Real* height = &heights[row * kMostOutputs];
    std::fill_n(out, columns, Real{0});
    const Real each = 1 / totals_[row];
    for (std::size_t i = own.first_logit(); i < own.first_logit() + own.logits(); ++i)
      out[i] = height[i] * each;
    if (own.is_number()) {
      const Real scale = 1 / sum_of_shares(row);
      for (std::size_t k = 0; k < kComponents; ++k) {
        // A tiny share would make every later product subnormal, and slow.
        const Real raw = shares_[row * kComponents + k];
        const Real share = raw < Real{1e-9} ? 0 : raw * scale;
        const Real standard = standardised(cell, row, k);
        out[k] = -share * standard * height[kComponents + k];
        out[kComponents + k] =
            outputs[row * kMostOutputs + kComponents + k] > Real{kLeastLogPrecision}
                ? share * (standard * standard - 1)
                : 0;
        out[kFirstLogit + k] -= share;
      }
      if (has_mass(own, cell))
        out[kFirstLogit + kComponents + cell.mark - 1] -= shares_[kMasses + row] * scale;
    } else {
      out[cell.mark] -= 1;
    }
    for (std::size_t i = own.is_number() ? kComponents : 0; i < columns; ++i)
      out[i] = std::abs(outputs[row * kMostOutputs + i]) < Real{kLargestOutput} ? out[i] : 0;
  }

  HWY_ALIGN Outputs<Real> outputs{};
  HWY_ALIGN Outputs<Real> heights{};

 private:
  static constexpr std::size_t kMasses = kGroup * kComponents;

  static bool has_mass(const Variable& own, const CellOf<Real>& cell) {
    return cell.mark > 0 && own.masses() > 0;
  }
  [[nodiscard]] Real bounded(std::size_t row, std::size_t output) const {
    return std::clamp<Real>(outputs[row * kMostOutputs + output], -kLargestOutput, kLargestOutput);
  }
  [[nodiscard]] Real standardised(const CellOf<Real>& cell, std::size_t row, std::size_t k) const {
    return (cell.residuals[k / (kComponents / 2)] - outputs[row * kMostOutputs + k]) *
           heights[row * kMostOutputs + kComponents + k];
  }
  [[nodiscard]] Real sum_of_shares(std::size_t row) const {
    const Real* own = &shares_[row * kComponents];
    return std::reduce(own, own + kComponents, shares_[kMasses + row]);
  }

  void weigh_number(const Variable& own, const CellOf<Real>& cell, std::size_t row) {
    std::array<Real, kComponents> terms{};
    for (std::size_t k = 0; k < kComponents; ++k) {
      const Real standard = standardised(cell, row, k);
      terms[k] = bounded(row, kFirstLogit + k) + bounded(row, kComponents + k) +
                 cell.log_slopes[k / (kComponents / 2)] - standard * standard / 2 -
                 Real{kLogRootTwoPi};
    }
    const Real mass =
        has_mass(own, cell)
            ? bounded(row, kFirstLogit + kComponents + cell.mark - 1) + cell.log_height
            : -INFINITY;
    const Real peak = peaks_[row] = std::max(std::ranges::max(terms), mass);
    for (std::size_t k = 0; k < kComponents; ++k) shares_[row * kComponents + k] = terms[k] - peak;
    shares_[kMasses + row] = mass - peak;
  }

  // Each row's Gaussians, and then each row's mass, over the highest of them.
  HWY_ALIGN std::array<Real, kMasses + kGroup> shares_{};
  std::array<Real, kGroup> peaks_{};
  std::array<Real, kGroup> totals_{};
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
