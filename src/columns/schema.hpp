#pragma once

#include <functional>

#include "columns/rules.hpp"
#include "density/conditional.hpp"
#include "density/layout.hpp"

namespace ergon {

/// The float64 map between the user's rows x and the latent rows z that a potential sees. The
/// transforms give y, which has their coordinates and then their indicators, and z is y whitened.
///
/// A rounded value stands for an interval of y, and a heap for all of its coordinate's line.
/// Uniforms say where in those a row goes, and its density is a mean over a few fixed `points` of
/// them.
class Schema final : public torch::nn::Module {
 public:
  static constexpr double kExcludedEnergy = 12;
  static constexpr std::int64_t kPoints = 16;  ///< Where one will not do.
  using Function = std::function<Tensor(const Tensor&)>;

  /// With no whitening and one point. Throws if the transforms do not fit each other.
  explicit Schema(std::vector<Transform> transforms);

  [[nodiscard]] const std::vector<Transform>& transforms() const { return transforms_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// The transforms as tensors, so that all columns are mapped at once. Loading makes them anew.
  [[nodiscard]] const NamedTensors& tables() const { return tables_; }

  /// Its other tensors.
  [[nodiscard]] NamedTensors fitted_tensors() const {
    auto all = tensors_of(*this);
    for (const auto& [name, tensor] : tables_) all.erase(name);
    return all;
  }

  /// Its energies and decoded rows then keep these.
  void set_rules(Rules rules) { rules_ = std::move(rules); }
  [[nodiscard]] const Rules& rules() const { return rules_; }

  /// `shrinks` the correlations if the rows are few.
  void whiten(const Tensor& y, bool shrinks = true);
  void use_points();
  /// Makes a row that has both levels of a pair far less likely. See `LevelPrior` for the form.
  void exclude(const Tensor& pairs) { exclusions_.set_data(pairs); }

  /// From now on a date past those of `x` is judged as if it were any of them: at each point, one
  /// of theirs stands in for it. `dates` lists those columns. A column that restates
  /// the year or month of one goes with it.
  void allow_later_dates(const Tensor& x, const std::vector<std::size_t>& dates);
  /// `[N, transforms]`: whether each part is of such a date.
  [[nodiscard]] Tensor is_later(const Tensor& x) const;
  /// Whether a transform's column is such a year or month.
  [[nodiscard]] bool restates_a_date(std::int64_t transform) const;

  struct Encoded {
    Tensor y;  ///< NaN where a cell is missing.
    /// What each row's energy gains in the data's units: −log |dz / dx|, and the cost of its levels
    /// and of any value that is new. Missing cells add nothing.
    Tensor offsets;
  };

  /// `[N, transforms]`: what each transform encodes.
  [[nodiscard]] Tensor parts_of(const Tensor& x) const;

  /// `uniforms` is `[N or 1, coordinates]`. Without them, a value goes to the middle of its step,
  /// and the coordinate of a heap is missing.
  [[nodiscard]] Encoded parts_to_y(const Tensor& parts, const Tensor& uniforms = {}) const;
  [[nodiscard]] Encoded x_to_y(const Tensor& x, const Tensor& uniforms = {}) const {
    return parts_to_y(parts_of(x), uniforms);
  }

  /// What a row's other cells are drawn from: as `x_to_y`, with a later date's parts missing.
  [[nodiscard]] Encoded observed(const Tensor& x) const;
  /// `x` with its gaps filled from `drawn`, which was drawn from that.
  [[nodiscard]] Tensor filled(const Tensor& x, const Tensor& drawn) const;
  /// Valid cells. `uniforms` are `[N, transforms]` uniforms that choose among pooled levels. Unless
  /// it `snaps`, values keep off their step, and so have a gradient.
  [[nodiscard]] Tensor y_to_x(const Tensor& y, const Tensor& uniforms = {},
                              bool snaps = true) const;

  /// The two steps of that for `[N, coordinates]`: back to values, and then onto their steps and
  /// within their bounds.
  [[nodiscard]] Tensor values_at(const Tensor& y) const;
  [[nodiscard]] Tensor made_valid(Tensor values) const;

  /// Each row at each point, one row after another.
  [[nodiscard]] Encoded at_points(const Tensor& x) const;
  /// From an energy for each of those to one for each row.
  [[nodiscard]] Tensor over_points(const Tensor& energies) const;

  /// In the data's units, of complete rows.
  [[nodiscard]] Tensor energy(const Tensor& x, const Function& latent_energy) const;

  [[nodiscard]] Tensor decode(const Tensor& z, const Tensor& uniforms = {}) const {
    return rules_.kept(y_to_x(z_to_y(z), uniforms));
  }
  /// Undefined if no level is pooled.
  [[nodiscard]] Tensor draw_uniforms(std::int64_t rows, Generator& generator) const;

  [[nodiscard]] Tensor y_to_z(const Tensor& y) const { return whitening().y_to_z(y); }
  [[nodiscard]] Tensor z_to_y(const Tensor& z) const { return whitening().z_to_y(z); }
  [[nodiscard]] Whitening whitening() const {
    return {.mean = mean_, .matrix = whitening_, .inverse = colouring_};
  }
  /// The whitening's.
  [[nodiscard]] const Tensor& log_determinant() const { return log_determinant_; }
  [[nodiscard]] const Tensor& points() const { return points_; }

  [[nodiscard]] bool is_linear() const;
  [[nodiscard]] bool has_pooled_levels() const;

 private:
  [[nodiscard]] const Tensor& table(const char* name) const { return tables_.at(name); }
  [[nodiscard]] bool is_warped() const;
  [[nodiscard]] Tensor on_heaps(const Tensor& levels) const;
  [[nodiscard]] Tensor parts_to_cells(const Tensor& parts, bool snaps) const;

  std::vector<Transform> transforms_;
  Rules rules_;
  Layout layout_;
  std::int64_t columns_ = 0;
  NamedTensors tables_;
  Tensor mean_;
  Tensor whitening_;
  Tensor colouring_;
  Tensor log_determinant_;
  Tensor exclusions_;
  Tensor points_;  // `[S, coordinates]` uniforms.
  // These are empty without dates.
  Tensor last_dates_;   // For each transform.
  Tensor dated_by_;     // The column to compare with that.
  Tensor later_costs_;  // About the energy that a part has among the data's.
  Tensor stand_ins_;    // `[S, transforms]`
};

/// The tensors of `Schema::tables`, and the layout that the transforms give.
NamedTensors tabulate(const std::vector<Transform>& transforms, Layout& layout);

}  // namespace ergon
