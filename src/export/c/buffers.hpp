#pragma once

#include <set>

#include "export/graph/graph.hpp"

namespace ergon::traced {

/// A value inside a C loop: one that is read, or one that is worked out there from others.
struct Term {
  View view;
  std::vector<Term> inputs = {};
};

/// Which of a method's nodes are written to memory, in what order, and where in one array.
/// An elementwise node that only one other needs is worked out in that one's loop instead.
class Buffers {
 public:
  static constexpr int kEachItem = -2;  ///< A scope, as a loop's iteration is.
  /// As in runtime/operators.h, whose functions may write this far past a result.
  static constexpr std::int64_t kPanel = 32;
  static constexpr std::int64_t kLanes = 16;

  Buffers(const Graph& graph, const View& result);

  /// Whether the runtime does it to all of a node's values at once.
  static bool is_vectorised(const Node& node);

  /// The nodes that are written.
  [[nodiscard]] const std::vector<int>& steps(int scope) { return steps_[scope]; }
  /// Such a node's inputs.
  [[nodiscard]] const std::vector<Term>& terms(int node) const { return terms_.at(node); }
  [[nodiscard]] std::int64_t offset(int node) const { return offsets_.at(node); }
  [[nodiscard]] std::int64_t size() const { return size_; }

 private:
  [[nodiscard]] int scope_of(int node) const;
  Term term_for(const View& view, int reader);
  void keep_for(const Term& term, int reader);
  void place(int scope);
  std::int64_t reserve(int node);

  const Graph* graph_;
  std::map<int, std::set<std::pair<int, View>>> uses_;
  std::map<int, int> loop_of_;  // By scope.
  std::set<int> inlined_;
  std::map<int, std::vector<Term>> terms_;
  std::map<int, std::vector<int>> steps_;
  std::map<int, int> last_readers_;  // In the node's own scope.
  std::map<int, std::int64_t> offsets_;
  std::map<std::int64_t, std::int64_t> taken_;  // From each start to its end.
  std::int64_t size_ = 1;
};

}  // namespace ergon::traced
