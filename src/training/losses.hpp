#pragma once

#include "core/options.hpp"
#include "sampling/sampler.hpp"

namespace ergon {

struct LossSettings {
  std::int64_t batch = defaults::kBatch;
  double noise = 0.1;     ///< The deviation that the denoising objectives add.
  std::int64_t side = 0;  ///< Of the square images that the rows are, if they are.
};

/// What one update works with.
struct LossInputs {
  Potential& potential;
  const LossSettings& settings;
  const Target& target;
  const Tensor& data;
  const Tensor& drawn;  ///< The chains, once they have moved, if the objective has any.
  Generator& generator;
  Tensor candidates = {};  ///< As in `ChainState`, for the chains at `drawn`.
};

/// Where an objective's chains start each update.
enum class Chains : std::uint8_t { none, at_data, persistent };

struct LossKind {
  std::string_view name;
  Tensor (*loss)(const LossInputs&) = nullptr;
  /// The loss's gradient without autograd, where the target has a way; or else empty.
  std::vector<Tensor> (*shortcut)(const LossInputs&,
                                  const std::vector<Tensor>& parameters) = nullptr;
  Chains chains = Chains::none;
  bool adds_noise = false;
  bool is_for_images = false;
};

/// The squared error of the MAP, when the rows are noisy or blurred images.
Tensor map_error(const LossInputs& inputs);

LossKind find_loss(std::string_view name);
std::vector<std::string> loss_names();

}  // namespace ergon
