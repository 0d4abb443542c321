#pragma once

#include <ATen/core/function_schema.h>

#include "core/tensor.hpp"

// How each of LibTorch's operators becomes the graph's. Most rules say it in other operators, which
// are recorded in turn. LibTorch itself breaks down many more, such as `linear`.
namespace ergon::traced {

/// An operator's arguments, in the order of its schema.
class Call {
 public:
  Call(std::span<const c10::IValue> arguments, const c10::FunctionSchema& schema)
      : arguments_(arguments.begin(), arguments.end()), schema_(&schema) {}

  [[nodiscard]] bool has(std::size_t i) const {
    return i < arguments_.size() && !arguments_[i].isNone() &&
           (!arguments_[i].isTensor() || arguments_[i].toTensor().defined());
  }
  [[nodiscard]] const c10::IValue& value(std::size_t i) const { return arguments_.at(i); }
  /// A tensor as it is, or a number as one.
  [[nodiscard]] Tensor raw(std::size_t i) const {
    return value(i).isTensor() ? value(i).toTensor() : at::scalar_tensor(number(i), at::kDouble);
  }
  /// The same in float64.
  [[nodiscard]] Tensor operator[](std::size_t i) const { return raw(i).to(at::kDouble); }
  [[nodiscard]] Tensor or_else(std::size_t i, double fallback) const {
    return has(i) ? (*this)[i] : at::scalar_tensor(fallback, at::kDouble);
  }
  [[nodiscard]] double number(std::size_t i) const { return value(i).toScalar().toDouble(); }
  [[nodiscard]] bool flag(std::size_t i) const { return value(i).toBool(); }
  [[nodiscard]] std::int64_t integer(std::size_t i) const { return value(i).toInt(); }
  [[nodiscard]] std::vector<std::int64_t> list(std::size_t i) const {
    return value(i).toIntVector();
  }
  /// One of the first argument's axes, counted from 0.
  [[nodiscard]] std::int64_t axis(std::size_t i) const {
    return c10::maybe_wrap_dim(integer(i), raw(0).dim());
  }
  /// Those that a reduction is over.
  [[nodiscard]] std::vector<std::int64_t> axes() const;
  /// None if this overload has no such argument.
  [[nodiscard]] c10::IValue named(std::string_view name) const {
    const auto place = schema_->argumentIndexWithName(name);
    return place ? value(*place) : c10::IValue();
  }

  /// A backward operator's arguments as those of its forward one, at `x`.
  [[nodiscard]] Call forward_at(const Tensor& x) const {
    auto call = *this;
    call.arguments_.erase(call.arguments_.begin());
    call.arguments_[0] = x;
    return call;
  }

 private:
  std::vector<c10::IValue> arguments_;
  const c10::FunctionSchema* schema_;
};

/// An operator's first few. Each may have any shape with the right values in row-major order.
struct Results {
  Results(const Tensor& one) : tensors{one} {}
  Results(std::initializer_list<Tensor> all) : tensors(all) {}
  std::vector<Tensor> tensors;
};

/// It throws for a form that it does not cover.
using Rule = std::function<Results(const Call&)>;
using Rules = std::map<std::string, Rule, std::less<>>;

/// Null if there is none.
const Rule* find_rule(std::string_view name);

Rules primitive_rules();
Rules arithmetic_rules();
Rules indexing_rules();
Rules layer_rules();

/// The gradient at `x` of `function`'s result, weighed by `upstream`. Autograd so supplies a
/// backward operator from its forward one's rule.
Tensor pulled_back(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                   const Tensor& upstream);

}  // namespace ergon::traced
