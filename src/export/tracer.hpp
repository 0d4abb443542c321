#pragma once

#include <functional>

#include "core/tensor.hpp"
#include "export/graph/program.hpp"

// A model's methods are functions of tensors with no branch on values. Each is run once, on one
// row, and what LibTorch does is kept as a graph.
namespace ergon::traced {

enum class Route : std::uint8_t { torchscript, onnx, c };

struct Input {
  Role role = Role::row;
  std::string name = "row";
  /// `[1, ...]`. With a second row, the method must give the same graph for both.
  Tensor example;
};

inline Input uniforms(std::int64_t count) {
  return {.role = Role::uniforms,
          .name = "uniforms",
          .example = at::full({1, count}, 0.5, at::kDouble)};
}

using Function = std::function<Tensor(const Tensor&)>;

class Tracer {
 public:
  explicit Tracer(Route route) : route_(route) {}

  [[nodiscard]] Route route() const { return route_; }

  /// `function` gives `[1, ...]`. Throws `Unsupported` if it branches on a value, or needs an
  /// operator that has no rule.
  void add(const Signature& signature, const std::vector<Input>& inputs,
           const std::function<Tensor(const std::vector<Tensor>&)>& function);
  void add(const Signature& signature, const Input& input, const Function& function) {
    add(signature, std::vector{input}, [&](const auto& in) { return function(in[0]); });
  }

  Program program;
  Sizes image_size;  ///< The height and the width to trace an image prior at, if they are given.

 private:
  Route route_;
};

// The rest is for the functions that are traced, and works outside a trace too.

bool is_tracing();

/// The graph's one loop: `state` after `step(state, i)` for i from 0, which is a whole number with
/// no axes. It makes `most` steps, or for one row its `count` of them. It has no gradient.
Tensor repeat(std::int64_t most, Tensor state,
              const std::function<Tensor(const Tensor&, const Tensor&)>& step,
              const Tensor& count = {});

/// `function` of rows that do not affect each other. C takes a few at a time, to spare its stack.
/// It has no gradient.
Tensor in_parts(const Tensor& rows, const Function& function);

/// `[N]` energies, and their gradients.
std::pair<Tensor, Tensor> with_gradient(const Function& energy, const Tensor& x);

/// A potential's energies, with a gradient. TorchScript keeps one that `is_users` whole, as the
/// method `_latent_energy`, so it may use any operator there.
Tensor potential_energy(const Function& potential, const Tensor& z, bool is_users);

/// How many uniforms give so many standard normals, and those from `[N, that many]`.
inline std::int64_t uniforms_for(std::int64_t normals) { return normals + normals % 2; }
Tensor normals_from(const Tensor& uniforms, std::int64_t count);

}  // namespace ergon::traced
