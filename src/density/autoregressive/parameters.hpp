#pragma once

#include "density/layout.hpp"
#include "kernels/autoregression.hpp"

namespace ergon {

/// An autoregression over C coordinates and some categories. `kernel::Autoregression` says what
/// each array holds.
struct AutoregressionParameters {
  static constexpr double kNoEdge = 1e30;  ///< Pads `edges`.

  Tensor order;  ///< Of the variables, which are numbered with the coordinates first.
  Tensor heaps;  ///< `[C]`: the category that says whether each is on a heap, or −1.
  Tensor weights = {};
  Tensor scores = {};
  Tensor knots = {};
  Tensor edges = {};
  Tensor regressions = {};
  Tensor noises = {};

  [[nodiscard]] std::map<std::string, Tensor*> named();

  /// The variables in the chain's order. Throws unless the arrays fit each other, but for
  /// `weights`.
  [[nodiscard]] std::vector<kernel::Variable> chain(const Layout& layout) const;
};

/// A copy that the kernel can read.
template <class Real>
class PackedAutoregression {
 public:
  PackedAutoregression(const AutoregressionParameters& parameters, const Layout& layout);

  [[nodiscard]] const kernel::Autoregression<Real>& model() const { return model_; }

  /// `[N, variables]` log-densities, in the chain's order. With `normals`, it first draws any
  /// missing variables into `rows`. Both are contiguous, and of this type.
  [[nodiscard]] Tensor terms(const Tensor& rows, const Tensor& normals = {}) const;

 private:
  std::vector<Tensor> arrays_;
  kernel::Autoregression<Real> model_;
};

/// Shares whole groups of rows among LibTorch's threads, as `work(first, end)`.
void for_groups(std::int64_t rows, const std::function<void(std::int64_t, std::int64_t)>& work);

}  // namespace ergon
