#pragma once

#include <cstddef>
#include <new>
#include <vector>

#include "sequence/lattice/features.hpp"

namespace ergon::chains {

template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t kLine{64};

  T* allocate(std::size_t count) {
    return static_cast<T*>(::operator new(count * sizeof(T), kLine));
  }
  void deallocate(T* memory, std::size_t /*count*/) { ::operator delete(memory, kLine); }
  bool operator==(const CacheLineAllocator&) const = default;
};

/// Rows of whole vectors, none of which straddles two cache lines.
using Doubles = std::vector<double, CacheLineAllocator<double>>;

/// The transitions into one item, as a matrix with rows of `stride`.
struct Moves {
  Doubles logs;
  Doubles odds;      ///< exp(logs − shift), with zeros as padding.
  Doubles reversed;  ///< Its transpose.
  double shift = 0;

  /// Sets the rest from `logs`.
  void exponentiate(std::size_t labels, std::size_t stride);
};

/// Weights laid out for speed: the plain transition matrix, and then each attribute's own. An
/// attribute with many labels is padded to a whole row, which is added as vectors.
struct Weights {
  struct Run {
    std::uint32_t first = 0;
    std::uint32_t count = 0;  ///< `stride` for a whole row.
  };

  Weights() = default;
  explicit Weights(const Features& features);

  /// From one value for each feature.
  void set(std::span<const double> by_feature);

  /// Adds to one value for each feature, from a vector that is laid out like `values`.
  void gather(std::span<const double> laid_out, std::span<double> by_feature) const;

  std::size_t labels = 0;
  std::size_t stride = 0;        ///< The labels, rounded up to whole vectors.
  std::vector<Run> states;       ///< For each attribute.
  std::vector<Run> transitions;  ///< Likewise, or none if no attribute is on transitions.
  Doubles values;
  std::vector<std::uint32_t> cells;   ///< Where in a row or a matrix each value goes.
  std::vector<std::uint32_t> places;  ///< Where each feature is among the values.
  Moves moves;                        ///< The plain ones.
};

}  // namespace ergon::chains
