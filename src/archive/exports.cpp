#include "archive/exports.hpp"

namespace ergon {

traced::Program program_of(const StoredModel& model, traced::Route route,
                           const traced::Sizes& image_size) {
  const AutogradScope normal_tensors;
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

}  // namespace ergon
