#pragma once

#include "image/noise_model.hpp"
#include "inverse/misfit.hpp"

// Draws of an image's posterior, each from noise. A draw is told a noisy copy of the image, whose
// noise falls, and all that it needs is the image's mean given both that and the observation.
namespace ergon {

using KeepsGoing = std::function<bool()>;

/// Gives `count` draws as flat rows; or if it is stopped, its estimates so far.
using Annealer = std::function<Tensor(std::int64_t count, Generator&, const KeepsGoing&)>;

/// A plain prior has no such mean, but at the right weight its MAP is close, and for a Gaussian it
/// is exact. So this never goes where the energy is poor as a density, as a chain does where the
/// operator sees little.
struct MapAnnealing {
  const Target& prior;
  const Misfit& misfit;
  std::function<double(double)> weight_at;  ///< Of the prior, given the copy's noise.
  Tensor map;                               ///< Given the observation alone.
  double least_noise;

  Tensor operator()(std::int64_t count, Generator& generator, const KeepsGoing& keeps_going) const;
};

/// An energy with noise levels gives the mean given the copy, and its curvature says how the
/// observation moves that.
struct NoiseAnnealing {
  const NoiseModel& model;
  const Misfit& misfit;
  ImageShape shape;

  Tensor operator()(std::int64_t count, Generator& generator, const KeepsGoing& keeps_going) const;
};

}  // namespace ergon
