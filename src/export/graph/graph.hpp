#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <unordered_map>

#include "export/graph/view.hpp"

namespace ergon::traced {

/// Every value is a double. A truth is 0 or 1, and an index is whole.
enum class Op : std::uint8_t {
  input,
  constant,
  unsupported,  ///< What an operator called `name` gave. A method that needs it cannot be emitted.

  // On each value of inputs that have the node's shape. The larger of NaN and anything is NaN.
  copy,
  abs,
  floor,
  round,
  sqrt,
  exp,
  log,
  sin,
  tanh,
  atan,
  erf,
  sigmoid,
  add,
  subtract,
  multiply,
  divide,
  power,
  fmod,
  maximum,
  minimum,
  less,
  less_equal,
  equal,
  where,

  // Along the last axis.
  sum,
  largest,
  running_sum,
  smallest,  ///< As many as the shape has, in rising order.

  /// For each line of values, how many of a line of rising knots are below each, or with an `axis`
  /// of 1 at most equal. NaN is above them all.
  search,
  product,  ///< Of a matrix and a constant one.
  concat,   ///< Along `axis`.
  gather,   ///< From a list of values, at a list of valid indices.
  scatter,  ///< Adds a list of values to zeros, at such indices.

  iteration,  ///< A loop's, from 0.
  carried,    ///< What that starts from.
  loop,       ///< Its inputs are those of `LoopInput`.

  call,  ///< Of a user's own TorchScript, by the method `name`.
};

inline bool is_elementwise(Op op) { return op >= Op::copy && op <= Op::where; }

enum LoopInput : std::uint8_t { kFirst, kCount, kNext, kCarried, kIteration };

/// One operator's result for one row. An emitter adds the axis of the rows.
struct Node {
  static constexpr int kOutsideLoops = -1;

  Op op = Op::input;
  std::vector<View> inputs = {};
  Sizes shape = {};
  std::int64_t axis = 0;
  std::string name = {};
  std::vector<double> values = {};  ///< A constant's.

  /// Whether it differs among a row's items, such as candidates. The rest is worked out once.
  bool has_items = false;
  /// The iteration of each loop that it depends on, from the outermost.
  std::vector<int> loops = {};

  [[nodiscard]] int scope() const { return loops.empty() ? kOutsideLoops : loops.back(); }
  [[nodiscard]] std::int64_t count() const { return count_of(shape); }
};

/// For a method that needs what no emitter has. It says what that is.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Nodes, each after its inputs. Equal ones are kept once.
class Graph {
 public:
  [[nodiscard]] const Node& operator[](int node) const { return nodes_[node]; }
  [[nodiscard]] bool is_constant(const View& view) const {
    return nodes_[view.node].op == Op::constant;
  }
  /// Of a constant, in row-major order.
  [[nodiscard]] std::vector<double> values_of(const View& view) const;
  /// A constant's one value, if it has no other.
  [[nodiscard]] std::optional<double> number_in(const View& view) const;

  /// Whether its inputs may keep a size of 1 where they repeat, and still give it its whole shape.
  [[nodiscard]] bool broadcasts(const Node& node) const;

  /// Whether an input is a table that all rows use as it is.
  [[nodiscard]] bool is_shared(const Node& node, std::size_t input) const {
    return (node.op == Op::product || node.op == Op::search) && input == 1 &&
           is_constant(node.inputs[1]);
  }

  View add(Node node);
  View constant(std::vector<double> values, const Sizes& sizes);
  /// The inputs have equal sizes.
  View elementwise(Op op, std::vector<View> inputs);
  /// What `layout` picks from a dense copy of `whole`.
  View part(const View& whole, const View& layout);
  View reshaped(const View& view, const Sizes& sizes) { return part(view, View::dense(0, sizes)); }
  View flat(const View& view) { return reshaped(view, {view.count()}); }

  /// A loop's iteration and what it carries, for its body to use. Each loop has its own `name`.
  std::pair<View, View> begin_loop(const std::string& name, const View& first);

  /// The nodes that some results need, in order, for each scope. What a loop's body does not change
  /// is so outside it. Throws `Unsupported` if one is.
  using Blocks = std::map<int, std::vector<int>>;
  [[nodiscard]] Blocks blocks(const std::vector<View>& results) const;

 private:
  [[nodiscard]] std::optional<View> shortcut(Op op, const std::vector<View>& inputs) const;

  std::vector<Node> nodes_;
  std::unordered_multimap<std::size_t, int> by_hash_;
};

}  // namespace ergon::traced
