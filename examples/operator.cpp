// A forward operator of your own: an image from a sensor that saturates. Autograd supplies the
// rest.

#include <ergon/ergon.hpp>
#include <iostream>

int main() try {
  torch::manual_seed(1);
  const auto clean = torch::rand({1, 4, 4}).repeat_interleave(12, 1).repeat_interleave(12, 2);
  const auto sensor = [](const torch::Tensor& x) { return (1.5 * x).tanh(); };
  const auto observed = sensor(clean) + 0.03 * torch::randn_like(clean);

  const auto solution = ergon::solve(ergon::ImagePrior::fixed("tv"),
                                     {.observed = observed, .forward = sensor, .noise = 0.03});

  const auto error = [&](const torch::Tensor& x) {
    return (x - clean).square().mean().sqrt().item<double>();
  };
  std::cout << "error by inverting the sensor: " << error(observed.clamp_max(0.99).atanh() / 1.5)
            << "\nerror with a prior: " << error(solution.estimate) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
