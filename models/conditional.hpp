#pragma once

#include "models/network.hpp"

namespace ergon {

/// A mixture of Gaussians for each row, each with its own scale in every coordinate.
struct RowMixtures {
  Tensor log_weights;  ///< `[N, K]`
  Tensor means;        ///< `[N, K, D]`
  Tensor log_scales;

  /// Of one `[N, D]` point for each.
  [[nodiscard]] Tensor log_density(const Tensor& z) const;
  /// `[N, count, D]`
  [[nodiscard]] Tensor draw(std::int64_t count, Generator& generator) const;
  /// Each `[N, D]`.
  [[nodiscard]] std::pair<Tensor, Tensor> mean_and_deviation() const;
};

/// E(z | c) = −log q(z | c) + f(z, c), for a context c that is given and not modelled. One network
/// gives the normalised base q, and another the bounded correction f. It starts at a standard
/// normal.
class ConditionalEnergy final : public torch::nn::Module {
 public:
  static constexpr std::int64_t kComponents = 4;
  static constexpr double kBound = 4;  ///< Of f, and of each log-scale.

  struct Shape {
    std::int64_t outputs = 0;
    std::int64_t contexts = 0;
    std::vector<std::int64_t> hidden;
  };

  ConditionalEnergy(const Shape& shape, Generator& generator);

  struct Evaluation {
    Tensor log_density;  ///< Normalised.
    Tensor mean;         ///< The base's.
    Tensor deviation;
  };

  /// It can be traced. log Z(c) comes from the same few draws of the base for every row.
  [[nodiscard]] Evaluation evaluate(const Tensor& z, const Tensor& contexts) const;

  /// `[N]`: how far those log Z(c) are from what `draws` fresh draws give.
  [[nodiscard]] Tensor log_z_errors(const Tensor& contexts, std::int64_t draws,
                                    Generator& generator) const;

  /// Its gradient is the likelihood's: exact for the base, and contrastive for f. Each row's chain
  /// starts at the row, and makes one move among `candidates` draws from the base.
  [[nodiscard]] Tensor loss(const Tensor& z, const Tensor& contexts, std::int64_t candidates,
                            Generator& generator) const;

  /// `[N]`: whether each context is within, or near, the range of those that it has `seen`. It can
  /// be traced.
  [[nodiscard]] Tensor covers(const Tensor& contexts) const {
    return ((contexts >= range_[0]) & (contexts <= range_[1])).all(1);
  }
  void seen(const Tensor& contexts);
  /// `[2, C]`: the lowest and the highest that it covers.
  [[nodiscard]] const Tensor& range() const { return range_; }

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The last gives a shared mean, and each component's weight, mean and log-scales.
  [[nodiscard]] const std::vector<FusedForm::Layer>& base_layers() const { return layers_; }
  [[nodiscard]] FusedForm correction_form() const { return correction_->added_to({}); }
  /// `[K, S, D]`: the standard normals behind log Z(c).
  [[nodiscard]] const Tensor& normals() const { return normals_; }

 private:
  [[nodiscard]] RowMixtures base(const Tensor& contexts) const;
  /// `[N, S]` of `[N, S, D]` points. The network sees them standardised by the base.
  [[nodiscard]] Tensor correction(const Tensor& points, const RowMixtures& base,
                                  const Tensor& contexts) const;
  [[nodiscard]] Tensor log_z(const RowMixtures& base, const Tensor& contexts) const;

  Shape shape_;
  std::vector<FusedForm::Layer> layers_;
  std::shared_ptr<Network> correction_;
  Tensor normals_;
  Tensor range_;
};

}  // namespace ergon
