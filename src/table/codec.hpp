#pragma once

#include <nlohmann/json.hpp>

#include "core/tensor.hpp"

namespace ergon {

/// How one column's cells become a coordinate y. A flexible density would grow a spike on any value
/// that repeats, so training spreads such values out first.
struct Codec {
  enum class Type : std::uint8_t {
    continuous,
    constant,  ///< It has no coordinate, and any value but `centre` is an anomaly.
    rounded,   ///< Its values are `step` apart.
    heaped,    ///< Many rows share each of `heaps`. Its other values may be rounded too.
  };

  Type type = Type::continuous;
  double step = 0;
  std::vector<double> heaps = {};
  double heap_width = 0;
  double jitter = 0;  ///< The deviation of noise, for a column that follows from others.
  // With u = (x − centre) / width, y is asinh(u) if the column is warped, and else u.
  double centre = 0;
  double width = 1;
  bool warped = false;

  /// Adds training's noise to a column of cells, in place.
  void dequantise(const Tensor& column, Generator& generator) const {
    if (step > 0 || !heaps.empty()) {
      auto widths = at::full_like(column, step);
      for (const double heap : heaps) widths.masked_fill_(column == heap, heap_width);
      column.add_(widths * (at::rand(column.sizes(), generator, at::kDouble) - 0.5));
    }
    if (jitter > 0) column.add_(jitter * at::randn(column.sizes(), generator, at::kDouble));
  }
};

NLOHMANN_JSON_SERIALIZE_ENUM(Codec::Type, {{Codec::Type::continuous, "continuous"},
                                           {Codec::Type::constant, "constant"},
                                           {Codec::Type::rounded, "rounded"},
                                           {Codec::Type::heaped, "heaped"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Codec, type, step, heaps, heap_width, jitter, centre, width,
                                   warped)

}  // namespace ergon
