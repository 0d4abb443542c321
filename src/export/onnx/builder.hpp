#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <map>

#include "export/graph/view.hpp"

namespace ergon::traced {

/// Adds nodes to an ONNX graph, or to the body of a loop in it. A value is known by its name.
class OnnxBuilder {
 public:
  using Name = std::string;
  using Type = onnx::TensorProto::DataType;
  using Attributes = std::map<std::string, std::int64_t>;
  static constexpr Type kDouble = onnx::TensorProto::DOUBLE;
  static constexpr Type kLong = onnx::TensorProto::INT64;

  explicit OnnxBuilder(onnx::GraphProto& graph) : top_(&graph), graph_(&graph) {}

  /// Gives its first output.
  Name operator()(const std::string& type, const std::vector<Name>& inputs,
                  const Attributes& attributes = {});
  /// The node that was added last, and a new attribute of it.
  [[nodiscard]] onnx::NodeProto& last() const { return *graph_->mutable_node()->rbegin(); }
  onnx::AttributeProto& attribute(const std::string& name,
                                  onnx::AttributeProto::AttributeType type) const;
  Name transposed(const Name& value, const Sizes& axes);
  Name cast(const Name& value, Type type) { return (*this)("Cast", {value}, {{"to", type}}); }

  Name numbers(const std::vector<double>& values, const Sizes& shape, const Name& name = {});
  Name number(double value) { return numbers({value}, {}); }
  Name integers(const Sizes& values, const Sizes& shape);
  Name list(const Sizes& values) { return integers(values, {std::ssize(values)}); }

  /// `rows` names the first axis, if there is one that may have any size.
  void input(const Name& name, std::string_view rows, const Sizes& shape);
  void output(const Name& name, const Name& value, const std::vector<std::string>& shape,
              Type type = kDouble);

  /// `body(iteration, carried)` gives the next value to carry, and perhaps one to stack. The result
  /// has the last that was carried, and that stack.
  using Body = std::function<std::vector<Name>(const Name&, const Name&)>;
  std::vector<Name> loop(const Name& count, const Name& first, const Body& body);

  Name fresh() { return "v" + std::to_string(names_++); }

 private:
  template <class Value>
  Name constant(const std::vector<Value>& values, const Sizes& shape, Type type, Name name);

  onnx::GraphProto* top_;
  onnx::GraphProto* graph_;
  std::map<std::pair<Sizes, std::string>, Name> small_constants_;
  int names_ = 0;
};

}  // namespace ergon::traced
