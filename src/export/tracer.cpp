#include "export/tracer.hpp"

#include <torch/csrc/autograd/autograd.h>

#include <numbers>

#include "export/recorder.hpp"

namespace ergon::traced {
namespace {

constexpr std::int64_t kMostParts = 16;

/// Of the method that this thread traces.
thread_local struct {
  Route route = Route::torchscript;
  std::string method;
  int loops = 0;
} trace;

bool is_for(Route route) { return is_tracing() && trace.route == route; }

View without_rows(Graph& graph, const View& view) {
  TORCH_CHECK(!view.sizes.empty() && view.sizes[0] == 1, "a traced method must give one row");
  const Sizes sizes(view.sizes.begin() + 1, view.sizes.end());
  return view.count() == 0 ? graph.constant({}, sizes) : graph.reshaped(view, sizes);
}

/// Stands for what a method of the TorchScript module gives at `z`.
Tensor called(const std::string& method, const Tensor& z, const Tensor& example) {
  auto& recorder = *Recorder::current();
  return recorder.stand_in(recorder.graph().add({.op = Op::call,
                                                 .inputs = {recorder.view_of(z)},
                                                 .shape = example.sizes().vec(),
                                                 .name = method}),
                           at::zeros_like(example));
}

}  // namespace

void Tracer::add(const Signature& signature, const std::vector<Input>& inputs,
                 const std::function<Tensor(const std::vector<Tensor>&)>& function) {
  auto& graph = program.graph;
  Method method{signature};
  for (const auto& [role, name, example] : inputs) {
    Argument argument{.role = role, .name = name, .value = {}};
    argument.value = graph.add({.op = Op::input,
                                .shape = example.sizes().slice(1).vec(),
                                .name = name,
                                .has_items = argument.is_item()});
    method.arguments.push_back(argument);
  }
  const AutogradScope normal_tensors;
  const at::NoGradGuard no_grad;
  for (std::int64_t row = 0; method.refusal.empty() && row < inputs[0].example.size(0); ++row) {
    trace = {.route = route_, .method = signature.name};
    Recorder recorder(graph);
    std::vector<Tensor> values;
    values.reserve(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      values.push_back(
          recorder.stand_in(method.arguments[i].value, inputs[i].example.narrow(0, row, 1)));
    const auto value = without_rows(graph, recorder.view_of(function(values)));
    recorder.require_pure();
    if (row > 0 && value != method.value)
      throw Unsupported("a tensor's value as a plain number, or random numbers");
    std::ignore = graph.blocks({value});
    method.value = value;
  }
  program.methods.push_back(method);
}

bool is_tracing() { return Recorder::current() != nullptr; }

Tensor repeat(std::int64_t most, Tensor state,
              const std::function<Tensor(const Tensor&, const Tensor&)>& step,
              const Tensor& count) {
  const auto limit = at::scalar_tensor(most, at::kDouble);
  const auto own =
      count.defined() ? at::where(count > 0, count.minimum(limit), 0.0).reshape({}) : limit;
  if (!is_tracing() || most == 0) {
    for (std::int64_t i = 0; i < own.item<std::int64_t>(); ++i)
      state = step(state, at::scalar_tensor(i, at::kLong));
    return state;
  }
  auto& recorder = *Recorder::current();
  auto& graph = recorder.graph();
  const auto first = graph.flat(recorder.view_of(state));
  const auto [iteration, carried] =
      graph.begin_loop(fmt::format("{} {}", trace.method, trace.loops++), first);
  const auto i = recorder.stand_in(iteration, at::zeros({}, at::kLong));
  const auto before = recorder.stand_in(carried, state);
  // Rows that go through the loop together may differ in their counts.
  const auto after = count.defined() && !is_for(Route::c)
                         ? at::where(i < own, step(before, i), before)
                         : step(before, i);
  auto next = graph.flat(recorder.view_of(after));
  if (next.node == carried.node)
    next = graph.add({.op = Op::copy, .inputs = {next}, .shape = next.sizes});
  return recorder.stand_in(
      graph.add({.op = Op::loop,
                 .inputs = {first, recorder.view_of(own), next, carried, iteration},
                 .shape = first.sizes}),
      state);
}

Tensor in_parts(const Tensor& rows, const Function& function) {
  const auto count = std::gcd(rows.size(0), kMostParts);
  if (!is_for(Route::c) || count == 1) return function(rows);
  const auto parts = rows.unflatten(0, {count, -1});
  auto sizes = function(parts[0]).sizes().vec();
  sizes[0] = rows.size(0);
  // What is carried must have items if the rows do.
  const auto start = rows.flatten()[0].expand(sizes).reshape({count, -1});
  return repeat(count, start,
                [&](const Tensor& done, const Tensor& i) {
                  const auto part = function(parts.index_select(0, i.view({1}))[0]);
                  return at::where((at::arange(count) == i).unsqueeze(1), part.flatten(), done);
                })
      .view(sizes);
}

std::pair<Tensor, Tensor> with_gradient(const Function& energy, const Tensor& x) {
  const c10::AutoGradMode gradients(true);
  const auto point = x.detach().requires_grad_();
  const auto energies = energy(point);
  // A model of levels alone does not depend on its row smoothly.
  const auto gradient =
      energies.requires_grad()
          ? torch::autograd::grad({energies.sum()}, {point}, {}, {},
                                  /*create_graph=*/false, /*allow_unused=*/true)[0]
          : Tensor();
  return {energies.detach(), gradient.defined() ? gradient : at::zeros_like(x)};
}

Tensor potential_energy(const Function& potential, const Tensor& z, bool is_users) {
  const bool is_whole = is_users && is_for(Route::torchscript);
  if (is_users && !is_whole && !z.requires_grad()) {
    // Without gradients, PyTorch's attention layers would each be one fused operator.
    const c10::AutoGradMode gradients(true);
    return in_parts(z.detach().requires_grad_(), potential).detach();
  }
  if (!is_whole && (!is_for(Route::c) || z.size(0) == 1)) return potential(z);
  const auto point = z.detach();
  const auto flat = point.flatten(1);
  if (!z.requires_grad())
    return is_whole ? called("_latent_energy", point, flat.select(1, 0))
                    : in_parts(point, potential);
  const auto both = is_whole
                        ? called("_latent_evaluation", point, at::constant_pad_nd(flat, {1, 0}))
                        : in_parts(point, [&](const Tensor& part) {
                            const auto [energy, gradient] = with_gradient(potential, part);
                            return at::cat({energy.unsqueeze(1), gradient.flatten(1)}, 1);
                          });
  // Its tangent plane carries the gradient back.
  return both.select(1, 0) + ((z.flatten(1) - flat) * both.slice(1, 1)).sum(1);
}

/// By Box and Muller's method.
Tensor normals_from(const Tensor& uniforms, std::int64_t count) {
  const auto half = uniforms.size(1) / 2;
  const auto radii = (-2 * (1 - uniforms.slice(1, 0, half)).clamp_min(1e-17).log()).sqrt();
  const auto angles = 2 * std::numbers::pi * uniforms.slice(1, half);
  return at::cat({radii * angles.sin(), radii * angles.cos()}, 1).slice(1, 0, count);
}

}  // namespace ergon::traced
