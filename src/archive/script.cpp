#include "archive/script.hpp"

#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <algorithm>
#include <cctype>
#include <sstream>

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

namespace {

constexpr const char* kMethods = R"(
def _rows(self, x: Tensor) -> Tensor:
    assert x.dim() == 2 and x.size(1) == len(self.columns), "x must be [N, {}], but it is {}".format(len(self.columns), x.size())
    assert x.is_floating_point(), "x must be float32 or float64"
    return x.to(self.m_held_out_energies.dtype)

def _energies(self, x: Tensor) -> Tensor:
    return torch.cat([self._energy(block) for block in self._rows(x).split(self.block)])

def energy(self, x: Tensor) -> Tensor:
    return self._energies(x).to(x.dtype)

def forward(self, x: Tensor) -> Tensor:
    return self.energy(x)

def log_prob(self, x: Tensor) -> Tensor:
    assert self.log_z_trusted, "this model's log Z cannot be trusted, so it has no log_prob. Use energy or p_value."
    return (-self._energies(x) - self.log_z).to(x.dtype)

def p_value(self, x: Tensor) -> Tensor:
    return self._p_value(self._energies(x)).to(x.dtype)

def anomaly(self, x: Tensor) -> Tensor:
    blocks = self._rows(x).split(self.block)
    return torch.cat([self._anomaly(block, self._energy(block)) for block in blocks]).to(x.dtype)
)";

}  // namespace

void define_methods(torch::jit::Module& module, const RowModel& model,
                    const std::string& own_methods, std::int64_t block) {
  trace_method(module, "_p_value", {at::zeros({3}, at::kDouble)},
               [&](const auto& in) { return share_as_high(model.held_out_energies, in[0]); });
  const auto tail = fit_tail(model.held_out_energies);
  module.register_buffer("energy_tail", tail);
  trace_method(
      module, "_anomaly",
      {at::zeros({3, std::ssize(model.columns)}, at::kDouble), at::zeros({3}, at::kDouble)},
      [&](const auto& in) {
        const auto& near = model.neighbours;
        return near ? near->anomaly(near->surprise(in[0]), surprises(tail, in[1]))
                    : surprises(tail, in[1]);
      });
  describe_columns(module, model);
  module.register_attribute("block", c10::IntType::get(), block);
  module.define(kMethods + own_methods);
}

void describe_columns(torch::jit::Module& module, const RowModel& model) {
  module.register_attribute("columns", c10::ListType::ofStrings(), model.columns);
  module.register_attribute("categories", c10::ListType::create(c10::ListType::ofStrings()),
                            model.levels);
  module.register_attribute("log_z", c10::FloatType::get(), model.summary.log_z.value);
  module.register_attribute("log_z_trusted", c10::BoolType::get(), model.summary.log_z.trusted);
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
