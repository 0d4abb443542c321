#pragma once

#include <numeric>

#include "models/network.hpp"
#include "models/own_energy.hpp"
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
/// as their places within the nearest mode. log Z(c) then comes from fixed draws of each component.
///
/// A user's own energy may take the place of f, or of all of E, with q then only its proposal. Its
/// cells follow each context. It is held to at most exp(`kBound`) times q, which keeps Z finite.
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
    bool has_linear_start = false;     ///< See `start_from`.
    std::string residual_base = {};    ///< The kind of base that shapes the residuals, if any does.
    bool is_autoregressive = false;    ///< Whether each member gives its components `slopes`.
    std::vector<double> reaches = {};  ///< Of the places in modes that f sees.
    std::int64_t own_cells = 0;        ///< For a user's energy; 0 without one.
    bool own_is_alone = false;

    [[nodiscard]] std::int64_t slots() const { return std::reduce(groups.begin(), groups.end()); }
    [[nodiscard]] std::int64_t correction_inputs() const {
      return outputs == 1 ? 3 : outputs * (1 + std::ssize(reaches));
    }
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
  void add_own(std::shared_ptr<OwnEnergy> own) { own_ = register_module("own", std::move(own)); }
  /// Null without one.
  [[nodiscard]] const OwnEnergy* own() const { return own_.get(); }
  /// Whether there is any f.
  [[nodiscard]] bool is_tilted() const { return correction_ || residuals_ || own_; }
  /// Whether f is a function of a rank.
  [[nodiscard]] bool is_by_ranks() const { return shape_.outputs == 1 && !own_; }

  /// Starts each slot at about this log-chance.
  void start_at(const Tensor& log_chances);
  /// Each member's means are then measured from a fixed linear function of the context, with
  /// `[members, contexts + 1, D]` weights, and in `[D]` `units`. Where that fits well, the noise in
  /// training is then small beside what is left to learn.
  void start_from(const Tensor& weights, const Tensor& units);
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
    // These need a user's energy.
    Tensor coldness = {};  ///< `[N, 1]`: its factor, where the base has been widened.
    Tensor level = {};     ///< `[N, 1]`: what f is measured from.
  };

  /// A change to the base, before anything is worked out from it.
  using Adjustment = std::function<void(RowMixtures&)>;

  /// `[N, members]` `log_shares` weigh the members, which are otherwise equal. This, and all else
  /// without a generator, can be traced. It is quicker where most features are at their `[C]`
  /// `usual` values.
  [[nodiscard]] Given given(const Tensor& contexts, const Tensor& log_shares = {},
                            const Adjustment& adjust = nullptr, const Tensor& usual = {}) const;
  /// The same without what normalises it, or any importance weights.
  [[nodiscard]] Given base_given(const Tensor& contexts, const Tensor& log_shares = {},
                                 const Adjustment& adjust = nullptr,
                                 const Tensor& usual = {}) const;

  /// `[N, S]`: f at `[N, S, D]` coordinates.
  [[nodiscard]] Tensor correction_at(const Given& rows, const Tensor& coordinates) const;

  /// `[N, S]`, of `[N, S, D + L]` points. It is normalised if the rows have their log Z.
  [[nodiscard]] Tensor log_density(const Given& rows, const Tensor& points) const;
  /// `[N, D + L]`, from `[N, uniforms_for_draw()]`. With f, each is resampled from some draws of
  /// the base.
  [[nodiscard]] Tensor draw(const Given& rows, const Tensor& uniforms) const;
  [[nodiscard]] std::int64_t uniforms_for_draw() const;

  /// `[N]`: how far log Z(c) is from a finer sum, or from what many fresh draws give.
  [[nodiscard]] Tensor log_z_errors(const Tensor& contexts, Generator& generator) const;

  /// Its gradient is that of the base's −log-likelihood. The rows are a run for each member, all of
  /// one length.
  [[nodiscard]] Tensor base_loss(const Tensor& points, const Tensor& contexts,
                                 bool uses_slopes = false) const;
  /// `[N]`: whether each context is within, or near, the range of those that it has `seen`.
  [[nodiscard]] Tensor covers(const Tensor& contexts) const {
    const auto own = features_in(contexts);
    return ((own >= range_[0]) & (own <= range_[1])).all(1);
  }
  void seen(const Tensor& contexts);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::vector<Tensor> base_parameters() const {
    return parameters(/*recurse=*/false);
  }
  [[nodiscard]] const Network& correction() const { return *correction_; }
  /// Those of f.
  [[nodiscard]] std::vector<Tensor> correction_parameters() const {
    return own_ ? trainable_parameters(*own_) : correction_->parameters();
  }

  /// `[strata]`: the mean of a standard normal in each of its equally likely parts.
  [[nodiscard]] const Tensor& stratum_means() const { return stratum_means_; }
  /// `[N, K, strata, D]`: the order of each component's fixed draws, in each coordinate.
  [[nodiscard]] Tensor draw_order(const Given& rows) const;
  /// `[L]`: whether each slot's group is a gate.
  [[nodiscard]] const Tensor& is_gate() const { return is_gate_; }
  /// `[kCells + 1]` ranks. They are evenly spaced in the angle that f sees, so the tails have many.
  [[nodiscard]] const Tensor& cell_edges() const { return cell_edges_; }
  /// From 0 to 1.
  [[nodiscard]] static Tensor angle_of(const Tensor& ranks);

 private:
  /// `[members, 1, components, values of each]`, a view.
  [[nodiscard]] Tensor component_biases() const;
  /// Without a user's cells.
  [[nodiscard]] Tensor features_in(const Tensor& contexts) const {
    return shape_.own_cells > 0 ? contexts.slice(-1, 0, shape_.contexts) : contexts;
  }
  /// `[members, N, head]` of as many sets of contexts, and then any slopes.
  [[nodiscard]] Tensor heads(const Tensor& contexts, bool with_slopes) const;
  /// `[members, N, D]`: that function.
  [[nodiscard]] Tensor starts(const Tensor& contexts) const {
    return at::baddbmm(start_weights_.slice(1, -1), features_in(contexts),
                       start_weights_.slice(1, 0, -1));
  }
  [[nodiscard]] Tensor fixed_draws(const Given& rows) const {
    return rows.base.draws_of_each(stratum_means_.take(draw_strata_));
  }
  [[nodiscard]] Tensor own_at(const Given& rows, const Tensor& coordinates) const;
  /// A user's f from its level, and bounded.
  [[nodiscard]] static Tensor held(const Given& rows, const Tensor& corrections) {
    return rows.level.defined() ? (corrections - rows.level).clamp_min(-kBound) : corrections;
  }
  /// Of `[N, any members, head]`, with each member's weights adding up to 1.
  [[nodiscard]] RowMixtures mixtures(const Tensor& heads) const;
  /// The same from `[N, C]` contexts.
  [[nodiscard]] RowMixtures mixtures_of(const Tensor& contexts, const Tensor& usual) const;
  /// `[N, S]`: the fixed part of f at `[N, S, D]` standardised residuals.
  [[nodiscard]] Tensor shape_at(const Tensor& residuals) const;
  /// f at `[N or 1, S, 1]` angles.
  [[nodiscard]] Tensor correction_at_angles(const Given& rows, const Tensor& angles) const;

  Shape shape_;
  std::vector<FusedForm::Layer> layers_;
  FusedForm::Layer slopes_;
  std::shared_ptr<Network> correction_;
  std::shared_ptr<OwnEnergy> own_;
  std::shared_ptr<Density> residuals_;
  Tensor stratum_means_;
  Tensor draw_strata_;  // `[K, strata, D]`: of each coordinate of each fixed draw.
  Tensor gate_slots_;   // L for a coordinate that always exists.
  Tensor is_gate_;
  Tensor cell_edges_;
  Tensor range_;
  Tensor start_weights_;
  Tensor units_;
};

}  // namespace ergon
