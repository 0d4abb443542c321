#pragma once

#include <cstdint>
#include <span>

namespace ergon::kernel {

/// How many of the rising `knots` are under each value. With no branch to mispredict, it is several
/// times as quick as LibTorch's search. All knots are under NaN.
void count_below(std::span<const double> knots, std::span<const double> values, bool or_equal,
                 std::span<std::int64_t> counts);

}  // namespace ergon::kernel
