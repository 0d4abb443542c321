#pragma once

#include "columns/schema.hpp"
#include "columns/transform_choice.hpp"
#include "models/row_marginals.hpp"
#include "rows/abilities.hpp"

namespace ergon {

/// The float64 map between a predictor's `[N, T]` targets and the points of its conditional energy.
/// Each target has one transform. Unlike a table's, a coordinate is not mixed with the others, and
/// on a heap it does not exist. All but the constructor can be traced.
class TargetMap final : public torch::nn::Module {
 public:
  static constexpr std::int64_t kMostTargets = 16;
  static constexpr std::int64_t kMostSlots = 1024;

  /// What a model file keeps.
  struct Description {
    std::vector<Transform> transforms;
    std::vector<double> means = {};  ///< Of each coordinate; 0 if empty.
    std::vector<double> deviations = {};
    bool follows_lines = false;  ///< Whether a mean with no warp may go any way past the data.
  };

  explicit TargetMap(Description description);

  [[nodiscard]] const Description& description() const { return description_; }
  [[nodiscard]] const Schema& schema() const { return *schema_; }
  /// The `outputs`, `groups` and `gates` that its points have.
  [[nodiscard]] const ConditionalEnergy::Shape& shape() const { return shape_; }

  /// `uniforms` say where in its step each value goes, as for `Schema::x_to_y`.
  [[nodiscard]] Schema::Encoded encode(const Tensor& targets, const Tensor& uniforms) const {
    return to_points(schema_->x_to_y(targets, uniforms));
  }
  /// `[N, S, ...]`, at each of the schema's points.
  [[nodiscard]] Schema::Encoded at_points(const Tensor& targets) const;
  /// `[N]`: the part of those offsets that is for values which training ruled out.
  [[nodiscard]] Tensor novelties(const Tensor& targets) const;
  /// Valid cells.
  [[nodiscard]] Tensor decode(const Tensor& points) const;

  /// Each is the other's inverse on `[N, D]`, with no heed of heaps, steps or bounds.
  [[nodiscard]] Tensor coordinates_of(const Tensor& values) const;
  [[nodiscard]] Tensor values_from(const Tensor& coordinates) const {
    return schema_->values_at(coordinates * deviations_ + means_);
  }
  /// `[2, D]`: the bounds of those values.
  [[nodiscard]] const Tensor& bounds() const { return bounds_; }
  /// `[D]`: the target that has each coordinate.
  [[nodiscard]] const Tensor& measured() const { return measured_; }

  /// With the means, and the quantiles at `[Q]` shares, if those are defined.
  [[nodiscard]] Forecast forecast(const RowMarginals& marginals, const Tensor& shares) const;

  /// Where a target's numbers are.
  struct Places {
    std::int64_t coordinate = -1;
    std::int64_t first_slot = 0;
    std::int64_t slots = 0;
    std::int64_t first_atom = 0;  ///< An atom is a level or a heap.
    std::int64_t atoms = 0;
    bool is_category = false;
  };
  [[nodiscard]] const std::vector<Places>& places() const { return places_; }

 private:
  [[nodiscard]] Schema::Encoded to_points(const Schema::Encoded& encoded) const;
  /// Valid values of `[N, S, D]` coordinates, within `[2, D]` limits.
  [[nodiscard]] Tensor values_at(const Tensor& coordinates, const Tensor& limits) const;
  /// That with the limits of a mean, for the kernel.
  [[nodiscard]] std::vector<kernel::CellMap> cell_maps() const;
  [[nodiscard]] Tensor quantiles(const RowMarginals& marginals, const Tensor& chances,
                                 const Tensor& shares) const;

  Description description_;
  std::shared_ptr<Schema> schema_;
  std::shared_ptr<Schema> lenient_;  // With no cost for novelty.
  std::shared_ptr<Schema> smooth_;   // Of the coordinates alone; null without any.
  ConditionalEnergy::Shape shape_;
  std::vector<Places> places_;
  Tensor means_;
  Tensor deviations_;
  Tensor bounds_;
  Tensor measured_;
  Tensor mean_limits_;
  Tensor atom_values_;  // Rising, within each target.
  Tensor atom_slots_;
  Tensor atom_coordinates_;
};

inline void to_json(nlohmann::json& json, const TargetMap::Description& map) {
  json = {{"codecs", map.transforms},
          {"means", map.means},
          {"deviations", map.deviations},
          {"follows_lines", map.follows_lines}};
}

inline void from_json(const nlohmann::json& json, TargetMap::Description& map) {
  map = {.transforms = json.at("codecs"),
         .means = json.at("means"),
         .deviations = json.at("deviations"),
         .follows_lines = json.value("follows_lines", false)};
}

/// To `[N, T]` training rows. Throws for a target that cannot be predicted. If it `is_linear`, each
/// target is a coordinate in proportion to its value.
TargetMap::Description fit_targets(const Tensor& targets, std::vector<ColumnSpec> columns,
                                   bool is_linear, Generator& generator, Notices& notices);

}  // namespace ergon
