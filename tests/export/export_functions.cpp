// Usage: export_functions COLUMNS FUNCTION.pt...
// Exports each TorchScript function of a row, and the gradient of a sum of its results, by every
// route: as the methods f0, g0, f1 and so on of all.pt, all.onnx and all.h.

#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "core/files.hpp"
#include "export/c/header.hpp"
#include "export/onnx/model.hpp"
#include "export/torchscript.hpp"
#include "export/tracer.hpp"

int main(int count, char** words) try {
  using namespace ergon;
  const auto columns = std::stol(words[1]);
  auto generator = seeded_generator(0);
  const traced::Input row{.example = at::randn({2, columns}, generator, at::kDouble)};
  traced::Tracer tracer(traced::Route::c);
  tracer.program.columns.resize(columns);
  tracer.program.levels.resize(columns);
  tracer.add({.name = "energy"}, row, [](const Tensor& x) { return x.sum(1); });
  int failures = 0;
  for (int i = 0; i + 2 < count; ++i) {
    const auto module = torch::jit::load(words[i + 2]);
    const auto function = [&](const Tensor& x) { return call_module(module, x, words[i + 2]); };
    const auto total = [&](const Tensor& x) { return function(x).sin().sum(1); };
    try {
      tracer.add({.name = fmt::format("f{}", i)}, row, function);
      tracer.add({.name = fmt::format("g{}", i)}, row,
                 [&](const Tensor& x) { return traced::with_gradient(total, x).second; });
    } catch (const traced::Unsupported& cause) {
      std::cerr << words[i + 2] << " uses " << cause.what() << '\n';
      ++failures;
    }
  }
  auto module = mirror_module(torch::nn::Module(), "Functions");
  traced::define_methods(module, tracer.program);
  write_file("all.pt", save_script(module));
  write_file("all.onnx", onnx_of(tracer.program, {}));
  write_file("all.h", header_of(tracer.program, "ergon_model", traced::Language::c));
  return failures > 0 ? 2 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
