#pragma once

#include <cstddef>
#include <new>
#include <vector>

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

}  // namespace ergon::chains
