#pragma once

#include "density/density.hpp"

namespace ergon {

/// E = −log q + f: a correction f over a fixed, normalised base q. Bounding f keeps Z finite, and
/// leaves far outliers to be ranked by the base.
class CorrectedBase : public Potential {
 public:
  static constexpr double kBound = 16;

  explicit CorrectedBase(std::shared_ptr<Density> base)
      : base_(register_module("base", std::move(base))) {}

  static Tensor bounded(const Tensor& correction) { return kBound * (correction / kBound).tanh(); }

  Tensor forward(const Tensor& x) final { return base_->forward(x) + trainable_energy(x); }
  /// f, which must be bounded.
  Tensor trainable_energy(const Tensor& x) override = 0;

  /// f alone, for the kernel, where the base has no form to add it to.
  [[nodiscard]] virtual std::optional<FusedForm> correction_form() const { return std::nullopt; }

  [[nodiscard]] Density& base() const { return *base_; }

 private:
  std::shared_ptr<Density> base_;
};

}  // namespace ergon
