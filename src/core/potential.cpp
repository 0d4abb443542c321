#include "ergon/potential.hpp"

#include "core/user_code.hpp"

namespace ergon {

torch::Tensor Potential::forward(const torch::Tensor& /*x*/) {
  throw NoForward(bad_input(
      "the potential has no forward(x). One that takes a context needs `target` or `time`."));
}

torch::Tensor Potential::energy(const torch::Tensor& /*x*/, const torch::Tensor& /*context*/) {
  throw bad_input("with `target` or `time`, a potential must override energy(x, context).");
}

}  // namespace ergon
