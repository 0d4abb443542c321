#include "rows/methods.hpp"

#include "archive/exports.hpp"
#include "archive/script.hpp"
#include "ergon/export.hpp"
#include "export/c/header.hpp"
#include "export/torchscript.hpp"

namespace ergon {

void define_methods(torch::jit::Module& module, const RowModel& model) {
  module.register_attribute("log_z", c10::FloatType::get(), model.summary.log_z.value);
  module.register_attribute("log_z_trusted", c10::BoolType::get(), model.summary.log_z.trusted);
  traced::define_methods(module, program_of(model, traced::Route::torchscript));
}

std::string RowModel::script() const {
  const AutogradScope normal_tensors;
  auto module = mirror_module(torch::nn::Module(), "Model");
  define_methods(module, *this);
  return save_script(module);
}

std::string to_header(const Model& model, std::string_view name_space) {
  return header_of(program_of(model.stored(), traced::Route::c), name_space, traced::Language::cpp);
}

std::string to_c_header(const Model& model, std::string_view name_space) {
  return header_of(program_of(model.stored(), traced::Route::c), name_space, traced::Language::c);
}

Tensor level_counts(const Levels& levels) {
  std::vector<std::int64_t> counts;
  for (const auto& some : levels) counts.push_back(std::ssize(some));
  return at::tensor(counts);
}

void describe_columns(traced::Program& program, const RowModel& model, std::string_view note) {
  program.columns = model.columns;
  program.levels = model.levels;
  program.dates = model.dates;
  const auto targets = values_of<std::int64_t>(model.targets);
  program.targets.assign(targets.begin(), targets.end());
  program.note = fmt::format(
      "A row is one double for each of the columns, in order and in the data's own units. A "
      "category is\n// its index among its column's, and a date is seconds since 1970 began.\n// "
      "{}",
      note);
}

void trace_scores(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                  const std::function<Scores(const Tensor&)>& scores) {
  const traced::Input row{.example = examples.slice(0, 0, 1)};
  const auto& log_z = model.summary.log_z;
  tracer.add({.name = "energy", .comment = "-log p, up to a constant."}, {.example = examples},
             [&](const Tensor& x) { return scores(x).energy; });
  tracer.add({.name = "log_prob",
              .comment = "The normalised log-density, in nats.",
              .refusal = log_z.trusted ? ""
                                       : "this model's log Z cannot be trusted, so it has no "
                                         "log_prob. Use energy or p_value."},
             row, [&](const Tensor& x) { return -scores(x).energy - log_z.value; });
  tracer.add({.name = "p_value",
              .comment = "The share of reference rows that were at least as unlikely, counting "
                         "this row as one."},
             row, [&](const Tensor& x) { return scores(x).p_value; });
  tracer.add({.name = "anomaly",
              .comment = "-log10 of the share of normal rows that look at least as strange: 2 is "
                         "one in a hundred."},
             row, [&](const Tensor& x) { return scores(x).anomaly; });
}

void trace_density(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                   const traced::Function& energy) {
  trace_scores(tracer, model, examples, [&](const Tensor& x) {
    const auto own = energy(x);
    const auto surprise = model.surprise(x, own);
    const auto& near = model.neighbours;
    return Scores{.energy = own,
                  .p_value = share_as_high(model.held_out_energies, own),
                  .anomaly = model.with_rules(
                      x, near ? near->anomaly(near->surprise(x), surprise) : surprise)};
  });
}

void trace_slopes(traced::Tracer& tracer, const RowModel& model, const Tensor& examples,
                  const traced::Function& energy) {
  const auto is_category = level_counts(model.levels) > 0;
  tracer.add({.name = "score",
              .comment = "Writes the log-density's slope in each column, or NaN for a category.",
              .result = "gradient"},
             {.example = examples}, [&](const Tensor& x) {
               const auto [energies, gradient] = traced::with_gradient(energy, x);
               return (-gradient).masked_fill(is_category | energies.isnan().unsqueeze(1), NAN);
             });
}

void trace_draws(traced::Tracer& tracer, std::int64_t uniforms, const traced::Function& draw) {
  if (tracer.route() == traced::Route::onnx) return;
  tracer.add({.name = "sample",
              .comment = "Draws a row from `uniform_count` independent uniforms, from 0 up to 1.",
              .result = "row"},
             traced::uniforms(uniforms), draw);
}

}  // namespace ergon
