#include "export/recorder.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include "core/text/names.hpp"
#include "export/rules.hpp"

namespace ergon::traced {
namespace {

thread_local Recorder* recorder = nullptr;

/// These read only a tensor's shape.
constexpr std::string_view kShapeReaders =
    " _unsafe_view empty_like full_like is_same_size new_empty new_empty_strided new_full new_ones "
    "new_zeros ones_like resize zeros_like ";

/// LibTorch writes these with other operators alone, though it does not mark them so.
constexpr std::string_view kComposites =
    " _euclidean_dist _to_copy _trilinear diag_embed diagonal_backward embedding repeat roll "
    "slice_scatter stack unsafe_split unsafe_split_with_sizes ";

View layout_of(const Tensor& tensor) {
  return {.sizes = tensor.sizes().vec(),
          .strides = tensor.strides().vec(),
          .offset = tensor.storage_offset()};
}

std::int64_t memory_size(const Tensor& tensor) {
  return static_cast<std::int64_t>(tensor.storage().nbytes() / tensor.itemsize());
}

/// With no namespace, and the same for a form that works in place.
std::string plain_name(std::string_view name) {
  if (name.starts_with("aten::")) name.remove_prefix(std::string_view("aten::").size());
  return std::string(name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0)));
}

bool is_composite(const c10::OperatorHandle& op) {
  return op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd) &&
         !op.hasKernelForDispatchKey(c10::DispatchKey::CPU);
}

bool is_view(const c10::OperatorHandle& op) {
  return op.hasTag(at::Tag::inplace_view) ||
         std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
           return result.alias_info() != nullptr && !result.alias_info()->isWrite();
         });
}

}  // namespace

/// An operator that has started.
struct Recorder::Pending final : at::ObserverContext {
  std::string name;
  std::size_t result_count = 0;
  bool is_nested = false;
  bool is_followed = false;
  bool is_in_place = false;
  /// By a rule, before the operator could change its inputs. The results past these are unknown.
  std::vector<View> results;
};

Recorder::Recorder(Graph& graph)
    : graph_(&graph),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(on_start, on_end)
                                               .needsInputs(true)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))) {
  recorder = this;
}

Recorder::~Recorder() {
  recorder = nullptr;
  at::removeCallback(callback_);
}

Recorder* Recorder::current() { return recorder; }

bool Recorder::follows(const Tensor& tensor) const {
  return tensor.defined() && tensor.has_storage() && tensor.numel() > 0 &&
         followed_.contains(tensor.storage().unsafeGetStorageImpl());
}

bool Recorder::follows_any(const c10::IValue& value) const {
  if (!value.isList()) return value.isTensor() && follows(value.toTensor());
  return std::ranges::any_of(value.toListRef(), [&](const auto& one) { return follows_any(one); });
}

/// It is kept in the order of memory, so that a weight and its transpose are one constant.
View Recorder::constant(const Tensor& tensor) {
  auto layout = layout_of(tensor);
  // Arithmetic on a broadcast constant has written out its repeats.
  for (std::int64_t axis = 0; axis < tensor.dim(); ++axis) {
    if (tensor.size(axis) > 1 && tensor.stride(axis) > 0 &&
        tensor.narrow(axis, 0, 1).expand_as(tensor).equal(tensor))
      layout.strides[axis] = 0;
  }
  const auto order = layout.memory_order();
  const auto own = layout.without_repeats().permuted(order);
  const auto values = graph_->constant(
      to_vector(tensor.detach().as_strided(own.sizes, own.strides, own.offset).cpu()), own.sizes);
  View view{.node = values.node, .sizes = layout.sizes, .strides = layout.strides};
  for (std::size_t i = 0; i < order.size(); ++i)
    view.strides[order[i]] = own.sizes[i] > 1 ? values.strides[i] : 0;
  return view;
}

View Recorder::memory_of(const Tensor& tensor) {
  if (follows(tensor)) return followed_.at(tensor.storage().unsafeGetStorageImpl()).values;
  // What has just been written is the example's, and no constant.
  const auto rest = tensor.detach().as_strided({memory_size(tensor)}, {1}, 0).clone();
  rest.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset()).zero_();
  return constant(rest);
}

View Recorder::view_of(const Tensor& tensor) {
  return follows(tensor) ? graph_->part(memory_of(tensor), layout_of(tensor)) : constant(tensor);
}

void Recorder::assign(const Tensor& tensor, View values) {
  const auto layout = layout_of(tensor);
  values = graph_->reshaped(values, layout.sizes);
  const auto size = memory_size(tensor);
  if (tensor.numel() == size && tensor.is_non_overlapping_and_dense()) {
    values = values.permuted(layout.memory_order());
  } else {
    const auto both =
        graph_->add({.op = Op::concat,
                     .inputs = {graph_->flat(memory_of(tensor)), graph_->flat(values)},
                     .shape = {size + tensor.numel()}});
    std::vector<double> sources(size);
    std::iota(sources.begin(), sources.end(), 0);
    for (auto next = static_cast<double>(size); const auto place : layout.places())
      sources[place] = next++;
    values = graph_->add(
        {.op = Op::gather, .inputs = {both, graph_->constant(sources, {size})}, .shape = {size}});
  }
  followed_.insert_or_assign(
      tensor.storage().unsafeGetStorageImpl(),
      Followed{.storage = tensor.storage().getWeakStorageImpl(), .values = values});
}

Tensor Recorder::stand_in(const View& view, const Tensor& example) {
  const bool was_inside = std::exchange(is_inside_operator_, true);
  auto tensor = example.defined() ? example.detach().clone(at::MemoryFormat::Contiguous)
                                  : at::zeros(view.sizes, at::kDouble);
  is_inside_operator_ = was_inside;
  if (tensor.numel() > 0) assign(tensor, view);
  return tensor;
}

void Recorder::require_pure() const {
  if (!impurity_.empty()) throw Unsupported(impurity_);
}

std::unique_ptr<at::ObserverContext> Recorder::on_start(const at::RecordFunction& call) {
  // Inside an operator that works in place, autograd clones what that will overwrite.
  if (recorder == nullptr ||
      (recorder->is_inside_operator_ && std::string_view(call.name()) != "aten::clone"))
    return nullptr;
  const auto name = call.operator_name();
  const auto op = name ? c10::Dispatcher::singleton().findOp(*name) : std::nullopt;
  // TorchScript passes its whole stack.
  return op ? recorder->start(
                  *op, call.inputs().slice(call.inputs().size() - op->schema().arguments().size()))
            : nullptr;
}

/// Null for an operator that is recorded as the others that it calls.
std::unique_ptr<Recorder::Pending> Recorder::start(const c10::OperatorHandle& op,
                                                   std::span<const c10::IValue> arguments) {
  auto pending = std::make_unique<Pending>();
  pending->name = plain_name(op.schema().name());
  pending->result_count = op.schema().returns().size();
  pending->is_nested = is_inside_operator_;
  pending->is_in_place = op.schema().is_mutable();
  pending->is_followed =
      !is_listed(kShapeReaders, pending->name) &&
      std::ranges::any_of(arguments, [&](const auto& one) { return follows_any(one); });
  // That overload works a size out from scales, and calls the usual one.
  const auto* const rule =
      op.schema().overload_name() == "vec" ? nullptr : find_rule(pending->name);
  if (pending->is_followed && rule == nullptr) {
    if (is_composite(op) || is_listed(kComposites, pending->name)) return nullptr;
    pending->is_followed = !is_view(op);
    // These change what is in memory, or what it means, and give no new tensor.
    if (op.schema().overload_name() == "dtype" ? is_view(op)
                                               : pending->result_count == 0 && pending->is_in_place)
      impurity_ = "the operator " + pending->name + " in this form";
  } else if (pending->is_followed) {
    // LibTorch would swallow an exception from here.
    try {
      const at::NoGradGuard no_grad;
      for (const auto& result : (*rule)(Call(arguments, op.schema())).tensors)
        pending->results.push_back(view_of(result));
    } catch (const std::exception&) {
      pending->name += " in this form";
    }
  }
  is_inside_operator_ = true;
  return pending;
}

void Recorder::on_end(const at::RecordFunction& call, at::ObserverContext* context) {
  if (context == nullptr) return;
  const auto& pending = *static_cast<const Pending*>(context);
  // An operator that threw has no results.
  if (const at::ArrayRef all(call.outputs()); all.size() >= pending.result_count) {
    try {
      recorder->end(all.slice(all.size() - pending.result_count), pending);
    } catch (const std::exception&) {
      recorder->impurity_ = fmt::format("the operator {} in this form", pending.name);
    }
  }
  recorder->is_inside_operator_ = pending.is_nested;
}

void Recorder::end(at::ArrayRef<c10::IValue> results, const Pending& pending) {
  if (!pending.is_followed) {
    // Whatever was in that memory must not reach a file as a constant.
    if (pending.name.starts_with("empty") || pending.name.starts_with("new_empty"))
      results[0].toTensor().tensor_data().zero_();
    return;
  }
  if (!std::ranges::all_of(results, &c10::IValue::isTensor))
    impurity_ = results[0].isList() ? "the operator " + pending.name
                                    : "a tensor's value as a plain number, as an if, .item() or "
                                      "the gradient of max() with no axis does";
  for (std::size_t i = 0; i < results.size() && results[i].isTensor(); ++i) {
    const auto& result = results[i].toTensor();
    if (!result.defined()) continue;
    const bool is_known = i < pending.results.size() && !result.is_complex();
    // The size of a result such as nonzero's depends on the values.
    if (result.numel() == 0 && pending.results.empty()) impurity_ = "the operator " + pending.name;
    if (result.numel() == 0) continue;
    TORCH_CHECK(!is_known || pending.results[i].count() == result.numel());
    // A mean loss leaves each value's own loss in the memory after it.
    if (!pending.is_in_place && !follows(result) && result.dim() == 0 && memory_size(result) > 1)
      result.variable_data().as_strided({memory_size(result) - 1}, {1}, 1).zero_();
    assign(result, is_known ? pending.results[i]
                            : graph_->add({.op = Op::unsupported,
                                           .shape = {result.numel()},
                                           .name = "the operator " + pending.name}));
  }
}

}  // namespace ergon::traced
