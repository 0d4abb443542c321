#include "archive/script.hpp"
#include "archive/source_text.hpp"
#include "table/context_file.hpp"
#include "table/predictor.hpp"
#include "table/schema_code.hpp"

namespace ergon {
namespace {

constexpr std::string_view kCode =
#include "predictor.txt.inc"
    ;

constexpr std::string_view kForecastCode =
#include "forecast.txt.inc"
    ;

constexpr const char* kMethods = R"(
def _blocks(self, x: Tensor, needs_targets: bool) -> List[Tensor]:
    assert x.dim() == 2 and x.is_floating_point(), "x must be [N, {}] floats".format(len(self.columns))
    rows = x.to(self.m_misfit_tail.dtype)
    if not needs_targets and x.size(1) == self.inputs.size(0):
        rows = rows.new_zeros([x.size(0), len(self.columns)]).index_copy(1, self.inputs, rows)
    assert rows.size(1) == len(self.columns), "x must be [N, {}], but it is {}".format(len(self.columns), x.size())
    if x.size(0) == 0:
        rows = rows.new_zeros([1, len(self.columns)])
    return rows.split(self.block)

def _results(self, x: Tensor, place: int) -> Tensor:
    return torch.cat([self._scores(block)[:, place] for block in self._blocks(x, True)])[:x.size(0)].to(x.dtype)

def energy(self, x: Tensor) -> Tensor:
    return self._results(x, 0)

def forward(self, x: Tensor) -> Tensor:
    return self.energy(x)

def log_prob(self, x: Tensor) -> Tensor:
    return -self.energy(x)

def p_value(self, x: Tensor) -> Tensor:
    return self._results(x, 1)

def anomaly(self, x: Tensor) -> Tensor:
    return self._results(x, 2)

def _expected(self, x: Tensor) -> Tensor:
    return torch.cat([self._estimates(block) for block in self._blocks(x, False)])[:x.size(0)].to(x.dtype)

def predict(self, x: Tensor) -> Tensor:
    return self._expected(x)[:, :len(self.targets)]

def probabilities(self, x: Tensor) -> Tensor:
    return self._expected(x)[:, len(self.targets):]

def quantiles(self, x: Tensor, shares: Tensor) -> Tensor:
    assert shares.dim() == 1 and bool(((shares > 0) & (shares < 1)).all()), "shares must be [Q], and between 0 and 1"
    wanted = shares.to(self.m_misfit_tail)
    return torch.cat([self._quantiles(block, wanted) for block in self._blocks(x, False)])[:x.size(0)].to(x.dtype)

def outside(self, x: Tensor) -> Tensor:
    return torch.cat([self._outside(block) for block in self._blocks(x, False)])[:x.size(0)]
)";

}  // namespace

std::string Predictor::script() const {
  const AutogradScope normal_tensors;
  auto module = mirror_module(*this, "Model");
  const auto x = references.slice(0, 0, 3).clone();
  trace_method(module, "_scores", {x}, [&](const auto& in) {
    const auto [energy, p_value, anomaly] = scores(in[0], block_energies(in[0]));
    return at::stack({energy, p_value, anomaly}, 1);
  });
  trace_method(module, "_estimates", {x}, [&](const auto& in) {
    const auto expected = block_forecast(in[0], {});
    return at::cat({expected.estimates, expected.probabilities}, 1);
  });
  trace_method(module, "_quantiles", {x, interval_shares(0.5)},
               [&](const auto& in) { return block_forecast(in[0], in[1]).quantiles; });
  trace_method(module, "_outside", {x},
               [&](const auto& in) { return input_map.is_outside(in[0]); });
  describe_columns(module, *this);
  module.register_buffer("inputs", inputs());
  module.register_attribute("targets", c10::ListType::ofStrings(), names_at(targets));
  module.register_attribute("dates", c10::ListType::ofStrings(), dates);
  module.register_attribute("block", c10::IntType::get(), block_rows());
  module.define(kMethods);
  const auto others = references.slice(0, 3, 8);
  check_trace(module, others, assess(others).energy, 1e-6);
  return save_script(module);
}

std::string Predictor::header_code() const {
  std::string text;
  InputMap::each_tensor(input_map, [&](const std::string& name, const Tensor& tensor) {
    text += source::array(name, tensor);
  });
  for (const auto& item : target_map->named_buffers(/*recurse=*/false))
    text += source::array(item.key(), item.value());
  std::vector<std::int64_t> places;
  for (const auto& own : target_map->places())
    places.insert(places.end(), {own.coordinate, own.first_slot, own.first_atom, own.atoms});
  const auto& tables = target_map->schema().tables();
  for (const auto* name : {"grids", "origins", "scales"})
    text += source::array(name, tables.at(name));
  return text + source::array("target_columns", targets) +
         source::array("target_places", at::tensor(places)) +
         source::array("misfit_tail", misfit_tail) +
         source::array("lenient_costs", target_map->named_buffers()["lenient.level_costs"]) +
         source::count("halvings", RowMarginals::kHalvings) +
         source::constant("reach", RowMarginals::kReach) + schema_code(target_map->schema()) +
         network_code(*network) + std::string(kCode) + "\n" + std::string(kForecastCode);
}

}  // namespace ergon
