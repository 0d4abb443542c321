// Trains a density on sensor readings, saves it, loads it again and scores two new readings.
// It links ergon::ergon.

#include <ergon/ergon.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: example_library MODEL.pt\n";
    return 2;
  }
  at::manual_seed(1);
  const auto temperature = 60 + 5 * at::randn({3000});
  const auto pressure = 2 + 0.004 * (temperature - 60).square() + 0.02 * at::randn({3000});
  const auto rows = at::stack({temperature, pressure}, 1);

  const auto result = ergon::train(rows, {.columns = {"temperature", "pressure"}, .seed = 1});
  result.model.save(argv[1]);

  // Each value in the second reading is ordinary. The pair is not.
  const auto model = ergon::Model::load(argv[1]);
  const auto p_values = model.p_value(at::tensor({65.0, 2.1, 60.0, 2.2}).view({2, 2}));
  std::cout << "ordinary reading: p = " << p_values[0].item<double>() << '\n'
            << "strange reading:  p = " << p_values[1].item<double>() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
