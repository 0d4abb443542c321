#include "models/registry.hpp"

#include "models/image_registry.hpp"

namespace ergon {

std::vector<PotentialKind> potential_kinds() {
  return {
      ERGON_ENTRY(PotentialKind, neural_potential),
      ERGON_ENTRY(PotentialKind, mlp_potential),
      ERGON_ENTRY(PotentialKind, gaussian_potential),
      ERGON_ENTRY(PotentialKind, mixture_potential),
  };
}

std::vector<ImagePotentialKind> image_potential_kinds() {
  return {
      ERGON_ENTRY(ImagePotentialKind, pooled_potential),
      ERGON_ENTRY(ImagePotentialKind, experts_potential),
      ERGON_ENTRY(ImagePotentialKind, conv_potential),
      ERGON_ENTRY(ImagePotentialKind, total_variation),
      ERGON_ENTRY(ImagePotentialKind, tikhonov),
  };
}

}  // namespace ergon
