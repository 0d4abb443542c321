#include "archive/exports.hpp"

#include "archive/row_model.hpp"
#include "ergon/export.hpp"
#include "export/c/header.hpp"

namespace ergon {

traced::Program program_of(const StoredModel& model, traced::Route route,
                           const traced::Sizes& image_size) {
  traced::Tracer tracer(route);
  tracer.image_size = image_size;
  try {
    model.trace(tracer);
  } catch (const traced::Unsupported& cause) {
    if (route == traced::Route::torchscript)
      throw run_failed("the model cannot be saved: it uses {}, which has no rule in src/export.",
                       cause.what());
    throw bad_input(
        "{} cannot be {}: it uses {}. The model file is TorchScript, which can do that: load it "
        "with torch::jit::load, or with the Ergon library.",
        model.source, route == traced::Route::c ? "a header" : "an ONNX file", cause.what());
  }
  return std::move(tracer.program);
}

std::string to_header(const Model& model, std::string_view name_space) {
  return header_of(program_of(model.stored(), traced::Route::c), name_space, traced::Language::cpp);
}

std::string to_c_header(const Model& model, std::string_view name_space) {
  return header_of(program_of(model.stored(), traced::Route::c), name_space, traced::Language::c);
}

}  // namespace ergon
