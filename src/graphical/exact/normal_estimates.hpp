#pragma once

#include "ergon/error.hpp"
#include "graphical/exact/cholesky.hpp"
#include "graphical/exact/closed_forms.hpp"
#include "graphical/exact/moments.hpp"

namespace ergon::graphs {

/// An intercept, a slope for each earlier column, and a deviation.
using Line = std::vector<double>;

/// The mean log-density of a column under its line, over the rows behind `moments`.
double mean_log_density(const Moments& moments, const Line& line);

/// Estimates of normal distributions under their conjugate priors. Either prior acts as
/// `prior.count` rows at the prior mean, and as an addition to the scatter's diagonal.
class NormalEstimates {
 public:
  /// `pooled` has the moments of `columns` over all rows, and scales the default priors. All must
  /// outlive this.
  NormalEstimates(const Variables& variables, const Scope& columns, const Moments& pooled,
                  Estimator estimator, const Prior& prior);

  /// The last column on the others, under a normal-inverse-gamma prior. Nothing if it is singular.
  [[nodiscard]] std::optional<Line> last_line(Moments moments) const;

  /// Each column on those before it, under a normal-inverse-Wishart prior.
  [[nodiscard]] std::vector<Line> all_lines() const;

  /// Says why these moments have no MLE.
  [[nodiscard]] Error singular(const Moments& moments) const;

 private:
  [[nodiscard]] double for_column(const std::vector<double>& values, std::size_t i,
                                  double otherwise) const;
  [[nodiscard]] double spread(std::size_t i) const;
  [[nodiscard]] double divisor(double rows, double for_mode, double for_mean) const;

  const Variables* variables_;
  const Scope* columns_;
  const Moments* pooled_;
  Estimator estimator_;
  const Prior* prior_;
  double count_;
};

}  // namespace ergon::graphs
