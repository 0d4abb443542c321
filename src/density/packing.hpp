#pragma once

#include <ATen/Parallel.h>

#include "density/fused_form.hpp"
#include "kernels/kernel.hpp"

// From tensors to the kernel's arrays. The checks stand between a malformed model and raw pointers.
namespace ergon {

template <class Real = float>
Tensor as_floats(const Tensor& values) {
  return values.detach().to(at::kCPU, c10::CppTypeToScalarType<Real>::value).contiguous();
}

template <class Real = float>
kernel::PackedComponentsOf<Real> pack_components(const MixtureForm& form);
template <class Real = float>
kernel::PackedNetworkOf<Real> pack_network(const FusedForm& form, std::int64_t inputs);
std::shared_ptr<const kernel::PackedMixture> pack_mixture(const MixtureForm& form);
kernel::PackedEnergy pack_energy(const FusedForm& form);

/// `x` as the kernel reads it. Throws unless it is `[N, dimension]`.
Tensor kernel_rows(const kernel::PackedEnergy& model, const Tensor& x);

/// `[N]` energies in the type of `x`, from `work(range, rows, energies)`.
Tensor kernel_energies(const kernel::PackedEnergy& model, const Tensor& x,
                       const std::function<void(kernel::ChainRange, const float*, float*)>& work);

/// Shares whole tiles among LibTorch's threads.
template <class Work>
void for_chains(std::int64_t chains, const Work& work) {
  const auto tile = static_cast<std::int64_t>(kernel::tile_size());
  at::parallel_for(0, (chains + tile - 1) / tile, 1, [&](std::int64_t first, std::int64_t last) {
    work(kernel::ChainRange{.begin = static_cast<std::size_t>(first * tile),
                            .end = static_cast<std::size_t>(std::min(last * tile, chains))});
  });
}

/// For sums over the chains: calls `work(part, range)` on so many parts, whatever the number of
/// threads, so that rounding does not depend on it.
template <class Work>
void for_parts(std::int64_t chains, std::int64_t parts, const Work& work) {
  const auto size = kernel::padded((chains + parts - 1) / parts, kernel::tile_size());
  at::parallel_for(0, parts, 1, [&](std::int64_t first, std::int64_t last) {
    for (auto part = first; part < last; ++part)
      work(part, kernel::ChainRange{.begin = part * size,
                                    .end = std::min<std::size_t>((part + 1) * size, chains)});
  });
}

}  // namespace ergon
