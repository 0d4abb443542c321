#pragma once

#include <random>

namespace ergon {

/// For code on plain arrays.
using Random = std::mt19937_64;

inline double uniform(Random& random) { return static_cast<double>(random() >> 11U) * 0x1p-53; }

}  // namespace ergon
