#pragma once

#include "density/gaussian_mixture.hpp"
#include "rows/fit.hpp"
#include "rows/table/prepared_data.hpp"
#include "rows/table/resolved_options.hpp"

namespace ergon {

struct ChosenBase {
  std::shared_ptr<Density> base;
  MixtureParameters proposal;
  bool continues = false;  ///< Whether the weights of an old model will replace the base's.
};

/// A table's base: from the checkpoint, from the model to continue, or else fitted. It names the
/// kind in `summary`, and tells the schema which levels exclude each other.
ChosenBase choose_base(RowFit& fit, const ResolvedOptions& options, const PreparedData& data,
                       Summary& summary);

}  // namespace ergon
