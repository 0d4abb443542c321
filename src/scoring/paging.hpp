#pragma once

#include <array>
#include <string_view>

#include "core/tensor.hpp"

namespace ergon {

/// How a column has gone wrong.
enum class Trouble : std::uint8_t { spike, shift, noise, out_of_range, frozen, silent };
inline constexpr std::array<std::string_view, 6> kTroubleNames{"spike",        "shift",  "noise",
                                                               "out of range", "frozen", "silent"};

/// The episodes of a block of rows, at one rate. Each series numbers its own from 1.
struct Paging {
  /// An episode closes after so many rows with no sign of it.
  static constexpr std::int64_t kQuiet = 12;

  /// The newest episode that is open, one that the row opens, and one that it closes; or 0. The
  /// last is 1 for a row that would have paged, had its like not come and gone before.
  enum Field : std::uint8_t { kEpisode, kOpened, kClosed, kLearnt, kFields };
  static constexpr std::array<const char*, kFields> kNames{"episode", "opened", "closed", "learnt"};

  /// Something in a row that keeps an episode going.
  struct Sign {
    std::int64_t row = 0;
    std::int64_t episode = 0;
    std::int64_t column = 0;
    Trouble trouble = Trouble::spike;
    double weight = 0;
    bool opens = false;  ///< Whether it is what opens the episode.
  };

  Tensor readings;               ///< `[N, kFields]`
  std::vector<Sign> signs = {};  ///< By row.
};

}  // namespace ergon
