#include "ergon/export.hpp"

#include "archive/exports.hpp"
#include "core/text/names.hpp"
#include "export/c/header.hpp"
#include "export/onnx/model.hpp"
#include "image/model.hpp"
#include "rows/model.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

std::string onnx_file(const StoredModel& model, const traced::Program& program) {
  auto facts = with_verdict({{"kind", model.own_description().at("kind")}}, model.summary);
  if (!program.columns.empty())
    facts.update({{"columns", program.columns},
                  {"categories", program.levels},
                  {"dates", program.dates},
                  {"targets", program.target_names()}});
  std::map<std::string, std::string> metadata;
  for (const auto& [key, value] : facts.items()) metadata[key] = value.dump();
  return onnx_of(program, metadata);
}

void warn(const AnyModel& model, const traced::Program& program, std::string_view file,
          ProgressReporter& reporter) {
  const auto* const rows = std::get_if<Model>(&model);
  if (stored_in(model).holds_rows)
    reporter.notice("holds_rows",
                    rows_notice(model, rows != nullptr && rows->stored().neighbours
                                           ? fmt::format(", and so does the {}", file)
                                           : fmt::format(", though the {} does not", file)));
  if (std::ranges::any_of(program.methods, [](const auto& one) {
        return one.name == "log_prob" && !one.refusal.empty();
      }))
    reporter.notice("no_log_prob",
                    fmt::format("The {} has no log_prob: log Z cannot be trusted, because {}.",
                                file, stored_in(model).summary.log_z.doubt));
}

}  // namespace

std::string to_onnx(const Model& model) {
  return onnx_file(model.stored(), program_of(model.stored(), traced::Route::onnx));
}

std::string to_onnx(const ImagePrior& prior, std::int64_t height, std::int64_t width) {
  return onnx_file(prior.stored(),
                   program_of(prior.stored(), traced::Route::onnx, {height, width}));
}

Outcome export_model(const AnyModel& model, const ExportJob& job, ProgressReporter reporter) {
  const auto ending = lower_case(job.output.extension().string());
  const bool is_onnx = ending == ".onnx";
  if (ending == ".pt")
    throw bad_input("{} is TorchScript already. Give the output the ending .hpp, .h or .onnx.",
                    stored_in(model).source);
  if (is_onnx && job.name_space != ExportJob().name_space)
    throw bad_input("`namespace` is for a header, and not for ONNX.");
  if (!job.size.empty() && !std::holds_alternative<ImagePrior>(model))
    throw bad_input("`size` is for an image prior, but {}.", what_it_is(model));

  const auto& stored = stored_in(model);
  const auto program =
      program_of(stored, is_onnx ? traced::Route::onnx : traced::Route::c, job.size);
  const auto& name_space = job.name_space;
  const auto language =
      ending == ".h" || ending == ".c" ? traced::Language::c : traced::Language::cpp;
  write_file(job.output,
             is_onnx ? onnx_file(stored, program) : header_of(program, name_space, language));
  warn(model, program, is_onnx ? "ONNX file" : "header", reporter);

  Outcome outcome{.text = "Wrote " + job.output.string(),
                  .json = {{"output", job.output.string()}}};
  for (const auto& [name, value] : program.sizes) outcome.json[name] = value;
  if (program.columns.empty()) {
    outcome.text +=
        fmt::format(", for images {} high and {} wide", outcome.json["height"].get<int>(),
                    outcome.json["width"].get<int>());
  } else {
    outcome.json["columns"] = program.columns;
  }
  if (!is_onnx) {
    outcome.text += ", in the namespace " + name_space;
    outcome.json["namespace"] = name_space;
  }
  outcome.text += "\n";
  return outcome;
}

}  // namespace ergon
