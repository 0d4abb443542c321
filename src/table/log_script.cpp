#include "archive/script.hpp"
#include "archive/source_text.hpp"
#include "table/context_file.hpp"
#include "table/log_model.hpp"

namespace ergon {
namespace {

constexpr std::string_view kCode =
#include "log.txt.inc"
    ;

// A state has the last row's energy, p-value, anomaly and time, and then what the model remembers.
constexpr const char* kMethods = R"(
def start(self) -> Tensor:
    return self.first_state.clone()

def step(self, state: Tensor, row: Tensor) -> Tuple[Tensor, Tensor]:
    assert row.dim() == 1 and row.size(0) == len(self.columns), "row must be [{}], but it is {}".format(len(self.columns), row.size())
    assert state.size() == self.first_state.size(), "state must come from start or step"
    x = row.to(state.dtype)
    gap = float(x[0] - state[3])
    known = state[4:]
    if gap < 0 or gap > self.longest_step:
        known = self.first_state[4:]
    elif gap > self.late_step:
        for _ in range(int(min(gap / self.usual_step - 0.5, self.most_skipped))):
            known = self._step(known.unsqueeze(0), float("nan") * x.unsqueeze(0))[3:]
    after = self._step(known.unsqueeze(0), x.unsqueeze(0))
    time = torch.where(x[:1].isnan(), state[3:4], x[:1])
    return torch.cat([after[:3], time, after[3:]]), after[2].to(row.dtype)

def _results(self, x: Tensor, place: int) -> Tensor:
    assert x.dim() == 2 and x.is_floating_point(), "x must be [N, {}] floats".format(len(self.columns))
    state = self.start()
    results = x.new_empty([x.size(0)])
    for i in range(x.size(0)):
        state = self.step(state, x[i])[0]
        results[i] = state[place]
    return results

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
)";

std::map<std::string, double> named_steps(const Pace& pace) {
  return {{"usual_step", pace.usual_step},
          {"late_step", pace.late_step},
          {"longest_step", pace.longest_step},
          {"most_skipped", Pace::kMostSkipped}};
}

}  // namespace

std::string LogModel::script() const {
  const AutogradScope normal_tensors;
  auto module = mirror_module(*this, "Model");
  const auto width = past.start().size(1);
  const auto rows =
      at::zeros({4, std::ssize(columns)}, at::kDouble)
          .index_copy_(1, past.columns.numbers,
                       past.columns.decode(at::linspace(-1, 1, 4, at::kDouble).unsqueeze(1)));
  trace_method(module, "_step", {start(), rows.slice(0, 0, 1)}, [&](const auto& in) {
    const auto memory = in[0].slice(1, 0, width);
    const auto seen = views(past.innovations(memory, in[1]));
    const auto averages = averaged(in[0].slice(1, width), seen.evidence());
    const auto [energy, p_value, anomaly] = scores(seen, averages);
    return at::cat({energy, p_value, anomaly,
                    past.tracker.recurrence()(memory, past.columns.encode(in[1]))[0], averages[0]});
  });
  describe_columns(module, *this);
  module.register_buffer("first_state", at::cat({at::full({4}, NAN, at::kDouble), start()[0]}));
  for (const auto& [name, value] : named_steps(pace))
    module.register_attribute(name, c10::FloatType::get(), value);
  module.register_attribute("dates", c10::ListType::ofStrings(), dates);
  module.define(kMethods);
  check_trace(module, rows, marginal_energy(rows), 1e-6);
  return save_script(module);
}

std::string LogModel::header_code() const {
  std::string text;
  LogContext::each_tensor(
      past, [&](const char* name, const Tensor& tensor) { text += source::array(name, tensor); });
  for (const auto& [name, value] : std::initializer_list<std::pair<const char*, double>>{

           {"furthest", LogColumns::kFurthest},
           {"never_seen", Memory::kNeverSeen},
           {"average_rate", Tracker::kAverageRate},
           {"anchored_rate", Tracker::kRates.front()},
           {"wandering_rate", Tracker::kRates.back()},
           {"growth", Envelope::kGrowth},
           {"widest_margin", Envelope::kWidest},
           {"settling", Tracker::kSettling},

           {"wild", Tracker::kWild},
           {"largest_context", Regression::kLargestContext},
           {"anchored_start", LogContext::kAnchoredStart},
           {"drifting_start", LogContext::kDriftingStart},
           {"cap", Views::cap(past.numbers())}})
    text += source::constant(name, value);
  for (const auto& [name, value] : named_steps(pace)) text += source::constant(name, value);
  return text + source::array("carries", past.regression.carries()) +
         source::array("shift_scales", shift_scales) + source::array("tails", tails) +
         source::count("slots", past.regression.switch_costs.size(1)) +
         source::count("views", shift_scales.size(0)) + (network ? network_code(*network) : "") +
         "\n" + std::string(kCode);
}

}  // namespace ergon
