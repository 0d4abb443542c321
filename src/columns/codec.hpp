#pragma once

#include <nlohmann/json.hpp>
#include <vector>

namespace ergon {

/// How one column's cells become a continuous coordinate, a level, or both, and how valid cells
/// come back. A date has three codecs: for its week, its weekday and its time of day.
struct Codec {
  static constexpr double kUnbounded = 1e300;  ///< JSON has no infinity.
  /// In nats. A new value in a constant column outranks any row that a table would hold.
  static constexpr double kConstantNovelty = 1000;
  static constexpr double kDay = 86400;
  static constexpr double kWeekStart = 4 * kDay;  ///< The first Monday of 1970.

  /// Those up to `heaped` have a coordinate, and those from it on have levels.
  enum class Type : std::uint8_t {
    continuous,
    positive,
    bounded,
    count,
    rounded,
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

  Type type = Type::continuous;
  std::int64_t column = 0;

  // What is encoded is the cell less Σ coefficients · sources. Unless there is jitter: then it is
  // the cell with noise of that deviation, and decoding gives the intercept plus that sum.
  std::vector<std::int64_t> sources = {};
  std::vector<double> coefficients = {};
  double jitter = 0;
  double intercept = 0;
  // For a date: the seconds in one of this part, which is rounded down; and how many make a cycle.
  double divisor = 0;
  double period = 0;

  std::vector<Level> levels = {};  ///< By rising value.
  bool joins_previous = false;     ///< Whether it and the codec before are one one-hot variable.
  double unit = 1;                 ///< A level's density is its probability over this.
  double tolerance = 0;            ///< How far from a level or past a bound a value may be.
  double novelty = 0;              ///< The energy that a value further off gains, at least.

  // A value is spread evenly over its step, mapped through the knots to their heights, and then
  // warped: with u = (height − centre) / width, the coordinate is asinh(u) or u.
  double step = 0;
  bool snaps = false;  ///< Whether values lie on origin + k · step.
  double origin = 0;
  std::int64_t decimals = -1;  ///< That decoding rounds to, unless negative.
  double low = -kUnbounded;
  double high = kUnbounded;
  std::vector<double> knots = {};
  std::vector<double> heights = {};
  double centre = 0;
  double width = 1;
  bool warped = false;
  // On a heap the coordinate means nothing, and is Gaussian noise.
  double filler_mean = 0;
  double filler_deviation = 1;

  // The range of the data.
  double lowest = -kUnbounded;
  double highest = kUnbounded;

  [[nodiscard]] bool has_coordinate() const { return type <= Type::heaped; }
  [[nodiscard]] bool is_date_part() const { return divisor > 0 || period > 0; }
  [[nodiscard]] bool is_residual() const { return !sources.empty() && jitter == 0; }

  /// The same value must pass when it comes as float32.
  static double rounding_of(double value) {
    const double lost = std::abs(static_cast<float>(value) - value);
    return 2 * (std::isfinite(lost) ? lost : 0) + 1e-14 * std::abs(value) + 1e-30;
  }

  static Codec constant(std::int64_t column, double value) {
    return {.type = Type::constant,
            .column = column,
            .levels = {{.value = value}},
            .novelty = kConstantNovelty};
  }
};

NLOHMANN_JSON_SERIALIZE_ENUM(Codec::Type, {{Codec::Type::continuous, "continuous"},
                                           {Codec::Type::positive, "positive"},
                                           {Codec::Type::bounded, "bounded"},
                                           {Codec::Type::count, "count"},
                                           {Codec::Type::rounded, "rounded"},
                                           {Codec::Type::heaped, "heaped"},
                                           {Codec::Type::ordered, "ordered"},
                                           {Codec::Type::categorical, "categorical"},
                                           {Codec::Type::boolean, "boolean"},
                                           {Codec::Type::one_hot, "one_hot"},
                                           {Codec::Type::constant, "constant"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Codec::Level, value, slot, share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Codec, type, column, sources, coefficients, jitter,
                                                intercept, divisor, period, levels, joins_previous,
                                                unit, tolerance, novelty, step, snaps, origin,
                                                decimals, low, high, knots, heights, centre, width,
                                                warped, filler_mean, filler_deviation, lowest,
                                                highest)

}  // namespace ergon
