#pragma once

#include "density/autoregressive/parameters.hpp"
#include "density/density.hpp"

namespace ergon {

/// An autoregression before training: the order, what each number is read by, and first weights.
struct AutoregressionPlan {
  Tensor colouring;
  Tensor centres;
  /// With the coarsest numbers first, and as they come if that is another order.
  std::vector<AutoregressionParameters> starts = {};

  /// Latent rows as the networks read them, in float32.
  [[nodiscard]] Tensor coloured(const Tensor& z) const {
    return Whitening{.mean = centres, .matrix = {}, .inverse = colouring}
        .z_to_y(z.to(at::kDouble))
        .to(at::kFloat)
        .contiguous();
  }
};

AutoregressionPlan plan_autoregression(const Tensor& rows, const BaseInputs& inputs,
                                       Generator& generator);

}  // namespace ergon
