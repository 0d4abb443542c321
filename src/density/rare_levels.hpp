#pragma once

#include "density/gaussian_mixture.hpp"

namespace ergon {

/// Puts each rare level where its `rows` are, with a component of its own if it needs one. A few
/// frauds among thousands of payments move no validation score, so the mixture was not chosen with
/// them in mind.
MixtureParameters with_rare_levels(MixtureParameters mixture, const Tensor& rows);

}  // namespace ergon
