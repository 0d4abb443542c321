#include "evaluation/slice.hpp"

#include "rows/model.hpp"
#include "sampling/sampler.hpp"

namespace ergon::report {
namespace {

constexpr std::int64_t kPixels = 128;
constexpr std::int64_t kArrows = 22;
constexpr std::int64_t kChainsAcross = 18;
constexpr std::int64_t kFrames = 90;

class SliceTarget final : public Target {
 public:
  SliceTarget(const Model& model, Tensor anchor, Tensor pair, const Tensor& low, const Tensor& high)
      : model_(&model),
        anchor_(std::move(anchor)),
        pair_(std::move(pair)),
        low_(low),
        span_(high - low) {}

  [[nodiscard]] Tensor energy(const Tensor& x) const override { return model_->energy(rows_at(x)); }

  [[nodiscard]] Evaluation evaluate(const Tensor& x) const override {
    const auto whole = model_->stored().to<Joint>("be mapped").evaluate_roughly(rows_at(x));
    return {.energy = whole.energy, .gradient = whole.gradient.index_select(1, pair_) * span_};
  }

 private:
  [[nodiscard]] Tensor rows_at(const Tensor& x) const {
    return anchor_.repeat({x.size(0), 1}).index_copy_(1, pair_, low_ + x * span_);
  }

  const Model* model_;
  Tensor anchor_;
  Tensor pair_;
  Tensor low_;
  Tensor span_;
};

/// The centres of a square grid's cells, row by row.
Tensor grid(std::int64_t side) {
  const auto axis = (at::arange(side, at::kDouble) + 0.5) / side;
  return at::cartesian_prod({axis, axis}).flip(1);
}

}  // namespace

Slice map_slice(const Model& model, const Tensor& anchor, const Tensor& pair, const Tensor& low,
                const Tensor& high, Generator& generator) {
  const SliceTarget target(model, anchor, pair, low, high);
  const auto energies = target.energy(grid(kPixels));

  // A tiny first step, which adaptation then grows, lets the eye follow the settling.
  const auto sampler = make_sampler("mala", {.steps = 1, .step_size = 2e-7});
  ChainState state{.position = grid(kChainsAcross)};
  std::vector frames{state.position};
  while (std::ssize(frames) < kFrames) {
    warm_up(*sampler, target, state, 1, generator);
    frames.push_back(state.position);
  }

  return {.energies = (energies - energies.min()).view({kPixels, kPixels}),
          .scores = -target.evaluate(grid(kArrows)).gradient.view({kArrows, kArrows, 2}),
          .frames = at::stack(frames)};
}

}  // namespace ergon::report
