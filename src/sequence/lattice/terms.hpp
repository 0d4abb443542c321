#pragma once

#include "sequence/lattice/weights.hpp"

namespace ergon::chains {

/// What adds up to a sequence's state scores, as flat lists. Walking the attributes instead would
/// mispredict a branch at each one.
struct Terms {
  struct Single {
    std::uint32_t place = 0;  ///< Among the weights' values.
    std::uint32_t cell = 0;   ///< Among the sequence's rows.
  };

  void assign(const Weights& weights, const SequenceView& sequence) {
    starts.assign(1, 0);
    rows.clear();
    singles.clear();
    row_values.clear();
    single_values.clear();
    for (std::size_t t = 0; t < sequence.length(); ++t) {
      sequence.each(t, [&](std::int32_t attribute, double value) {
        const auto [first, count] = weights.states[attribute];
        if (count == weights.stride) {
          rows.push_back(first);
        } else {
          for (auto place = first; place < first + count; ++place)
            singles.push_back(
                {.place = place,
                 .cell = static_cast<std::uint32_t>(t * weights.stride) + weights.cells[place]});
        }
        if (sequence.values == nullptr) return;
        row_values.resize(rows.size(), value);
        single_values.resize(singles.size(), value);
      });
      starts.push_back(static_cast<std::uint32_t>(rows.size()));
    }
  }

  std::vector<std::uint32_t> starts;  ///< Of each item's `rows`, and then their end.
  std::vector<std::uint32_t> rows;    ///< The places of whole rows of weights.
  std::vector<Single> singles;
  std::vector<double> row_values;  ///< The attributes' values, or none if all are 1.
  std::vector<double> single_values;
};

}  // namespace ergon::chains
