#pragma once

#include <torch/csrc/jit/api/module.h>

#include "export/tracer.hpp"
#include "rows/model.hpp"

// What the exports of all models of rows share.
namespace ergon {

/// Adds the model's methods and attributes.
void define_methods(torch::jit::Module& module, const RowModel& model);

/// 0 for a continuous column.
Tensor level_counts(const Levels& levels);

/// `note` says what the model makes of a missing cell.
void describe_columns(traced::Program& program, const RowModel& model, std::string_view note);

/// Adds `anomaly`, `energy`, `log_prob` and `p_value`. `scores` gives them for `examples`.
void trace_scores(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                  const std::function<Scores(const Tensor&)>& scores);

/// The same for a model that judges complete rows by their `energy`.
void trace_density(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                   const traced::Function& energy);

void trace_slopes(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                  const traced::Function& energy);

/// Adds `sample`, which ONNX leaves out.
void trace_draws(traced::Tracer& tracer, std::int64_t uniforms, const traced::Function& draw);

}  // namespace ergon
