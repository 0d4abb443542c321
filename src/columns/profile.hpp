#pragma once

#include <optional>
#include <vector>

namespace ergon {

/// A distinct value, and how often it occurs.
struct Tally {
  double value = 0;
  double count = 0;
};

/// By rising value, less NaNs. With `merges`, values that differ only in their last bits are one.
std::vector<Tally> tally(std::vector<double> values, bool merges = true);

/// How a column's values repeat. A flexible density would grow a spike on each repeated value, so
/// training spreads them out.
struct ColumnProfile {
  double resolution = 0;      ///< The spacing of rounded values; 0 if few repeat.
  std::vector<double> atoms;  ///< Values that repeat far more than rounding explains.
  double atom_width = 0;
  std::size_t levels = 0;  ///< Distinct values.
  bool whole = false;      ///< Whether all are integers.
};

/// `values` are a column's observed cells, and not all equal.
ColumnProfile profile_column(std::vector<double> values);

/// The fewest decimal places, up to six, that write every value; or −1.
std::int64_t decimals_of(const std::vector<Tally>& tallies);

struct Grid {
  double step = 0;  ///< 0 if the values are too fine for rounding to matter.
  double origin = 0;
  bool is_exact = false;  ///< If not, values repeat about a step apart, but on no grid.
};

/// The coarsest grid that nearly all of the values lie on. There must be two or more.
Grid find_grid(const std::vector<Tally>& tallies);

}  // namespace ergon
