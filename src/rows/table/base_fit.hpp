#pragma once

#include <functional>

#include "core/ranks.hpp"
#include "density/gaussian_mixture.hpp"
#include "rows/table/prepared_data.hpp"

namespace ergon {

/// Called before each fit, with the number done and the most that there can be. Return false to
/// settle for the best so far.
using FitReport = std::function<bool(std::int64_t done, std::int64_t total)>;

/// Enough of the latent training rows to fit a simple base to.
Tensor base_rows(const PreparedData& data);

/// An average of Gaussian mixtures, whose size is chosen on the validation rows, with one faint,
/// broad component that covers the space round the data.
MixtureParameters fit_base_mixture(const PreparedData& data, Generator& generator,
                                   const FitReport& report, const Ranks& ranks = {});

}  // namespace ergon
