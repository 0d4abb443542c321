#pragma once

#include "core/tensor.hpp"
#include "ergon/potential.hpp"

namespace ergon {

/// A user's E(x, context), as a function of a conditional energy's coordinates z. Each row has some
/// `cells` for it: the x at which z is 0, then its context, and last 1 if none of that is missing.
class OwnEnergy final : public torch::nn::Module {
 public:
  /// `joined` takes x and the context side by side, and x moves by z · `axes`.
  OwnEnergy(std::shared_ptr<Potential> joined, const Tensor& axes);

  /// A missing cell of a context takes its value in `usual`, so that the user's code sees no NaN.
  [[nodiscard]] static Tensor cells(const Tensor& origins, const Tensor& contexts,
                                    const Tensor& usual);
  /// `[N, 1]`
  [[nodiscard]] static Tensor is_whole(const Tensor& cells) { return cells.slice(1, -1) > 0; }

  /// `[N · S, W]`: what the potential is given for `[N, S, D]` coordinates.
  [[nodiscard]] Tensor rows_at(const Tensor& coordinates, const Tensor& cells) const;
  /// `[N, S]`. It is traced.
  [[nodiscard]] Tensor forward(const Tensor& coordinates, const Tensor& cells) const;

  /// Multiplies its spread by about the exponential of this.
  void widen(double log_factor) { coldness_ *= std::exp(-2 * log_factor); }

  [[nodiscard]] Potential& potential() const { return *potential_; }

 private:
  std::shared_ptr<Potential> potential_;
  Tensor axes_;
  Tensor coldness_;  // One over a temperature.
};

}  // namespace ergon
