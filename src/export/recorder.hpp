#pragma once

#include <ATen/record_function.h>

#include "core/tensor.hpp"
#include "export/graph/graph.hpp"

namespace ergon::traced {

/// While it lives, it adds to a graph whatever LibTorch does on this thread to the tensors that it
/// follows, autograd's work included. Any other tensor is a constant.
///
/// It follows a tensor's storage, so every view and every write in place needs no rule of its own.
class Recorder {
 public:
  explicit Recorder(Graph& graph);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Null unless this thread has one.
  static Recorder* current();

  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] bool follows(const Tensor& tensor) const;
  View view_of(const Tensor& tensor);
  /// A new tensor that stands for `view`. Its own values are the example's, or zeros.
  Tensor stand_in(const View& view, const Tensor& example = {});

  /// Throws `Unsupported` if a followed value has become a plain number, as in a branch.
  void require_pure() const;

 private:
  struct Followed {
    c10::weak_intrusive_ptr<c10::StorageImpl> storage;  // So that no other takes its address.
    View values;                                        // In the order of memory.
  };
  struct Pending;

  static std::unique_ptr<at::ObserverContext> on_start(const at::RecordFunction& call);
  static void on_end(const at::RecordFunction& call, at::ObserverContext* context);
  std::unique_ptr<Pending> start(const c10::OperatorHandle& op,
                                 std::span<const c10::IValue> arguments);
  void end(at::ArrayRef<c10::IValue> results, const Pending& pending);

  [[nodiscard]] bool follows_any(const c10::IValue& value) const;
  View constant(const Tensor& tensor);
  View memory_of(const Tensor& tensor);
  void assign(const Tensor& tensor, View values);

  Graph* graph_;
  at::RecordFunctionGuard is_enabled_;
  at::CallbackHandle callback_;
  std::unordered_map<const c10::StorageImpl*, Followed> followed_;
  bool is_inside_operator_ = false;
  std::string impurity_;
};

}  // namespace ergon::traced
