#pragma once

#include "core/device.hpp"
#include "training/contrastive.hpp"
#include "training/examples.hpp"
#include "training/losses.hpp"

namespace ergon {

/// Any loss on any examples. If the loss has no persistent chains, they only serve the metrics.
class PotentialObjective final : public Contrastive {
 public:
  /// References must outlive this.
  PotentialObjective(Examples& examples, const LossKind& kind, const LossSettings& settings,
                     Sampler& sampler, Tensor chains)
      : Contrastive(sampler, std::move(chains)),
        examples_(&examples),
        parameters_(trainable_parameters(examples.potential())),
        kind_(kind),
        settings_(settings) {}

  [[nodiscard]] std::vector<Tensor> parameters() const override { return parameters_; }
  [[nodiscard]] double divergence_threshold() const override {
    return examples_->divergence_threshold();
  }

  std::vector<Tensor> gradient(std::int64_t step, Generator& generator) override {
    if (kind_.chains == Chains::persistent) return Contrastive::gradient(step, generator);
    const auto target = examples_->target();
    const auto data = examples_->batch(step, settings_.batch, *target, generator);
    auto drawn = data;
    if (kind_.chains == Chains::at_data) move(*target, drawn, generator);
    return gradient_for(*target, data, drawn, generator);
  }

  [[nodiscard]] Metrics measure(std::int64_t step) override {
    if (kind_.chains != Chains::persistent && chains().numel() > 0) {
      auto generator = generator_on(chains().device(), step);
      const auto target = examples_->target();
      auto states = chains();
      for (int i = 0; i < 4; ++i) move(*target, states, generator);
      chains().copy_(states);
    }
    return examples_->measure(step, chains());
  }

  void serialise(Serialiser& state) override {
    Contrastive::serialise(state);
    examples_->serialise(state);
  }

 protected:
  [[nodiscard]] std::int64_t batch_size() const override { return settings_.batch; }
  std::unique_ptr<Target> target_for(const ChainBatch& /*batch*/) override {
    return examples_->target();
  }

  std::vector<Tensor> contrast(const ChainBatch& batch, const Target& target,
                               Generator& generator) override {
    return gradient_for(target, examples_->batch(batch.step, settings_.batch, target, generator),
                        batch.states, generator);
  }

 private:
  std::vector<Tensor> gradient_for(const Target& target, const Tensor& data, const Tensor& drawn,
                                   Generator& generator) {
    const LossInputs inputs{.potential = examples_->potential(),
                            .settings = settings_,
                            .target = target,
                            .data = data,
                            .drawn = drawn,
                            .generator = generator};
    auto gradient =
        kind_.shortcut != nullptr ? kind_.shortcut(inputs, parameters_) : std::vector<Tensor>();
    if (gradient.empty()) gradient = gradient_of(kind_.loss(inputs), parameters_);
    if (!(scalar(drawn.abs().max()) < examples_->escape_distance()))
      gradient[0] = gradient[0] + HUGE_VAL;
    return gradient;
  }

  Examples* examples_;
  std::vector<Tensor> parameters_;
  LossKind kind_;
  LossSettings settings_;
};

}  // namespace ergon
