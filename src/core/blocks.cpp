#include "core/blocks.hpp"

#include <ATen/Parallel.h>
#include <ATen/ThreadLocalState.h>

#include <atomic>

#include "core/interruption.hpp"

namespace ergon {

std::vector<Tensor> in_blocks(
    std::int64_t rows, std::int64_t block,
    const std::function<std::vector<Tensor>(const BlockCutter&)>& results_of) {
  const at::NoGradGuard no_grad;
  std::vector<std::vector<Tensor>> results(std::max<std::int64_t>(1, (rows + block - 1) / block));
  const at::ThreadLocalState modes;
  std::atomic<bool> has_failed = false;
  at::parallel_for(0, std::ssize(results), 1, [&](std::int64_t first, std::int64_t last) {
    const at::ThreadLocalStateGuard same_modes(modes);
    try {
      for (auto i = first; i < last && !has_failed; ++i) {
        Interruption::check();
        results[i] = results_of([&](const Tensor& all) {
          return all.defined() ? all.slice(0, i * block, (i + 1) * block) : all;
        });
        // A view would keep all of its block's scratch.
        for (auto& result : results[i]) {
          if (result.storage().nbytes() > 4 * result.nbytes() && results.size() > 1)
            result = result.clone();
        }
      }
    } catch (...) {
      has_failed = true;
      throw;
    }
  });
  auto joined = results[0];
  for (std::size_t k = 0; k < joined.size() && results.size() > 1; ++k) {
    std::vector<Tensor> parts(results.size());
    std::ranges::transform(results, parts.begin(), [&](const auto& own) { return own[k]; });
    joined[k] = at::cat(parts);
  }
  for (auto& result : joined) result = result.contiguous();
  return joined;
}

Tensor in_blocks(const Tensor& rows, std::int64_t block,
                 const std::function<Tensor(const Tensor&)>& result_of) {
  return in_blocks(rows.size(0), block,
                   [&](const auto& cut) { return std::vector{result_of(cut(rows))}; })[0];
}

}  // namespace ergon
