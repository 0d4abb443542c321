#pragma once

#include <nlohmann/json.hpp>
#include <variant>

#include "columns/warp.hpp"

namespace ergon {

/// Σ coefficients · sources, where those are other columns.
struct LinearSum {
  std::vector<std::int64_t> sources = {};
  std::vector<double> coefficients = {};
  double step = 0;  ///< That it is rounded down to, unless 0.

  [[nodiscard]] Tensor of(const Tensor& x) const;
};

// The parts of a row that a transform may encode.
/// The cell as it is.
struct WholeCell {};
/// The cell less a sum of others.
struct Remainder {
  LinearSum sum;
};
/// A cell that others determine. It is encoded with noise of the deviation `jitter`, and decoded as
/// the intercept plus their sum.
struct Collinear {
  LinearSum sum;
  double intercept = 0;
  double jitter = 0;
};
/// A date's week, weekday or time of day.
struct DatePart {
  static constexpr double kDay = 86400;
  static constexpr double kWeekStart = 4 * kDay;  ///< The first Monday of 1970.

  double divisor = 0;  ///< The seconds in one, which is rounded down; or 0.
  double period = 0;   ///< How many make a cycle; or 0.
};

struct Range {
  static constexpr double kUnbounded = 1e300;  ///< JSON has no infinity.

  double low = -kUnbounded;
  double high = kUnbounded;

  [[nodiscard]] double length() const { return high - low; }
};

/// How a part of a row becomes a continuous coordinate, a level, or both, and how valid cells come
/// back.
struct Transform {
  /// In nats. A new value in a constant column outranks any row that a table would hold.
  static constexpr double kConstantNovelty = 1000;

  /// Those up to `heaped` have a coordinate, and those from `many_levels` on have levels.
  enum class Type : std::uint8_t {
    continuous,
    positive,
    bounded,
    count,
    rounded,
    /// A category whose commonest levels are heaps, and whose others lie along its coordinate.
    many_levels,
    heaped,
    ordered,
    categorical,
    boolean,
    one_hot,
    constant
  };

  /// A value that has its own probability.
  struct Level {
    double value = 0;
    /// The latent level that stands for it. Rare values share one. In a heaped column, 0 is no
    /// heap.
    std::int64_t slot = 0;
    double share = 1;  ///< Of its slot.
  };

  struct Rounding {
    double step = 0;
    bool snaps = false;  ///< Whether values lie on origin + k · step.
    double origin = 0;
  };

  /// Of a piecewise-linear map.
  struct Knots {
    std::vector<double> xs = {};
    std::vector<double> ys = {};
  };

  /// On a heap the coordinate means nothing, and is this Gaussian noise.
  struct Filler {
    double mean = 0;
    double deviation = 1;
  };

  Type type = Type::continuous;
  std::int64_t column = 0;
  std::variant<WholeCell, Remainder, Collinear, DatePart> part = WholeCell();

  std::vector<Level> levels = {};  ///< By rising value.
  bool joins_previous = false;  ///< Whether it and the transform before are one one-hot variable.
  double unit = 1;              ///< A level's density is its probability over this.
  double tolerance = 0;         ///< How far from a level or past a bound a value may be.
  double novelty = 0;           ///< The energy that a value further off gains, at least.
  std::int64_t decimals = -1;   ///< That decoding rounds to, unless negative.

  // A coordinate is a value that was spread evenly over its step, mapped through the knots, and
  // then warped.
  Rounding rounding = {};
  Knots knots = {};
  ColumnWarp warp = {};
  Filler filler = {};
  Range bounds = {};
  Range seen = {};  ///< In the data.

  [[nodiscard]] bool has_coordinate() const { return type <= Type::heaped; }
  [[nodiscard]] bool has_heaps() const { return has_coordinate() && !levels.empty(); }
  [[nodiscard]] bool is_category() const {
    return type == Type::categorical || type == Type::boolean || type == Type::many_levels;
  }
  /// Null unless it encodes this kind of part.
  template <class Part>
  [[nodiscard]] const Part* as() const {
    return std::get_if<Part>(&part);
  }
  template <class Part>
  [[nodiscard]] bool is() const {
    return as<Part>() != nullptr;
  }

  /// The same value must pass when it comes as float32.
  static double rounding_of(double value) {
    const double lost = std::abs(static_cast<float>(value) - value);
    return 2 * (std::isfinite(lost) ? lost : 0) + 1e-14 * std::abs(value) + 1e-30;
  }

  static Transform constant(std::int64_t column, double value) {
    return {.type = Type::constant,
            .column = column,
            .levels = {{.value = value}},
            .novelty = kConstantNovelty};
  }
};

/// One flat object, without the fields that are at their defaults.
void to_json(nlohmann::json& json, const Transform& transform);
void from_json(const nlohmann::json& json, Transform& transform);

}  // namespace ergon
