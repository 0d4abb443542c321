#pragma once

#include <numeric>

#include "models/network.hpp"
#include "models/row_mixtures.hpp"

namespace ergon {

/// E(z | c) = −log q(z | c) + f(z, c), for a context c that is given and not modelled. The
/// normalised base q is the mean of its members, each a network that gives `RowMixtures`. Another
/// network gives the bounded correction f. It starts at about a standard normal.
///
/// f moves probability only among points that have every coordinate, and sees none of their slots.
/// One coordinate reaches it as its rank under q, so that log Z(c) is a sum over the same cells for
/// every row. With the rank go its place in the nearby components and their scale, which show where
/// a mode's edge is whatever the other modes weigh. Several coordinates reach it standardised, and
/// log Z(c) then comes from fixed draws of each component.
class ConditionalEnergy final : public torch::nn::Module {
 public:
  static constexpr double kBound = 4;  ///< Of f.
  static constexpr std::int64_t kCells = 128;
  static constexpr double kFurthest = 8;     ///< From a component, in its widths.
  static constexpr double kNarrowest = -12;  ///< A log-width in ranks. float32 can tell no less.

  struct Shape {
    std::int64_t outputs = 0;  ///< Coordinates.
    std::int64_t contexts = 0;
    std::vector<std::int64_t> hidden;
    std::vector<std::int64_t> correction_hidden;  ///< Empty if there is no f.
    std::vector<std::int64_t> groups = {};        ///< Each one's number of slots.
    /// For each coordinate, a group in whose first slot alone it exists, or −1. May be empty.
    std::vector<std::int64_t> gates = {};
    std::int64_t members = 1;
    std::int64_t components = 4;  ///< Of each member.
    std::int64_t strata = 16;     ///< The fixed draws of each component.
    double scale_bound = 4;       ///< Of each log-scale.
    double sharpness = 1;         ///< The factor on the coordinates that f sees.
    bool has_linear_part = false;
    std::string residual_base = {};  ///< The kind of base that shapes the residuals, if any does.

    [[nodiscard]] std::int64_t slots() const { return std::reduce(groups.begin(), groups.end()); }
    [[nodiscard]] std::int64_t correction_inputs() const { return outputs == 1 ? 3 : outputs; }
    /// A member gives a shared mean, and each component's weight, mean, log-scales and logits.
    [[nodiscard]] std::int64_t head() const {
      return outputs + components * (1 + 2 * outputs + slots());
    }
  };

  ConditionalEnergy(const Shape& shape, Generator& generator);

  /// Gives it a correction of zero with these layers.
  void add_correction(const std::vector<std::int64_t>& hidden, Generator& generator);
  /// Gives back the one that it had. Either may be null.
  std::shared_ptr<Network> exchange_correction(std::shared_ptr<Network> other);
  [[nodiscard]] bool has_correction() const { return correction_ != nullptr; }
  /// Fits this kind of base to the standardised residuals of some whole rows. Its ratio to a
  /// standard normal is from then on a fixed part of f, and bounded as the network's is.
  void shape_residuals(const BaseKind& kind, const Tensor& z, const Tensor& contexts,
                       Generator& generator);
  /// Whether there is any f.
  [[nodiscard]] bool is_tilted() const { return correction_ || residuals_; }

  /// Starts each slot at about this log-chance.
  void start_at(const Tensor& log_chances);
  /// Multiplies one coordinate's scales by about the exponential of this.
  void widen(std::int64_t coordinate, double log_factor);

  /// The densities that some contexts give.
  struct Given {
    Tensor contexts;
    RowMixtures base;
    Tensor log_presence;  ///< `[N, K, D]`: of each coordinate, in each component.
    RowMixtures whole;    ///< The base's coordinates, given that all are present.
    // These need f.
    Tensor centres = {};     ///< `[N, 1, K]`, of one coordinate: the rank of each component's mean,
    Tensor log_widths = {};  ///< and about how far its deviation reaches in ranks.
    Tensor importance_weights =
        {};  ///< exp(−f) / Z: `[N, kCells]`, or `[N, K, strata]` at the fixed draws.
    Tensor log_z = {};
  };

  /// `[N, members]` `log_shares` weigh the members, which are otherwise equal. This, and all else
  /// without a generator, can be traced.
  [[nodiscard]] Given given(const Tensor& contexts, const Tensor& log_shares = {}) const;
  /// The same without what normalises it, or any importance weights.
  [[nodiscard]] Given base_given(const Tensor& contexts, const Tensor& log_shares = {}) const;

  /// `[N, S]`: f at `[N, S, D]` coordinates.
  [[nodiscard]] Tensor correction_at(const Given& rows, const Tensor& coordinates) const;

  /// `[N, S]`, normalised, of `[N, S, D + L]` points.
  [[nodiscard]] Tensor log_density(const Given& rows, const Tensor& points) const;
  /// `[N, D + L]`, from `[N, uniforms_for_draw()]`. With f, each is resampled from some draws of
  /// the base.
  [[nodiscard]] Tensor draw(const Given& rows, const Tensor& uniforms) const;
  [[nodiscard]] std::int64_t uniforms_for_draw() const;

  /// `[N]`: how far log Z(c) is from a finer sum, or from what many fresh draws give.
  [[nodiscard]] Tensor log_z_errors(const Tensor& contexts, Generator& generator) const;

  /// Its gradient is that of the base's −log-likelihood. The rows are a run for each member, all of
  /// one length.
  [[nodiscard]] Tensor base_loss(const Tensor& z, const Tensor& contexts) const;
  /// `[N]`: whether each context is within, or near, the range of those that it has `seen`.
  [[nodiscard]] Tensor covers(const Tensor& contexts) const {
    return ((contexts >= range_[0]) & (contexts <= range_[1])).all(1);
  }
  void seen(const Tensor& contexts);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::vector<Tensor> base_parameters() const {
    return parameters(/*recurse=*/false);
  }
  [[nodiscard]] const Network& correction() const { return *correction_; }

  /// `[strata]`: the mean of a standard normal in each of its equally likely parts.
  [[nodiscard]] const Tensor& stratum_means() const { return stratum_means_; }
  /// `[K, strata, D]`: the stratum of each coordinate of each fixed draw.
  [[nodiscard]] const Tensor& draw_strata() const { return draw_strata_; }
  /// `[L]`: whether each slot's group is a gate.
  [[nodiscard]] const Tensor& is_gate() const { return is_gate_; }
  /// `[kCells + 1]` ranks. They are evenly spaced in the angle that f sees, so the tails have many.
  [[nodiscard]] const Tensor& cell_edges() const { return cell_edges_; }
  /// From 0 to 1.
  [[nodiscard]] static Tensor angle_of(const Tensor& ranks);

 private:
  /// `[members, 1, components, values of each]`, a view.
  [[nodiscard]] Tensor component_biases() const;
  /// `[members, N, head]` of as many sets of contexts.
  [[nodiscard]] Tensor heads(const Tensor& contexts) const;
  /// Of `[N, any members, head]`, with each member's weights adding up to 1.
  [[nodiscard]] RowMixtures mixtures(const Tensor& heads) const;
  /// `[N, S]`: the fixed part of f at `[N, S, D]` standardised residuals.
  [[nodiscard]] Tensor shape_at(const Tensor& residuals) const;
  /// f at `[N or 1, S, 1]` angles.
  [[nodiscard]] Tensor correction_at_angles(const Given& rows, const Tensor& angles) const;

  Shape shape_;
  std::vector<FusedForm::Layer> layers_;
  std::shared_ptr<Network> correction_;
  std::shared_ptr<Density> residuals_;
  Tensor stratum_means_;
  Tensor draw_strata_;
  Tensor gate_slots_;  // L for a coordinate that always exists.
  Tensor is_gate_;
  Tensor cell_edges_;
  Tensor range_;
};

}  // namespace ergon
