#pragma once

#include <vector>

#include "kernels/mixture_head.hpp"

// The networks of a conditional base, in float64.
namespace ergon::kernel {

/// One layer of every member: `[members, inputs, outputs]` weights and `[members, outputs]` biases.
struct MemberLayer {
  const double* weights = nullptr;
  const double* biases = nullptr;
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

struct MemberNetworks {
  std::size_t members = 0;
  MixtureHead head;
  std::vector<MemberLayer> layers;  ///< SiLU follows each but the last. There are two or more.
  MemberLayer linear;               ///< From the context to the head, if it has weights.
  /// Each feature's commonest value, or null for zeros. A row pays only for those that differ.
  const double* usual = nullptr;
};

/// Of all members' K components, with the rows last. Each member's weights add up to 1.
struct MemberMixtures {
  double* log_weights = nullptr;  ///< `[K, N]`
  double* means = nullptr;        ///< `[K, D, N]`
  double* log_scales = nullptr;
  double* log_chances = nullptr;  ///< `[K, L, N]`
};

/// From `[N, features]` contexts. No row's result depends on another row.
void give_mixtures(const MemberNetworks& networks, std::span<const double> contexts,
                   const MemberMixtures& mixtures);

}  // namespace ergon::kernel
