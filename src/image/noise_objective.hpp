#pragma once

#include "image/image_set.hpp"
#include "image/noise_model.hpp"
#include "training/objective.hpp"

namespace ergon {

/// Trains an energy at every level of noise. It warms up by denoising, which is quick but blind to
/// the weights of separate modes. Then it adds the contrastive gradient: each chain anneals as a
/// draw does, one rung an update, and is contrasted with a training image at that rung's noise.
class NoiseObjective final : public Objective {
 public:
  /// `labels` has one for each training image. References must outlive this.
  NoiseObjective(const NoiseModel& model, const ImageSet& images, const Tensor& labels,
                 std::int64_t batch, bool contrasts, Generator& generator);

  [[nodiscard]] std::vector<Tensor> parameters() const override { return parameters_; }
  void foresee(std::int64_t last_step) override { last_step_ = last_step; }
  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override;

  [[nodiscard]] double pace() const override;

  [[nodiscard]] bool had_contrasted_by(std::int64_t step) const { return step > first_contrast_; }

  /// The mean PSNR of denoising, over the levels of noise.
  [[nodiscard]] Metrics measure(std::int64_t step) override;
  [[nodiscard]] double divergence_threshold() const override { return 3; }

  [[nodiscard]] ChainSnapshot snapshot_chains() const override {
    return {.states = chains_.clone()};
  }
  void restore(const ChainSnapshot& state) override { chains_.copy_(state.states); }
  void serialise(Serialiser& state) override;

 private:
  /// Clean images, and the same with noise.
  struct Batch {
    Tensor clean;
    NoisyImages noisy;
  };

  /// Noise levels that are spread evenly over their distribution in the warm-up.
  [[nodiscard]] Tensor usual_noise(std::int64_t count, Generator& generator) const;
  /// As often as the images have them, but some are 0, so that it learns any class too.
  [[nodiscard]] Tensor usual_labels(std::int64_t count, Generator& generator) const;
  [[nodiscard]] Batch batch_of(const Tensor& classes, const Tensor& noise,
                               Generator& generator) const;
  [[nodiscard]] Batch noised(const Tensor& rows, const Tensor& classes, const Tensor& noise,
                             Generator& generator) const;

  /// Takes each chain a rung down, or back to the top. Gives its energy where it was.
  Tensor move_chains(Generator& generator);

  const NoiseModel* model_;
  const ImageSet* images_;
  std::vector<Tensor> parameters_;
  at::Device device_;
  double spread_;
  std::int64_t batch_;
  Tensor by_label_;  // The training images' places, in the order of their labels.
  Tensor firsts_;    // Where each label's run starts among those,
  Tensor counts_;    // and its length. Label 0 has all of them.
  Batch training_;
  Batch held_out_;
  Tensor
      chains_;  // Each row has its rung, its label, its state, and its estimate at the rung before.
  bool contrasts_;
  std::int64_t first_contrast_ = INT64_MAX;  // A step.
  std::int64_t last_step_ = INT64_MAX;
};

}  // namespace ergon
