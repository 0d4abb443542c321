#pragma once

#include "core/tensor.hpp"

// Of the values about each place on the first axis, less NaNs.
namespace ergon {

/// A median over so many rows leaves a lone spike out.
constexpr std::int64_t kSpikeWindow = 7;

inline Tensor running_means(const Tensor& values, std::int64_t window) {
  const auto count = values.size(0);
  // At either end the window keeps its length, so that it still spans a whole period.
  const auto firsts = (at::arange(count) - window / 2).clamp_max(count - window).clamp_min(0);
  const auto sums = [&](const Tensor& terms) {
    const auto totals = at::cat({0 * terms.slice(0, 0, 1), terms.cumsum(0)});
    return totals.index_select(0, (firsts + window).clamp_max(count)) -
           totals.index_select(0, firsts);
  };
  return sums(values.nan_to_num(0)) / sums((~values.isnan()).type_as(values));
}

/// It moves in steps of a few places, which makes it quick.
inline Tensor running_medians(const Tensor& values, std::int64_t window) {
  const auto stride = 1 + window / 16;
  const auto padded =
      at::constant_pad_nd(values.movedim(0, -1), {window / 2, window / 2 + stride}, NAN);
  return std::get<0>(padded.unfold(-1, window, stride).nanmedian(-1))
      .index_select(-1, (at::arange(values.size(0)) + stride / 2).floor_divide(stride))
      .movedim(-1, 0);
}

}  // namespace ergon
