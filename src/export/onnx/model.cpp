// What an ONNX file has round its graph: the inputs, the outputs and the metadata.

#include "export/onnx/model.hpp"

#include <onnx/checker.h>

#include <climits>

#include "core/errors.hpp"
#include "export/onnx/nodes.hpp"

namespace ergon::traced {
namespace {

using Name = OnnxBuilder::Name;

// Those of ONNX 1.13, which is the first with all that is needed.
constexpr int kOperatorSet = 18;
constexpr int kFileVersion = 8;

std::vector<std::string> shape_of(const Method& method) {
  std::vector<std::string> shape{"N"};
  for (const auto size : method.value.sizes) shape.push_back(std::to_string(size));
  if (method.item() != nullptr) shape.emplace_back("Q");
  return shape;
}

/// The rows of `x` are one log, which goes on from `state`.
void add_log(OnnxBuilder& onnx, const Program& program, const Name& rows) {
  const auto& step = program.methods[0];
  const auto size = std::ssize(program.start);
  const auto readings = std::ssize(program.readings);
  onnx.input("state", "", {size});
  onnx.numbers(program.start, {size}, "state");
  const auto results = onnx.loop(
      onnx("Squeeze", {rows}), onnx("Reshape", {"state", onnx.list({1, size})}),
      [&](const Name& row, const Name& state) {
        const auto one = onnx.list({1});
        const auto x = onnx("Gather", {"x", onnx("Reshape", {row, one})});
        const auto next = OnnxNodes(onnx, program.graph, one, one,
                                    {{step.find(Role::row)->value.node, x},
                                     {step.find(Role::state)->value.node, state}},
                                    {step.value})
                              .for_each_row(step.value, /*has_items=*/false);
        return std::vector{next, onnx("Slice", {next, onnx.list({0}), onnx.list({readings}), one})};
      });
  const auto table = onnx("Reshape", {results[1], onnx.list({-1, readings})});
  for (std::int64_t i = 0; i < readings; ++i) {
    if (const auto& name = program.readings[i].method; !name.empty())
      onnx.output(name, onnx("Gather", {table, onnx.integers({i}, {})}, {{"axis", 1}}), {"N"});
  }
  onnx.output("next_state", onnx("Reshape", {results[0], onnx.list({size})}),
              {std::to_string(size)});
}

void add_methods(OnnxBuilder& onnx, const Program& program, const Name& given) {
  // Runtimes differ on empty tensors. So no rows are taken as one, whose results are then cut off.
  const auto rows = onnx("Max", {given, onnx.list({1})});
  const auto margins = onnx("Concat", {onnx.list({0}), onnx("Sub", {rows, given})}, {{"axis", 0}});
  const auto x = onnx("Pad", {"x", margins, "", onnx.list({0})});
  std::vector<const Method*> methods;
  std::vector<View> results;
  std::map<int, Name> inputs;
  auto items = onnx.list({1});
  for (const auto& method : program.methods) {
    if (!method.refusal.empty() || method.value.count() == 0 ||
        method.find(Role::uniforms) != nullptr || method.find(Role::item) != nullptr)
      continue;
    methods.push_back(&method);
    results.push_back(method.value);
    inputs[method.find(Role::row)->value.node] = x;
    if (const auto* const shares = method.find(Role::share)) {
      onnx.input(shares->name, "Q", {});
      onnx.numbers({0.05, 0.5, 0.95}, {3}, shares->name);
      items = onnx("Shape", {shares->name});
      inputs[shares->value.node] =
          onnx("Reshape", {onnx("Tile", {shares->name, rows}), onnx.list({-1, 1})});
    }
  }
  OnnxNodes nodes(onnx, program.graph, rows, items, inputs, results);
  for (const auto* const method : methods) {
    auto value = nodes.for_each_row(method->value, method->item() != nullptr);
    if (method->item() != nullptr) {
      const auto shape =
          onnx("Concat", {rows, items, onnx.list({method->value.count()})}, {{"axis", 0}});
      value = onnx.transposed(onnx("Reshape", {value, shape}), {0, 2, 1});
    }
    onnx.output(method->name, onnx("Slice", {value, onnx.list({0}), given}), shape_of(*method),
                method->is_truth ? onnx::TensorProto::BOOL : OnnxBuilder::kDouble);
  }
}

}  // namespace

std::string onnx_of(const Program& program, const std::map<std::string, std::string>& metadata) {
  onnx::ModelProto model;
  model.set_ir_version(kFileVersion);
  model.set_producer_name("ergon");
  model.add_opset_import()->set_version(kOperatorSet);
  model.mutable_graph()->set_name("model");
  for (const auto& [key, value] : metadata) {
    auto& entry = *model.add_metadata_props();
    entry.set_key(key);
    entry.set_value(value);
  }
  OnnxBuilder onnx(*model.mutable_graph());
  onnx.input("x", "N", program.methods[0].find(Role::row)->value.sizes);
  const auto rows = onnx("Shape", {"x"}, {{"end", 1}});
  program.start.empty() ? add_methods(onnx, program, rows) : add_log(onnx, program, rows);
  if (model.ByteSizeLong() > INT_MAX)
    throw bad_input("the ONNX file would pass that format's limit of 2 GB. Fit a smaller model.");
  onnx::checker::check_model(model);
  return model.SerializeAsString();
}

}  // namespace ergon::traced
