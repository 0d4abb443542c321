#include "archive/script.hpp"

#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <algorithm>
#include <cctype>
#include <sstream>

#include "core/errors.hpp"

namespace ergon {
namespace {

namespace jit = torch::jit;

/// A child called "0", or by a Python keyword, would save and then fail to load.
std::string attribute_name(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return "m_" + name;
}

jit::Module mirror(const torch::nn::Module& module, const std::string& class_name,
                   const std::shared_ptr<jit::CompilationUnit>& unit) {
  jit::Module copy(c10::QualifiedName("__torch__.ergon." + class_name), unit,
                   /*shouldMangle=*/true);
  copy.register_attribute("training", c10::BoolType::get(), false);
  for (const auto& item : module.named_parameters(/*recurse=*/false)) {
    copy.register_parameter(attribute_name(item.key()), item.value(), /*is_buffer=*/false);
  }
  for (const auto& item : module.named_buffers(/*recurse=*/false)) {
    copy.register_buffer(attribute_name(item.key()), item.value());
  }
  for (const auto& child : module.named_children()) {
    copy.register_module(attribute_name(child.key()), mirror(*child.value(), "Part", unit));
  }
  return copy;
}

}  // namespace

jit::Module mirror_module(const torch::nn::Module& module, const std::string& class_name) {
  return mirror(module, class_name, std::make_shared<jit::CompilationUnit>());
}

void trace_method(jit::Module& module, const std::string& name, const std::vector<Tensor>& examples,
                  const std::function<Tensor(const std::vector<Tensor>&)>& function) {
  // Whatever it prepares at its first call must not be in the trace.
  std::ignore = function(examples);
  const auto run = [&](const jit::Stack& stack) {
    std::vector<Tensor> inputs;
    for (const auto& value : stack) inputs.push_back(value.toTensor());
    return jit::Stack{function(inputs)};
  };
  const auto traced = jit::tracer::trace(
      {examples.begin(), examples.end()}, run, [](const Tensor&) { return std::string(); },
      /*strict=*/true, /*force_outplace=*/false, &module);
  const c10::QualifiedName method(module.type()->name().value_or(c10::QualifiedName()), name);
  module.type()->addMethod(
      module._ivalue()->compilation_unit()->create_function(method, traced.first->graph));
}

void check_trace(torch::jit::Module& module, const Tensor& x, const Tensor& expected,
                 double tolerance) {
  const torch::jit::GraphOptimizerEnabledGuard as_traced(false);
  std::string fault = "gives other energies";
  try {
    const auto traced = module.run_method("energy", x).toTensor();
    if (traced.sizes() == expected.sizes() && traced.allclose(expected, tolerance, tolerance))
      return;
  } catch (const std::exception&) {
    fault = "fails";
  }
  throw bad_input(
      "the potential cannot be exported: its trace {} at another size. Its forward must not use "
      "sizes or values as plain numbers.",
      fault);
}

std::string save_script(const torch::jit::Module& module) {
  // A write error inside `save` aborts the process, so it writes to memory.
  std::ostringstream bytes;
  module.save(bytes);
  return std::move(bytes).str();
}

}  // namespace ergon
