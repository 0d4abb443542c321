#include "archive/script.hpp"

#include <sstream>

#include "archive/tracing.hpp"
#include "inference/calibrations.hpp"

namespace ergon {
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
)";

}  // namespace

void define_methods(torch::jit::Module& module, const RowModel& model,
                    const std::string& own_methods, std::int64_t block) {
  trace_method(module, "_p_value", {at::zeros({3}, at::kDouble)},
               [&](const auto& in) { return share_as_high(model.held_out_energies, in[0]); });
  module.register_attribute("columns", c10::ListType::ofStrings(), model.columns);
  module.register_attribute("categories", c10::ListType::create(c10::ListType::ofStrings()),
                            model.levels);
  module.register_attribute("log_z", c10::FloatType::get(), model.summary.log_z.value);
  module.register_attribute("log_z_trusted", c10::BoolType::get(), model.summary.log_z.trusted);
  module.register_attribute("block", c10::IntType::get(), block);
  module.define(kMethods + own_methods);
}

std::string save_script(const torch::jit::Module& module) {
  // A write error inside `save` aborts the process, so it writes to memory.
  std::ostringstream bytes;
  module.save(bytes);
  return std::move(bytes).str();
}

}  // namespace ergon
