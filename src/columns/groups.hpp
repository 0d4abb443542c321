#pragma once

#include "columns/profile.hpp"

namespace ergon {

/// How many groups an identifier's values make, if they are many and hold much of the rows.
inline std::optional<std::size_t> count_if_repeated(const std::vector<double>& groups) {
  constexpr std::size_t kFewestGroups = 20;
  constexpr double kLeastShared = 0.3;
  const auto tallies = tally(groups, /*merges=*/false);
  double shared = 0;
  for (const auto& [value, count] : tallies) shared += count > 1 ? count : 0;
  if (tallies.size() < kFewestGroups || shared < kLeastShared * static_cast<double>(groups.size()))
    return std::nullopt;
  return tallies.size();
}

}  // namespace ergon
