#include "training/objective.hpp"

#include <torch/csrc/autograd/autograd.h>

namespace ergon {

std::vector<Tensor> gradient_of(const Tensor& loss, const std::vector<Tensor>& parameters) {
  auto gradient = torch::autograd::grad({loss}, parameters, {}, std::nullopt,
                                        /*create_graph=*/false, /*allow_unused=*/true);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (!gradient[i].defined()) gradient[i] = at::zeros_like(parameters[i]);
  }
  gradient[0] = gradient[0] + 0 * loss.detach();
  return gradient;
}

}  // namespace ergon
