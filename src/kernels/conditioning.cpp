#include "kernels/conditioning.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conditioning.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

/// One value for each of K components, at each of several indices.
class PerComponent {
 public:
  PerComponent(std::size_t indices, std::size_t components)
      : components_(components), values_(indices * components) {}

  void hold(std::size_t indices) {
    values_.resize(std::max(values_.size(), indices * components_));
  }

  double* operator[](std::size_t index) { return &values_[index * components_]; }

 private:
  std::size_t components_;
  std::vector<double> values_;
};

/// What a row's levels add to each component, and draws of those that it misses.
class LevelConditioner {
 public:
  explicit LevelConditioner(const MixtureByComponent& mixture)
      : components_(mixture.components),
        weights_(mixture.level_weights),
        groups_(mixture.groups),
        totals_(components_) {}

  void condition(const double* indicators, double* log_terms) {
    open_.clear();
    for (std::size_t first = 0; const std::size_t size : groups_) {
      const std::span group(indicators + first, size);
      if (const auto one = std::ranges::find(group, 1.0); one != group.end()) {
        const double* weights = weights_ + (first + (one - group.begin())) * components_;
        for (std::size_t k = 0; k < components_; ++k) log_terms[k] += weights[k];
      } else if (std::ranges::any_of(group, [](double value) { return std::isnan(value); })) {
        open_.emplace_back(first, first + size);
        std::ranges::fill(totals_, 1);
        for (auto l = first; l < first + size; ++l) {
          for (std::size_t k = 0; k < components_; ++k) totals_[k] += odds(indicators, l, k);
        }
        for (std::size_t k = 0; k < components_; ++k) log_terms[k] += std::log(totals_[k]);
      }
      first += size;
    }
  }

  /// Fills the NaNs of `indicators`, from component `k`.
  void draw(std::size_t k, const double* normals, std::span<double> indicators) const {
    for (const auto& [first, end] : open_) {
      double total = 1;
      for (auto l = first; l < end; ++l) total += odds(indicators.data(), l, k);
      double left = total * std::erfc(*normals++ / std::numbers::sqrt2) / 2;
      for (auto l = first; l < end; ++l) {
        const double own = odds(indicators.data(), l, k);
        indicators[l] = left > 0 && left <= own ? 1 : 0;
        left -= own;
      }
    }
    std::ranges::replace_if(indicators, [](double value) { return std::isnan(value); }, 0);
  }

 private:
  [[nodiscard]] double odds(const double* indicators, std::size_t l, std::size_t k) const {
    return std::isnan(indicators[l]) ? std::exp(weights_[l * components_ + k]) : 0;
  }

  std::size_t components_;
  const double* weights_;
  std::span<const std::int64_t> groups_;
  std::vector<double> totals_;
  std::vector<std::pair<std::size_t, std::size_t>>
      open_;  // The indicators of each missing variable.
};

/// Conditions every component on one row after another.
class RowConditioner {
 public:
  explicit RowConditioner(const MixtureByComponent& mixture)
      : levels_(mixture),
        components_(mixture.components),
        columns_(mixture.coordinates),
        log_scales_(mixture.log_scales),
        means_(mixture.means),
        precisions_(mixture.precisions),
        roots_(0, components_),
        pulls_(columns_, components_),
        product_(components_),
        log_volumes_(components_),
        cumulative_(components_),
        deviations_(columns_) {}

  /// Returns the log marginal. `filled` is the row with zeros in its gaps, and `slopes` are Λr for
  /// its residual r from each component.
  double condition(const double* row, const double* filled, const double* slopes) {
    missing_.swap(previous_missing_);
    missing_.clear();
    for (std::size_t j = 0; j < columns_; ++j) {
      if (std::isnan(row[j])) missing_.push_back(j);
    }
    if (missing_ != previous_missing_) factorise();

    auto& log_terms = cumulative_;
    for (std::size_t k = 0; k < components_; ++k) log_terms[k] = log_scales_[k] + log_volumes_[k];
    levels_.condition(row + columns_, log_terms.data());
    for (std::size_t j = 0; j < columns_; ++j) {
      double* const HWY_RESTRICT terms = log_terms.data();
      const double* const means = means_ + j * components_;
      const double* const own = slopes + j * components_;
      for (std::size_t k = 0; k < components_; ++k)
        terms[k] -= 0.5 * own[k] * (filled[j] - means[k]);
    }
    // With Λ_mm = LLᵀ, the pull L⁻¹ (Λr)_m is what the missing cells can take back.
    for (std::size_t i = 0; i < missing_.size(); ++i) {
      std::copy_n(slopes + missing_[i] * components_, components_, pulls_[i]);
      for (std::size_t j = 0; j < i; ++j) add_products(pulls_[i], -1, root(i, j), pulls_[j]);
      scale(pulls_[i], root(i, i));
      add_products(log_terms.data(), 0.5, pulls_[i], pulls_[i]);
    }

    const double largest = std::ranges::max(log_terms);
    double total = 0;
    for (auto& term : log_terms) term = total += std::exp(term - largest);
    return largest + std::log(total);
  }

  /// Fills the missing cells of `out` with centre + L⁻ᵀ (normals − pull).
  void draw(double uniform, const double* normals, const double* centre, std::span<double> out) {
    const std::size_t k =
        std::upper_bound(cumulative_.begin(), cumulative_.end() - 1, uniform * cumulative_.back()) -
        cumulative_.begin();
    for (std::size_t i = missing_.size(); i-- > 0;) {
      double value = normals[i] - pulls_[i][k];
      for (std::size_t j = i + 1; j < missing_.size(); ++j) value -= root(j, i)[k] * deviations_[j];
      deviations_[i] = value * root(i, i)[k];
      out[missing_[i]] = centre[missing_[i]] + deviations_[i];
    }
    levels_.draw(k, normals + columns_, out.subspan(columns_));
  }

 private:
  double* root(std::size_t i, std::size_t j) { return roots_[i * missing_.size() + j]; }

  [[nodiscard]] const double* precision(std::size_t i, std::size_t j) const {
    return precisions_ + (i * columns_ + j) * components_;
  }

  void add_products(double* HWY_RESTRICT sums, double factor, const double* a,
                    const double* b) const {
    for (std::size_t k = 0; k < components_; ++k) sums[k] += factor * a[k] * b[k];
  }

  void scale(double* HWY_RESTRICT values, const double* factors) const {
    for (std::size_t k = 0; k < components_; ++k) values[k] *= factors[k];
  }

  /// The Cholesky factor of each precision's missing block, with the reciprocals of its diagonal.
  void factorise() {
    roots_.hold(missing_.size() * missing_.size());
    std::ranges::fill(log_volumes_,
                      0.5 * static_cast<double>(missing_.size()) * std::log(2 * std::numbers::pi));
    std::ranges::fill(product_, 1);
    for (std::size_t i = 0; i < missing_.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        std::copy_n(precision(missing_[i], missing_[j]), components_, root(i, j));
        for (std::size_t l = 0; l < j; ++l) add_products(root(i, j), -1, root(i, l), root(j, l));
        if (j < i) scale(root(i, j), root(j, j));
      }
      // A logarithm is slow, so several factors share one.
      const bool is_due = i % 8 == 7 || i + 1 == missing_.size();
      for (std::size_t k = 0; k < components_; ++k) {
        product_[k] *= root(i, i)[k] =
            1 / std::sqrt(std::max(root(i, i)[k], 1e-14 * precision(missing_[i], missing_[i])[k]));
        if (is_due) log_volumes_[k] += std::log(std::exchange(product_[k], 1));
      }
    }
  }

  LevelConditioner levels_;
  std::size_t components_;
  std::size_t columns_;
  const double* log_scales_;
  const double* means_;
  const double* precisions_;
  std::vector<std::size_t> missing_;
  std::vector<std::size_t> previous_missing_;
  PerComponent roots_;
  PerComponent pulls_;
  std::vector<double> product_;
  std::vector<double> log_volumes_;
  std::vector<double> cumulative_;  // The components' unnormalised posterior weights, summed.
  std::vector<double> deviations_;
};

void condition_rows(const MixtureByComponent& mixture, const Conditioning& job,
                    std::span<double> log_marginals, double* completed) {
  RowConditioner conditioner(mixture);
  const std::size_t width = mixture.width;
  for (std::size_t row = 0; row < log_marginals.size(); ++row) {
    const double* const given = job.rows + row * width;
    log_marginals[row] =
        conditioner.condition(given, job.filled + row * (mixture.coordinates + 1),
                              job.slopes + row * mixture.coordinates * mixture.components);
    for (std::size_t s = 0; s < job.draws; ++s, completed += width) {
      const auto source = job.shares_noise ? s : row * job.draws + s;
      std::copy_n(given, width, completed);
      conditioner.draw(job.uniforms[source], job.normals + source * width, mixture.centre,
                       {completed, width});
    }
  }
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(condition_rows);

void condition(const MixtureByComponent& mixture, const Conditioning& job,
               std::span<double> log_marginals, double* completed) {
  HWY_DYNAMIC_DISPATCH(condition_rows)(mixture, job, log_marginals, completed);
}

}  // namespace ergon::kernel
#endif
