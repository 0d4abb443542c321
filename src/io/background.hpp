#pragma once

#include <ATen/Parallel.h>
#include <omp.h>

#include <future>

namespace ergon::io {

/// Whether a block is worth reading or writing while the next is computed.
inline bool is_worth_overlapping(std::int64_t cells) {
  constexpr std::int64_t kFewestCells = 1 << 14;
  return cells >= kFewestCells && at::get_num_threads() > 1;
}

/// On a thread that starts no others. The future waits for it when it is destroyed.
template <class Work>
auto in_background(Work work) {
  return std::async(std::launch::async, [work = std::move(work)] {
    at::internal::lazy_init_num_threads();
    omp_set_num_threads(1);
    return work();
  });
}

}  // namespace ergon::io
