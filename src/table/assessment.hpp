#pragma once

#include "core/deadline.hpp"
#include "table/model.hpp"
#include "table/prepared_data.hpp"

// What turns trained weights into a finished model.
namespace ergon {

/// Diagnoses `sampler`, settles the pool that draws start from, and estimates log Z.
void examine_chains(TableModel& model, Sampler& sampler, const Tensor& chains,
                    const PreparedData& data, const Deadline& deadline, Generator& generator);

/// Fixes the model in float64, calibrates its p-values on the held-out rows, and compares it there
/// with `baseline` and with its own proposal.
void calibrate(TableModel& model, const Density& baseline, const PreparedData& data,
               Generator& generator);

}  // namespace ergon
