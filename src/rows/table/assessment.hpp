#pragma once

#include "core/deadline.hpp"
#include "rows/table/model.hpp"
#include "rows/table/prepared_data.hpp"

// What turns trained weights into a finished model.
namespace ergon {

/// Diagnoses `sampler`, at a draw in every `thinning`, settles the pool that draws start from, and
/// estimates log Z.
void examine_chains(TableModel& model, Sampler& sampler, std::int64_t thinning,
                    const Tensor& chains, const PreparedData& data, const Deadline& deadline,
                    Generator& generator);

/// The same for a potential that still equals `base`, which needs no chains.
void rest_on_base(TableModel& model, const Density& base, Generator& generator);

/// Whether the correction clearly gains on the validation rows, and the base's draws weigh evenly
/// under it. Uneven weights mean a spike, on which the samples would pile up.
bool correction_pays(const TableModel& model, const Density& base, const PreparedData& data,
                     Generator& generator);

/// Fixes the model in float64, calibrates its p-values on the held-out rows, and compares it there
/// with `baseline` and with its own proposal. Gives some of those rows, with their gaps filled.
Tensor calibrate(TableModel& model, const Density& baseline, const PreparedData& data,
                 const Deadline& deadline, Generator& generator);

/// Gives a calibrated model its reference rows, from its latent draws `z`.
void add_references(TableModel& model, const Tensor& z, Generator& generator);

/// Rows with their gaps filled by a finished model.
struct CompletedRows {
  Tensor training;
  Tensor held_out;
};

/// Gives a calibrated model the neighbours that its anomaly score measures from.
void add_neighbours(TableModel& model, const PreparedData& data, const CompletedRows& completed,
                    const Deadline& deadline);

/// Tests the finished model against its data, and lists the worst finding first. `rows` are in the
/// file's order, or undefined if that means nothing. `draws` are some of the model's.
std::vector<FitCheck> check_fit(const TableModel& model, const Tensor& rows,
                                const PreparedData& data, const CompletedRows& completed,
                                const Tensor& draws, const Deadline& deadline);

}  // namespace ergon
