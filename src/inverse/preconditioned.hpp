#pragma once

#include "sampling/levels.hpp"

namespace ergon {

/// Coordinates u in which each problem's posterior is about round. Its rows are z = u R.
class Preconditioner {
 public:
  Preconditioner(std::int64_t problems, std::int64_t size)
      : roots_(at::eye(size, at::kDouble).repeat({problems, 1, 1})), inverses_(roots_) {}

  [[nodiscard]] Tensor to_z(const Tensor& u) const { return times(u, roots_); }
  [[nodiscard]] Tensor to_u(const Tensor& z) const { return times(z, inverses_); }
  [[nodiscard]] Tensor gradient_in_u(const Tensor& in_z) const { return times(in_z, roots_.mT()); }

  /// The gradients' covariance is the mean curvature. Unlike the draws' own, it is not inflated by
  /// the distance between modes.
  void whiten(const Tensor& gradients_in_z) {
    const auto each = by_problem(gradient_in_u(gradients_in_z.nan_to_num(0, 0, 0)));
    const auto curvature = each.mT().bmm(each) / each.size(1);
    const auto own =
        curvature.diagonal(0, 1, 2).diag_embed() + 1e-9 * at::eye(each.size(2), at::kDouble);
    const double shrinkage =
        std::min(1.0, 0.1 * static_cast<double>(each.size(2)) / static_cast<double>(each.size(1)));
    inverses_ = inverses_.bmm(at::linalg_cholesky(curvature.lerp(own, shrinkage)));
    roots_ = inverses_.inverse();
  }

 private:
  [[nodiscard]] Tensor by_problem(const Tensor& rows) const {
    return rows.reshape({-1, roots_.size(0), rows.size(1)}).transpose(0, 1);
  }
  [[nodiscard]] Tensor times(const Tensor& rows, const Tensor& matrices) const {
    return by_problem(rows).bmm(matrices).transpose(0, 1).reshape(rows.sizes());
  }

  Tensor roots_;
  Tensor inverses_;
};

/// Runs a sampler in those coordinates, with any levels held.
class Preconditioned final : public SamplerAround {
 public:
  /// `map` must outlive this.
  Preconditioned(std::unique_ptr<Sampler> local, const Preconditioner& map, Layout layout)
      : SamplerAround(std::move(local)), map_(&map), layout_(std::move(layout)) {}

  StepInfo step(const Target& target, ChainState& state, Generator& generator) override {
    if (layout_.continuous == 0) return {};
    const HeldLevels held(target, layout_.indicators_of(state.position));
    ChainState inner{.position = map_->to_u(layout_.coordinates_of(state.position))};
    const auto info = local().step(InU(held, *map_), inner, generator);
    state.move_to(held.joined(map_->to_z(inner.position)));
    return info;
  }

 private:
  class InU final : public Target {
   public:
    InU(const Target& in_z, const Preconditioner& map) : in_z_(&in_z), map_(&map) {}

    [[nodiscard]] Tensor energy(const Tensor& u) const override {
      return in_z_->energy(map_->to_z(u));
    }
    [[nodiscard]] Evaluation evaluate(const Tensor& u) const override {
      const auto [energy, gradient] = in_z_->evaluate(map_->to_z(u));
      return {.energy = energy, .gradient = map_->gradient_in_u(gradient)};
    }

   private:
    const Target* in_z_;
    const Preconditioner* map_;
  };

  const Preconditioner* map_;
  Layout layout_;
};

}  // namespace ergon
