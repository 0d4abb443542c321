#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The invertible float64 map from the user's rows x to the latent rows z that a potential sees:
/// u = (x − centre) / width, y = asinh(u) in warped columns and u in others, z = (y − mean) W.
class Preprocess final : public torch::nn::Module {
 public:
  /// The identity.
  explicit Preprocess(std::int64_t columns);

  /// `warped` is 1 or 0 for each column.
  void set_columns(const Tensor& centres, const Tensor& widths, const Tensor& warped);

  /// Whitens what the columns' own maps make of `x`.
  void whiten(const Tensor& x);

  [[nodiscard]] Tensor encode(const Tensor& x) const;
  [[nodiscard]] Tensor decode(const Tensor& z) const;

  /// log |dz / dx| for each row.
  [[nodiscard]] Tensor log_jacobian(const Tensor& x) const;

  [[nodiscard]] bool is_linear() const;

 private:
  [[nodiscard]] Tensor map_columns(const Tensor& x) const;

  Tensor centres_;
  Tensor widths_;
  Tensor warped_;
  Tensor mean_;
  Tensor whitening_;
  Tensor colouring_;
  Tensor log_determinant_;
};

}  // namespace ergon
