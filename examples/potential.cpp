// A potential of your own, in C++: a ring, whose radius and width are learned.

#include <ergon/ergon.hpp>
#include <iostream>

namespace {

struct Ring : ergon::Potential {
  torch::Tensor radius = register_parameter("radius", torch::ones({}));
  torch::Tensor log_sharpness = register_parameter("log_sharpness", torch::zeros({}));

  torch::Tensor forward(const torch::Tensor& x) override {
    return ((x.norm(2, 1) - radius) * log_sharpness.exp()).square() / 2;
  }
};

}  // namespace

int main() try {
  torch::manual_seed(1);
  const auto angles = 6.2832 * torch::rand({4000});
  const auto rows =
      torch::stack({angles.cos(), angles.sin()}, 1) * (3 + 0.2 * torch::randn({4000, 1}));

  const auto ring = std::make_shared<Ring>();
  if (!ergon::check_gradients(*ring, rows.slice(0, 0, 8)).passed) return 1;
  const auto result = ergon::train(rows, ring, {.learning_rate = 0.02, .steps = 600});
  result.model.save("ring.pt");
  std::cout << "radius " << ring->radius.item<double>() << ", width "
            << (-ring->log_sharpness).exp().item<double>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
