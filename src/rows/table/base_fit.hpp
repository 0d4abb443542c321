#pragma once

#include <functional>

#include "core/ranks.hpp"
#include "density/gaussian_mixture.hpp"
#include "rows/table/prepared_data.hpp"

namespace ergon {

/// Enough of the latent training rows to fit a simple base to.
Tensor base_rows(const PreparedData& data);

/// An average of Gaussian mixtures, whose size is chosen on the validation rows, with one faint,
/// broad component that covers the space round the data.
MixtureParameters fit_base_mixture(const PreparedData& data, Generator& generator,
                                   const FitReport& report, const Ranks& ranks = {});

/// All that is known of the rows, with their missing cells drawn from `mixture`.
BaseInputs base_inputs(const PreparedData& data, const MixtureParameters& mixture,
                       Generator generator);

}  // namespace ergon
