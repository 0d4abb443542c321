#include "optimise/minimiser.hpp"
#include "sampling/posterior_target.hpp"
#include "training/losses.hpp"

namespace ergon {
namespace {

constexpr double kNudge = 0.05;
constexpr double kTypicalError = 0.15;  // Of a task's variance.
constexpr double kBlurredShare = 0.2;
constexpr double kWeightExponent =
    -0.4;  // The MAP's best weight goes about as the noise to this power.

// Stopping the first descent early lets the filters sharpen until the true MAP is a poor one.
constexpr std::int64_t kFreeSteps = 200;
constexpr std::int64_t kNudgedSteps = 40;

/// A measurement of each clean row.
struct Task {
  Tensor start;
  AutogradTarget::Function misfit;
  Tensor variances;  // `[N, 1]`: the scale of the squared error.
};

Tensor uniforms(at::IntArrayRef shape, const LossInputs& inputs) {
  return at::rand(shape, inputs.generator, inputs.data.options());
}
Tensor normals(at::IntArrayRef shape, const LossInputs& inputs) {
  return at::randn(shape, inputs.generator, inputs.data.options());
}

/// At half to twice the noise, and mostly near it.
Task denoising_task(const LossInputs& inputs) {
  const auto levels = (uniforms({inputs.data.size(0), 1, 2}, inputs).sum(2) - 1).exp2();
  const auto deviations = inputs.settings.noise * levels;
  const auto noisy = inputs.data + deviations * normals(inputs.data.sizes(), inputs);
  const auto variances = deviations.square() * levels.pow(kWeightExponent);
  return {
      .start = noisy,
      .misfit = [=](const Tensor& x) { return ((x - noisy).square() / (2 * variances)).sum(1); },
      .variances = deviations.square() / levels.pow(0.9)};
}

/// A Gaussian blur of 0.6 to 2 pixels, and a tenth of the noise.
Task deblurring_task(const LossInputs& inputs) {
  const auto count = inputs.data.size(0);
  const auto side = inputs.settings.side;
  const auto options = inputs.data.options();
  const auto widths = 0.6 + 1.4 * uniforms({count, 1, 1, 1}, inputs);
  const auto places = at::arange(side, options);
  // At this size a matrix for each axis is quicker than a Fourier transform.
  const auto shares =
      (((places.unsqueeze(1) - places) / widths).square() / -2).clamp_min(-20).softmax(3);
  const auto blur = [=](const Tensor& x) {
    return shares.matmul(x.view({count, -1, side, side})).matmul(shares.mT()).flatten(1);
  };
  const double noise = inputs.settings.noise / 10;
  const auto observed = blur(inputs.data) + noise * normals(inputs.data.sizes(), inputs);
  return {
      .start = observed,
      .misfit = [=](const Tensor& x) { return ((blur(x) - observed) / noise).square().sum(1) / 2; },
      .variances = at::full({count, 1}, 100 * noise * noise, options)};
}

}  // namespace

// The gradient is a contrast too: between the MAP, and where that goes when the clean row pulls or
// pushes a little.
Tensor map_error(const LossInputs& inputs) {
  const auto task =
      (scalar(uniforms({}, inputs)) < kBlurredShare ? deblurring_task : denoising_task)(inputs);
  const PosteriorTarget free(inputs.target, 1, task.misfit);
  const auto map = minimise(free, task.start, {.most_steps = kFreeSteps}).x;
  // Decibels are a logarithm, so a crop's error counts in proportion to its own size.
  const auto scales =
      ((map - inputs.data).square().mean(1, /*keepdim=*/true) / kTypicalError + task.variances) / 2;

  // The descent is never quite finished, so its last slope is taken out.
  const auto slope = free.evaluate(map).gradient;
  const auto nudges = kNudge * normals(task.variances.sizes(), inputs).sign();
  const PosteriorTarget pulled(free, 1, [&](const Tensor& x) {
    return (nudges / (2 * scales) * (x - inputs.data).square() - slope * (x - map)).sum(1);
  });
  const auto nudged =
      minimise(pulled, map, {.most_steps = kNudgedSteps, .tolerance = 0, .first_move = 3e-4}).x;
  const auto energies = inputs.potential.trainable_energy(at::cat({nudged, map})).view({2, -1});
  return ((energies[0] - energies[1]) / nudges.flatten()).mean();
}

}  // namespace ergon
