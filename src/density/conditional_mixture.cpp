
#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>

#include "density/gaussian_mixture.hpp"

// Every row may miss other cells, and LibTorch's batched factorisations cost microseconds for each
// tiny matrix. So this file works on plain arrays, with the components in the inner loops.
namespace ergon {
namespace {

/// One value for each of K components, at each of several indices.
class PerComponent {
 public:
  PerComponent(std::size_t indices, std::size_t components)
      : components_(components), values_(indices * components) {}

  double* operator[](std::size_t index) { return &values_[index * components_]; }

 private:
  std::size_t components_;
  std::vector<double> values_;
};

/// What a row's levels add to each component, and draws of those that it misses.
class LevelConditioner {
 public:
  /// `weights` is `[L, K]`.
  LevelConditioner(const Tensor& weights, const std::vector<std::int64_t>& groups)
      : components_(weights.size(1)),
        weights_(weights.const_data_ptr<double>()),
        groups_(&groups),
        totals_(components_) {}

  void condition(const double* indicators, double* log_terms) {
    open_.clear();
    for (std::size_t first = 0; const std::size_t size : *groups_) {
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
  const std::vector<std::int64_t>* groups_;
  std::vector<double> totals_;
  std::vector<std::pair<std::size_t, std::size_t>>
      open_;  // The indicators of each missing variable.
};

/// Conditions every component on one row after another.
class RowConditioner {
 public:
  RowConditioner(const Tensor& log_scales, const Tensor& means, const Tensor& precisions,
                 LevelConditioner levels)
      : levels_(std::move(levels)),
        components_(log_scales.size(0)),
        columns_(means.size(0)),
        log_scales_(log_scales.const_data_ptr<double>()),
        means_(means.const_data_ptr<double>()),
        precisions_(precisions.const_data_ptr<double>()),
        roots_(0, components_),
        residuals_(columns_, components_),
        pulls_(columns_, components_),
        product_(components_),
        log_volumes_(components_),
        cumulative_(components_),
        deviations_(columns_) {}

  /// Returns the log marginal.
  double condition(const double* row) {
    missing_.swap(previous_missing_);
    missing_.clear();
    observed_.clear();
    for (std::size_t j = 0; j < columns_; ++j)
      (std::isnan(row[j]) ? missing_ : observed_).push_back(j);
    if (missing_ != previous_missing_) factorise();

    for (const auto j : observed_) {
      for (std::size_t k = 0; k < components_; ++k)
        residuals_[j][k] = row[j] - means_[j * components_ + k];
    }
    auto& log_terms = cumulative_;
    for (std::size_t k = 0; k < components_; ++k) log_terms[k] = log_scales_[k] + log_volumes_[k];
    levels_.condition(row + columns_, log_terms.data());
    for (const auto j : observed_) {
      multiply_observed(j, product_.data());
      add_products(log_terms.data(), -0.5, product_.data(), residuals_[j]);
    }
    // With Λ_mm = LLᵀ, the pull L⁻¹ Λ_mo r is what the missing cells can take back.
    for (std::size_t i = 0; i < missing_.size(); ++i) {
      multiply_observed(missing_[i], pulls_[i]);
      for (std::size_t j = 0; j < i; ++j) add_products(pulls_[i], -1, root(i, j), pulls_[j]);
      divide(pulls_[i], root(i, i));
      add_products(log_terms.data(), 0.5, pulls_[i], pulls_[i]);
    }

    const double largest = std::ranges::max(log_terms);
    double total = 0;
    for (auto& term : log_terms) term = total += std::exp(term - largest);
    return largest + std::log(total);
  }

  /// Fills the missing cells of `out` with μ + L⁻ᵀ (normals − pull).
  void draw(double uniform, const double* normals, std::span<double> out) {
    const std::size_t k =
        std::upper_bound(cumulative_.begin(), cumulative_.end() - 1, uniform * cumulative_.back()) -
        cumulative_.begin();
    for (std::size_t i = missing_.size(); i-- > 0;) {
      double value = normals[i] - pulls_[i][k];
      for (std::size_t j = i + 1; j < missing_.size(); ++j) value -= root(j, i)[k] * deviations_[j];
      deviations_[i] = value / root(i, i)[k];
      out[missing_[i]] = means_[missing_[i] * components_ + k] + deviations_[i];
    }
    levels_.draw(k, normals + columns_, out.subspan(columns_));
  }

 private:
  double* root(std::size_t i, std::size_t j) { return roots_[i * missing_.size() + j]; }

  [[nodiscard]] const double* precision(std::size_t i, std::size_t j) const {
    return precisions_ + (i * columns_ + j) * components_;
  }

  void add_products(double* sums, double scale, const double* a, const double* b) const {
#pragma omp simd
    for (std::size_t k = 0; k < components_; ++k) sums[k] += scale * a[k] * b[k];
  }

  void divide(double* values, const double* divisors) const {
#pragma omp simd
    for (std::size_t k = 0; k < components_; ++k) values[k] /= divisors[k];
  }

  /// A row of each precision times the observed residuals.
  void multiply_observed(std::size_t i, double* out) {
    std::fill_n(out, components_, 0);
    for (const auto j : observed_) add_products(out, 1, precision(i, j), residuals_[j]);
  }

  /// The Cholesky factor of each precision's missing block.
  void factorise() {
    roots_ = PerComponent(missing_.size() * missing_.size(), components_);
    std::ranges::fill(log_volumes_,
                      0.5 * static_cast<double>(missing_.size()) * std::log(2 * std::numbers::pi));
    for (std::size_t i = 0; i < missing_.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        std::copy_n(precision(missing_[i], missing_[j]), components_, root(i, j));
        for (std::size_t l = 0; l < j; ++l) add_products(root(i, j), -1, root(i, l), root(j, l));
        if (j < i) divide(root(i, j), root(j, j));
      }
      for (std::size_t k = 0; k < components_; ++k) {
        root(i, i)[k] =
            std::sqrt(std::max(root(i, i)[k], 1e-14 * precision(missing_[i], missing_[i])[k]));
        log_volumes_[k] -= std::log(root(i, i)[k]);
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
  std::vector<std::size_t> observed_;
  PerComponent roots_;
  PerComponent residuals_;
  PerComponent pulls_;
  std::vector<double> product_;
  std::vector<double> log_volumes_;
  std::vector<double> cumulative_;  // The components' unnormalised posterior weights, summed.
  std::vector<double> deviations_;
};

class ConditionalMixture final : public Conditional {
 public:
  ConditionalMixture(const MixtureForm& form, const Whitening& whitening);

  [[nodiscard]] Draws draw(const Tensor& y, const DrawNoise& noise) const override;

 private:
  Tensor log_scales_;     // `[K]`
  Tensor means_;          // `[D, K]`, in y.
  Tensor precisions_;     // `[D, D, K]`, in y.
  Tensor level_weights_;  // `[L, K]`
  Layout layout_;
};

ConditionalMixture::ConditionalMixture(const MixtureForm& form, const Whitening& whitening)
    : layout_(form.layout()) {
  const auto factors = form.factors.to(at::kDouble);
  const auto latent_means = at::linalg_solve_triangular(
      factors, -form.offsets.to(at::kDouble).unsqueeze(2), /*upper=*/false);
  const auto roots = factors.matmul(whitening.matrix.t());
  log_scales_ = form.log_scales.to(at::kDouble).contiguous();
  means_ = whitening.z_to_y(latent_means.squeeze(2)).t().contiguous();
  precisions_ = roots.transpose(1, 2).bmm(roots).permute({1, 2, 0}).contiguous();
  level_weights_ = layout_.has_levels() ? form.level_weights.to(at::kDouble).t().contiguous()
                                        : means_.slice(0, 0, 0);
}

ConditionalMixture::Draws ConditionalMixture::draw(const Tensor& y, const DrawNoise& noise) const {
  const auto rows = y.contiguous();
  const auto columns = rows.size(1);
  TORCH_CHECK(columns == layout_.width() && log_scales_.size(0) == means_.size(1));
  const auto draws = noise.uniforms.size(1);
  const bool is_shared = noise.uniforms.size(0) == 1;
  Draws result{.y = rows.unsqueeze(1).repeat({1, draws, 1}),
               .log_marginals = at::empty({rows.size(0)}, at::kDouble)};

  const auto* uniforms = noise.uniforms.const_data_ptr<double>();
  const auto* normals = noise.normals.const_data_ptr<double>();
  auto* completed = result.y.mutable_data_ptr<double>();
  auto* log_marginals = result.log_marginals.mutable_data_ptr<double>();
  at::parallel_for(0, rows.size(0), 32, [&](std::int64_t first, std::int64_t last) {
    RowConditioner conditioner(log_scales_, means_, precisions_, {level_weights_, layout_.groups});
    for (std::int64_t row = first; row < last; ++row) {
      log_marginals[row] = conditioner.condition(rows.const_data_ptr<double>() + row * columns);
      for (std::int64_t s = 0; s < draws; ++s) {
        const auto source = is_shared ? s : row * draws + s;
        conditioner.draw(uniforms[source], normals + source * columns,
                         std::span(completed + (row * draws + s) * columns, columns));
      }
    }
  });
  return result;
}

}  // namespace

std::unique_ptr<Conditional> GaussianMixture::conditional(const Whitening& whitening) const {
  return std::make_unique<ConditionalMixture>(form(), whitening);
}

}  // namespace ergon
