#pragma once

#include "density/conditional.hpp"
#include "table/codec.hpp"

namespace ergon {

/// The float64 map between the user's rows x and the latent rows z that a potential sees. Each
/// column's codec gives a coordinate of y, and z is y whitened.
class Schema final : public torch::nn::Module {
 public:
  /// In nats. A new value in a constant column outranks any row that a table would hold.
  static constexpr double kNewValuePenalty = 1000;

  /// With no whitening.
  explicit Schema(std::vector<Codec> codecs);

  [[nodiscard]] const std::vector<Codec>& codecs() const { return codecs_; }
  /// For a file that holds only the tensors, once they are loaded. It has no record of the noise.
  void recover_codecs();

  void whiten(const Tensor& y);

  [[nodiscard]] Tensor encode(const Tensor& x) const { return y_to_z(x_to_y(x)); }
  [[nodiscard]] Tensor decode(const Tensor& z) const { return y_to_x(z_to_y(z)); }

  /// A missing cell stays missing in y, since each column is mapped by itself.
  [[nodiscard]] Tensor x_to_y(const Tensor& x) const;
  [[nodiscard]] Tensor y_to_x(const Tensor& y) const;
  [[nodiscard]] Tensor y_to_z(const Tensor& y) const { return whitening().y_to_z(y); }
  [[nodiscard]] Tensor z_to_y(const Tensor& z) const { return whitening().z_to_y(z); }

  /// What each row's energy gains in the data's units: −log |dz / dx|, and a penalty for a new
  /// value in a constant column.
  [[nodiscard]] Tensor energy_offset(const Tensor& x) const;

  /// The same for rows with missing cells, which add nothing to it.
  [[nodiscard]] Tensor observed_energy_offset(const Tensor& x) const;

  [[nodiscard]] Whitening whitening() const {
    return {.mean = mean_, .matrix = whitening_, .inverse = colouring_};
  }
  /// The whitening's.
  [[nodiscard]] const Tensor& log_determinant() const { return log_determinant_; }
  [[nodiscard]] const Tensor& varying() const { return varying_; }
  [[nodiscard]] std::int64_t latent_columns() const { return varying_.size(0); }
  [[nodiscard]] bool is_linear() const;

 private:
  [[nodiscard]] Tensor cell_offsets(const Tensor& x) const;

  std::vector<Codec> codecs_;
  // The codecs as tensors, so that all columns are mapped at once.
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
