#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The most values that a number may have, and still name classes.
inline constexpr std::size_t kMostClasses = 30;

/// Whether the few `[N]` values of a number name classes, as its rows' `[N, F]` other features
/// show. If the values measure something, the rows of each lie between those of the next two.
bool names_classes(const Tensor& values, const Tensor& features);

}  // namespace ergon
