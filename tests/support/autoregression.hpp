#pragma once

#include "density/autoregressive/base.hpp"
#include "density/autoregressive/plan.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {

/// An autoregression at random weights, with every kind of variable: a plain number, one with a
/// heap and 60 common values, one with too many cells for masses, and two categories besides the
/// heap's.
struct RandomAutoregression {
  explicit RandomAutoregression(std::int64_t numbers = 3)
      : layout{.continuous = numbers, .groups = {2, 1, 4}} {
    const auto mixture = standard_normal_base(layout);
    std::vector<CoordinateShape> shapes{
        {},
        {.heap = 1, .noise_mean = 0.2, .noise_deviation = 0.9, .edges = cells(60)},
        {.edges = cells(120)}};
    shapes.resize(numbers);
    rows = mixture->draw(300, generator);
    const auto plan = plan_autoregression(
        rows, {.rows = rows, .mixture = mixture, .generator = generator, .shapes = shapes},
        generator);
    parameters = plan.starts[0];
    parameters.weights += 0.05 * at::randn(parameters.weights.sizes(), generator);
    base = std::make_shared<AutoregressiveBase>(parameters, plan.colouring, plan.centres, mixture);
    base->set_mixture_share(0.2);
  }

  /// Every other stretch from −2 to 2.
  static std::vector<double> cells(std::int64_t count) {
    return to_vector(at::linspace(-2, 2, 2 * count));
  }

  Generator generator = seeded_generator(0);
  Layout layout;
  Tensor rows;
  AutoregressionParameters parameters;
  std::shared_ptr<AutoregressiveBase> base;
};

}  // namespace ergon::test
