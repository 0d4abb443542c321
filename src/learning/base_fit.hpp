#pragma once

#include <functional>

#include "sampling/gaussian_mixture.hpp"

namespace ergon {

/// An average of Gaussian mixtures, whose size and number are chosen on the validation rows, with
/// one faint, broad component that covers the space round the data. `report` is called with the
/// number of fits done and the most that there can be.
MixtureParameters fit_base_mixture(const Tensor& training, const Tensor& validation,
                                   Generator& generator,
                                   const std::function<void(std::int64_t, std::int64_t)>& report);

}  // namespace ergon
