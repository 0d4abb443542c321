#pragma once

#include "core/tensor.hpp"

namespace ergon {

/// The float64 map from the user's rows x to the latent rows z that a potential sees. Constant
/// columns are set aside. For the others, u = (x − centre) / width; y is asinh(u) in warped columns
/// and u in the rest; and z = (y − mean) W.
class Preprocess final : public torch::nn::Module {
 public:
  /// In nats. A new value in a constant column outranks any row that a table would hold.
  static constexpr double kNewValuePenalty = 1000;

  /// The identity.
  explicit Preprocess(std::int64_t columns);

  /// `constants` has each column's one value, or NaN for a column that varies. It comes first: the
  /// other setters speak of the varying columns alone.
  void set_constants(const Tensor& constants);

  /// `warped` is 1 or 0 for each column.
  void set_columns(const Tensor& centres, const Tensor& widths, const Tensor& warped);

  void unwarp() { warped_.zero_(); }

  void whiten(const Tensor& y);

  [[nodiscard]] Tensor encode(const Tensor& x) const { return y_to_z(x_to_y(x)); }
  [[nodiscard]] Tensor decode(const Tensor& z) const { return y_to_x(z_to_y(z)); }

  /// A missing cell stays missing in y, since each column is mapped by itself.
  [[nodiscard]] Tensor x_to_y(const Tensor& x) const;
  [[nodiscard]] Tensor y_to_x(const Tensor& y) const;
  [[nodiscard]] Tensor y_to_z(const Tensor& y) const;
  [[nodiscard]] Tensor z_to_y(const Tensor& z) const;

  /// What each row's energy gains in the data's units: −log |dz / dx|, and a penalty for a new
  /// value in a constant column.
  [[nodiscard]] Tensor energy_offset(const Tensor& x) const;

  /// The same for rows with missing cells, which add nothing to it.
  [[nodiscard]] Tensor observed_energy_offset(const Tensor& x) const;

  [[nodiscard]] const Tensor& whitening() const { return whitening_; }
  [[nodiscard]] const Tensor& log_determinant() const {
    return log_determinant_;
  }  ///< The whitening's.
  [[nodiscard]] const Tensor& varying() const { return varying_; }
  [[nodiscard]] std::int64_t latent_columns() const { return varying_.size(0); }
  [[nodiscard]] bool is_linear() const;

 private:
  [[nodiscard]] Tensor cell_offsets(const Tensor& x) const;

  Tensor varying_;     // The varying columns' indices.
  Tensor constants_;   // 0 in a varying column.
  Tensor tolerances_;  // How far from its constant a value may be; 0 in a varying column.
  Tensor centres_;
  Tensor widths_;
  Tensor warped_;
  Tensor mean_;
  Tensor whitening_;
  Tensor colouring_;
  Tensor log_determinant_;
};

}  // namespace ergon
