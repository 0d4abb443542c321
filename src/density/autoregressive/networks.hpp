#pragma once

#include "density/autoregressive/parameters.hpp"

namespace ergon {

/// The definition of an autoregression, on tensors, which autograd and the exports read. All of the
/// networks run at once, padded to one size, with the coordinates' first.
class AutoregressiveNetworks {
 public:
  AutoregressiveNetworks(AutoregressionParameters parameters, Layout layout);

  [[nodiscard]] Tensor log_density(const Tensor& rows) const;
  /// From `[N, 2 · width]` standard normals.
  [[nodiscard]] Tensor place(const Tensor& normals) const;

 private:
  /// Rows as the networks read them. All but the first two are `[N, C]`, or `[N, C, 2]` for a value
  /// and its score.
  struct Encoded {
    Tensor marks;  ///< `[N, variables]`
    Tensor features = {};
    Tensor is_noise = {};
    Tensor numbers = {};
    Tensor residuals = {};
    Tensor log_slopes = {};
    Tensor intervals = {};  ///< How many edges are below.
  };
  struct Layer {
    Tensor weight;
    Tensor bias;
  };
  /// What one variable's level or cell adds to the first layers.
  struct Marks {
    std::int64_t variable = 0;
    Tensor readers;  ///< The networks that have any weight for it.
    Tensor weights;  ///< `[marks, readers, units]`
  };
  /// `[N, variables, outputs]`, within their bounds. The logits of the padding are very low.
  struct Heads {
    Tensor means;
    Tensor log_precisions;
    Tensor number_logits;
    Tensor level_logits;
  };

  void pad_weights(const std::vector<kernel::Variable>& variables);
  void tabulate(const std::vector<kernel::Variable>& variables);

  [[nodiscard]] Encoded encode(const Tensor& rows) const;
  [[nodiscard]] Heads heads(const Encoded& rows) const;
  [[nodiscard]] Tensor number_terms(const Tensor& values, const Encoded& rows,
                                    const Heads& heads) const;
  [[nodiscard]] Tensor draw_numbers(const Encoded& rows, const Heads& heads, const Tensor& shares,
                                    const Tensor& normals) const;

  AutoregressionParameters own_;
  Layout layout_;
  Layer first_;
  std::vector<Marks> marks_;
  Layer hidden_;
  Layer last_;
  Tensor padding_;       // `[variables, outputs]`, to add to the logits.
  Tensor first_places_;  // Of each category's indicators.
  Tensor levels_;        // Of each indicator.
  Tensor positions_;     // In the chain, of each column's variable.
  Tensor own_slopes_;    // `[C, 2]`: the regressions' diagonals.
  Tensor knot_slopes_;
  Tensor interval_marks_;
  Tensor log_heights_;  // Of each interval, and very low if it has no mass.
};

}  // namespace ergon
