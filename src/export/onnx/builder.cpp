#include "export/onnx/builder.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

namespace ergon::traced {
namespace {

constexpr std::size_t kSmallConstant = 8;

onnx::TypeProto::Tensor& describe(onnx::ValueInfoProto& value, const std::string& name, int type) {
  value.set_name(name);
  auto& tensor = *value.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  return tensor;
}

}  // namespace

OnnxBuilder::Name OnnxBuilder::operator()(const std::string& type, const std::vector<Name>& inputs,
                                          const Attributes& attributes) {
  auto& node = *graph_->add_node();
  node.set_op_type(type);
  for (const auto& input : inputs) node.add_input(input);
  for (const auto& [name, value] : attributes)
    attribute(name, onnx::AttributeProto::INT).set_i(value);
  node.add_output(fresh());
  return node.output(0);
}

onnx::AttributeProto& OnnxBuilder::attribute(const std::string& name,
                                             onnx::AttributeProto::AttributeType type) const {
  auto& added = *last().add_attribute();
  added.set_name(name);
  added.set_type(type);
  return added;
}

OnnxBuilder::Name OnnxBuilder::transposed(const Name& value, const Sizes& axes) {
  auto result = (*this)("Transpose", {value});
  attribute("perm", onnx::AttributeProto::INTS).mutable_ints()->Add(axes.begin(), axes.end());
  return result;
}

template <class Value>
OnnxBuilder::Name OnnxBuilder::constant(const std::vector<Value>& values, const Sizes& shape,
                                        Type type, Name name) {
  const std::string bytes(reinterpret_cast<const char*>(values.data()),
                          values.size() * sizeof(Value));
  if (name.empty()) {
    name = fresh();
    if (values.size() <= kSmallConstant) {
      const auto [known, is_new] =
          small_constants_.emplace(std::pair(shape, std::to_string(type) + bytes), name);
      if (!is_new) return known->second;
    }
  }
  auto& tensor = *top_->add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(type);
  for (const auto size : shape) tensor.add_dims(size);
  tensor.set_raw_data(bytes);
  return name;
}

OnnxBuilder::Name OnnxBuilder::numbers(const std::vector<double>& values, const Sizes& shape,
                                       const Name& name) {
  return constant(values, shape, kDouble, name);
}

OnnxBuilder::Name OnnxBuilder::integers(const Sizes& values, const Sizes& shape) {
  return constant(values, shape, kLong, {});
}

void OnnxBuilder::input(const Name& name, std::string_view rows, const Sizes& shape) {
  auto& axes = *describe(*top_->add_input(), name, kDouble).mutable_shape();
  if (!rows.empty()) axes.add_dim()->set_dim_param(std::string(rows));
  for (const auto size : shape) axes.add_dim()->set_dim_value(size);
}

void OnnxBuilder::output(const Name& name, const Name& value, const std::vector<std::string>& shape,
                         Type type) {
  cast(value, type);
  last().set_output(0, name);
  auto& axes = *describe(*top_->add_output(), name, type).mutable_shape();
  for (const auto& size : shape) {
    std::isdigit(size[0]) != 0 ? axes.add_dim()->set_dim_value(std::stoll(size))
                               : axes.add_dim()->set_dim_param(size);
  }
}

std::vector<OnnxBuilder::Name> OnnxBuilder::loop(const Name& count, const Name& first,
                                                 const Body& body) {
  onnx::GraphProto inner;
  inner.set_name(fresh());
  const std::vector names{fresh(), fresh(), fresh()};
  describe(*inner.add_input(), names[0], kLong).mutable_shape();
  describe(*inner.add_input(), names[1], onnx::TensorProto::BOOL).mutable_shape();
  describe(*inner.add_input(), names[2], kDouble);
  auto* const outer = std::exchange(graph_, &inner);
  describe(*inner.add_output(), (*this)("Identity", {names[1]}), onnx::TensorProto::BOOL);
  auto results = body(names[0], names[2]);
  for (const auto& result : results)
    describe(*inner.add_output(), (*this)("Identity", {result}), kDouble);
  graph_ = outer;

  results[0] = (*this)("Loop", {count, "", first});
  if (results.size() > 1) last().add_output(results[1] = fresh());
  *attribute("body", onnx::AttributeProto::GRAPH).mutable_g() = std::move(inner);
  return results;
}

}  // namespace ergon::traced
