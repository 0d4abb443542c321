#pragma once

#include "core/tensor.hpp"
#include "kernels/line_mixtures.hpp"

namespace ergon {

/// A mixture for each row. A component is a Gaussian with its own scale in every coordinate, times
/// a categorical for each group of slots. A point is D coordinates and then L slots, of which one
/// in each group is 1. NaN is a part that is missing, and is integrated out.
///
/// With `slopes` a component is autoregressive: each coordinate is its mean, plus its own noise of
/// that scale, plus the earlier ones' noises by their slopes.
struct RowMixtures {
  Tensor log_weights;  ///< `[N, K]`
  Tensor means;        ///< `[N, K, D]`
  Tensor log_scales;
  Tensor log_chances = {};  ///< `[N, K, L]`, if there are slots.
  Tensor slopes = {};       ///< `[N, K, D, D]`, 0 from the diagonal up.

  /// Those of `origins` + `units` · the coordinates, which are `[N, K or 1, D]` and `[N or 1, 1,
  /// D]`.
  [[nodiscard]] RowMixtures scaled(const Tensor& origins, const Tensor& units) const;
  /// The mixtures with no slopes that give each coordinate the same distribution.
  [[nodiscard]] RowMixtures marginals() const;
  /// `[N, 1, D]`: a typical component's deviations.
  [[nodiscard]] Tensor widths() const;
  /// `[N, S, D]`: how far `[N, S, D]` coordinates are from the mean of the components near them, in
  /// units of `reach` widths. That is a place within a mode, wherever the other modes are.
  [[nodiscard]] Tensor places_in_modes(const Tensor& coordinates, double reach) const;
  /// `[N, K, S, D]`: each component's draws from `[K, S, D]` standard normals.
  [[nodiscard]] Tensor draws_of_each(const Tensor& normals) const;

  /// `[N, S]` of `[N, S, D + L]` points.
  [[nodiscard]] Tensor log_density(const Tensor& points) const;
  /// `[N, S, K, D]`: each component's probability under each of `[N, S, D]` coordinates. This and
  /// the next two are for mixtures with no slopes.
  [[nodiscard]] Tensor shares_below(const Tensor& coordinates) const {
    return (1 + error_functions(coordinates)) / 2;
  }
  /// `[N, S, 1]`: the mixture's, if there is one coordinate.
  [[nodiscard]] Tensor ranks(const Tensor& coordinates) const;

  /// `[N, S, D + L]` draws from `[N, S, 1 + groups]` uniforms and `[N, S, D]` standard normals.
  /// `groups` has each group's number of slots.
  [[nodiscard]] Tensor place(const Tensor& uniforms, const Tensor& normals,
                             std::span<const std::int64_t> groups = {}) const;
  /// `[N, count, D]`, of the coordinates alone.
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;
  /// Each `[N, D]`.
  [[nodiscard]] std::pair<Tensor, Tensor> mean_and_deviation() const;

 private:
  /// `[N, S, K]`: −log of each component's density.
  [[nodiscard]] Tensor costs(const Tensor& coordinates) const;
  [[nodiscard]] Tensor error_functions(const Tensor& coordinates) const;
};

/// Each coordinate's own mixture, as the kernels take it. It must be `suits_exact_kernel`.
class LineMixtures {
 public:
  /// Of mixtures with no slopes, and with these `[N, K, D]` weights.
  LineMixtures(const RowMixtures& mixtures, const Tensor& weights);

  // Each is the other's inverse, on `[N or 1, Q, D]`.
  [[nodiscard]] Tensor ranks(const Tensor& coordinates) const {
    return mapped(coordinates, kernel::to_ranks);
  }
  [[nodiscard]] Tensor quantiles(const Tensor& shares, double reach, std::size_t halvings) const;
  /// `[N, D]`, with a map for each coordinate.
  [[nodiscard]] Tensor mean_cells(const Tensor& nodes, std::span<const kernel::CellMap> maps) const;

 private:
  [[nodiscard]] kernel::LineMixtures of(std::int64_t coordinate) const;
  [[nodiscard]] Tensor mapped(
      const Tensor& values,
      const std::function<void(const kernel::LineMixtures&, std::span<double>)>& work) const;

  Tensor weights_;  // Each is `[D, K, N]`.
  Tensor means_;
  Tensor scales_;
};

/// Over the components, which are the second axis.
Tensor log_normalised(const Tensor& log_weights);

/// The indices that `[N, S]` uniforms draw, by `[N, S or 1, choices]` chances.
Tensor chosen_by(const Tensor& uniforms, const Tensor& chances);

}  // namespace ergon
