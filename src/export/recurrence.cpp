#include "export/recurrence.hpp"

#include "export/tracer.hpp"

namespace ergon::traced {
namespace {

double larger(double a, double b) { return a < b || std::isnan(b) ? b : a; }
double smaller(double a, double b) { return b < a || std::isnan(b) ? b : a; }

/// The places of a concatenation's values, from those of its parts.
Sizes joined(const Node& node, const std::vector<Sizes>& parts) {
  const auto lines = count_of({node.shape.begin(), node.shape.begin() + node.axis});
  Sizes places;
  for (std::int64_t line = 0; line < lines; ++line) {
    for (const auto& part : parts) {
      const auto length = std::ssize(part) / lines;
      std::copy_n(part.begin() + line * length, length, std::back_inserter(places));
    }
  }
  return places;
}

}  // namespace

Recurrence::Recurrence(const Step& step, std::int64_t state_size, std::int64_t input_size)
    : values_(state_size + input_size), state_size_(state_size) {
  Tracer tracer(Route::c);
  tracer.add(
      {.name = "step"},
      {{.role = Role::state, .name = "state", .example = at::zeros({1, state_size}, at::kDouble)},
       {.example = at::zeros({1, input_size}, at::kDouble)}},
      [&](const auto& in) { return step(in[0], in[1]); });
  const auto& graph = tracer.program.graph;
  const auto& method = tracer.program.methods[0];
  std::map<int, std::int64_t> firsts{{method.arguments[0].value.node, 0},
                                     {method.arguments[1].value.node, state_size}};
  const auto places_of = [&](const View& view) {
    auto places = view.places();
    for (const auto first = firsts.at(view.node); auto& place : places) place += first;
    return places;
  };
  for (auto blocks = graph.blocks({method.value}); const int id : blocks[Node::kOutsideLoops]) {
    const auto& node = graph[id];
    if (node.op == Op::input) continue;
    const auto first = values_.size();
    firsts[id] = std::ssize(values_);
    values_.insert(values_.end(), node.values.begin(), node.values.end());
    if (node.op == Op::constant) continue;
    values_.resize(first + node.count());
    Instruction instruction{
        .op = node.op, .result = first, .count = values_.size() - first, .operands = {}};
    std::ranges::transform(node.inputs, std::back_inserter(instruction.operands), places_of);
    if (node.op == Op::concat) {
      instruction.op = Op::copy;
      instruction.operands = {joined(node, instruction.operands)};
    }
    execute(instructions_.emplace_back(std::move(instruction)));
  }
  results_ = places_of(method.value);
}

void Recurrence::execute(const Instruction& instruction) {
  const auto& operands = instruction.operands;
  const auto count = instruction.count;
  double* const values = values_.data();
  double* const result = values + instruction.result;
  const auto on = [&](const auto& function, const auto&... places) {
    for (std::size_t i = 0; i < count; ++i)
      result[i] = static_cast<double>(function(values[places[i]]...));
  };
  const auto unary = [&](const auto& function) { on(function, operands[0]); };
  const auto binary = [&](const auto& function) { on(function, operands[0], operands[1]); };
  const auto reduce = [&](const auto& function, double start) {
    std::fill_n(result, count, start);
    for (std::size_t i = 0, length = operands[0].size() / count; i < count; ++i) {
      for (std::size_t k = 0; k < length; ++k)
        result[i] = function(result[i], values[operands[0][i * length + k]]);
    }
  };
  switch (instruction.op) {
      // clang-format off
    case Op::copy: unary(std::identity()); break;
    case Op::abs: unary([](double a) { return std::abs(a); }); break;
    case Op::floor: unary([](double a) { return std::floor(a); }); break;
    case Op::round: unary([](double a) { return std::nearbyint(a); }); break;
    case Op::sqrt: unary([](double a) { return std::sqrt(a); }); break;
    case Op::log: unary([](double a) { return std::log(a); }); break;
    case Op::add: binary(std::plus()); break;
    case Op::subtract: binary(std::minus()); break;
    case Op::multiply: binary(std::multiplies()); break;
    case Op::divide: binary(std::divides()); break;
    case Op::power: binary([](double a, double b) { return std::pow(a, b); }); break;
    case Op::fmod: binary([](double a, double b) { return std::fmod(a, b); }); break;
    case Op::maximum: binary([](double a, double b) { return larger(a, b); }); break;
    case Op::minimum: binary([](double a, double b) { return smaller(a, b); }); break;
    case Op::less: binary(std::less()); break;
    case Op::less_equal: binary(std::less_equal()); break;
    case Op::equal: binary(std::equal_to()); break;
    case Op::sum: reduce(std::plus(), 0); break;
    case Op::largest: reduce(larger, -HUGE_VAL); break;
      // clang-format on
    case Op::where:
      on([](double test, double a, double b) { return test != 0 ? a : b; }, operands[0],
         operands[1], operands[2]);
      break;
    case Op::gather:
      on([&](double index) { return values[operands[0].at(static_cast<std::size_t>(index))]; },
         operands[1]);
      break;
    default:
      throw Unsupported("an operator that no recurrence has");
  }
}

Tensor Recurrence::run(std::span<double> states, const Tensor& inputs,
                       std::span<const std::int64_t> lanes) {
  const auto given = inputs.contiguous();
  const auto input_size = static_cast<std::size_t>(given.size(1));
  auto outputs = at::empty(
      {given.size(0), std::ssize(results_) - static_cast<std::int64_t>(state_size_)}, at::kDouble);
  const auto value_at = [&](std::int64_t place) { return values_[place]; };
  const std::span results(results_);
  const auto all = values_of(given);
  auto output = values_of(outputs).begin();
  for (std::size_t row = 0; row < lanes.size(); ++row) {
    const auto state = states.subspan(lanes[row] * state_size_, state_size_);
    std::ranges::copy(all.subspan(row * input_size, input_size),
                      std::ranges::copy(state, values_.begin()).out);
    for (const auto& instruction : instructions_) execute(instruction);
    std::ranges::transform(results.first(state_size_), state.begin(), value_at);
    output = std::ranges::transform(results.subspan(state_size_), output, value_at).out;
  }
  return outputs;
}

}  // namespace ergon::traced
