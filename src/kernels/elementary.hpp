#pragma once

#include <cstdint>
#include <span>

namespace ergon::kernel {

enum class Elementary : std::uint8_t { exp, log, asinh };

/// The standard library's function of each value, to a few units in the last place. `results` may
/// be the values.
void apply(Elementary function, std::span<const double> values, double* results);

}  // namespace ergon::kernel
