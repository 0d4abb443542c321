#pragma once

#include <numbers>

#include "core/tensor.hpp"
#include "ergon/potential.hpp"
#include "kernels/filters.hpp"

namespace ergon {

/// E = Σ weight · log(1 + Σ pool · response²), over an image whose edges are repeated.
struct FilterBank {
  static constexpr auto kSide = static_cast<std::int64_t>(kernel::kFilterSide);

  Tensor filters;     ///< `[K, C, 7, 7]`
  Tensor pools = {};  ///< `[J, K]`, or undefined for one filter to each expert.
  Tensor weights;     ///< `[J]`
};

/// A field of Student-t experts. It runs on the fused kernel.
class FieldOfExperts : public Potential {
 public:
  [[nodiscard]] virtual FilterBank filter_bank() const = 0;

  Tensor forward(const Tensor& x) final {
    const auto [filters, pools, weights] = filter_bank();
    auto squares =
        at::conv2d(at::replication_pad2d(x, std::vector(4, FilterBank::kSide / 2)), filters)
            .square();
    if (pools.defined()) squares = at::conv2d(squares, pools.unsqueeze(2).unsqueeze(3));
    return squares.log1p().sum({2, 3}).mv(weights);
  }

 protected:
  static constexpr double kLogRate = 4;  ///< Logarithms have further to go than filters' taps.
};

/// The discrete cosine transform's rows, not normalised.
inline Tensor cosines(std::int64_t size) {
  return at::outer(at::arange(size, at::kFloat), at::arange(size) + 0.5)
      .mul(std::numbers::pi / static_cast<double>(size))
      .cos();
}

}  // namespace ergon
