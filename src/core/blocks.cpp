#include "core/blocks.hpp"

namespace ergon {

std::vector<Tensor> in_blocks(
    std::int64_t rows, std::int64_t block,
    const std::function<std::vector<Tensor>(const BlockCutter&)>& results_of) {
  const at::NoGradGuard no_grad;
  std::vector<std::vector<Tensor>> parts;
  for (std::int64_t first = 0; first == 0 || first < rows; first += block) {
    const auto results = results_of([&](const Tensor& all) {
      return all.defined() ? all.slice(0, first, first + block) : all;
    });
    parts.resize(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) parts[i].push_back(results[i]);
  }
  std::vector<Tensor> joined;
  joined.reserve(parts.size());
  for (const auto& part : parts) joined.push_back(at::cat(part));
  return joined;
}

}  // namespace ergon
