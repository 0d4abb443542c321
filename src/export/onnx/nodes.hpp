#pragma once

#include "export/graph/graph.hpp"
#include "export/onnx/builder.hpp"

namespace ergon::traced {

/// The graph's operators in ONNX. A node's tensor has a first axis of the rows, or of the rows
/// times the items.
class OnnxNodes {
 public:
  using Name = OnnxBuilder::Name;

  /// `rows` and `items` are `[1]` counts. Each input that the `results` need must be in `inputs`.
  OnnxNodes(OnnxBuilder& onnx, const Graph& graph, Name rows, Name items,
            std::map<int, Name> inputs, const std::vector<View>& results);

  /// With the whole of its first axis, and of each that repeats.
  Name for_each_row(const View& view, bool has_items);

 private:
  Name shape(bool has_items, const Sizes& sizes);
  Name picked(const View& view);
  Name operand(const View& view, bool has_items);
  Name gathered(const Node& node);
  Name result_of(const Node& node);
  Name looped(const Node& node);
  void write(int scope);

  OnnxBuilder* onnx_;
  const Graph* graph_;
  Name rows_;
  Name items_;
  std::map<int, Name> names_;
  std::map<View, Name> constants_;
  Graph::Blocks blocks_;
};

}  // namespace ergon::traced
