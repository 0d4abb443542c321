// Prints millions of chain-steps a second on one thread, through the path that training uses.

#include <ATen/Parallel.h>

#include <chrono>
#include <iostream>

#include "models/registry.hpp"
#include "sampling/sampler.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kChains = 256;
constexpr std::int64_t kSteps = 100;
constexpr std::int64_t kBaseComponents = 32;

double steps_per_second(const Architecture& architecture, std::string_view sampler_name) {
  auto generator = seeded_generator(0);
  const auto inputs = architecture.inputs;
  const MixtureParameters base{
      .weights = at::full({kBaseComponents}, 1.0 / kBaseComponents, at::kDouble),
      .means = at::randn({kBaseComponents, inputs}, generator, at::kDouble),
      .covariances = at::eye(inputs, at::kDouble).repeat({kBaseComponents, 1, 1})};
  const auto potential = find_potential(architecture.potential).make(architecture, base, generator);
  potential->named_parameters()["network.readout"].detach().normal_(0, 0.05, generator);
  const auto sampler = make_sampler(sampler_name, {.steps = kSteps, .step_size = 0.01});

  using Clock = std::chrono::steady_clock;
  auto x = at::randn({kChains, inputs}, generator);
  std::chrono::duration<double> fastest = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
    const auto start = Clock::now();
    sampler->advance(*make_target(*potential), x, generator);
    fastest = std::min<std::chrono::duration<double>>(fastest, Clock::now() - start);
  }
  return kChains * kSteps / fastest.count();
}

}  // namespace
}  // namespace ergon

int main(int argc, char** argv) try {
  if (argc != 6) {
    std::cerr << "usage: ergon_bench POTENTIAL SAMPLER INPUTS WIDTH LAYERS\n";
    return 2;
  }
  at::set_num_threads(1);
  const ergon::Architecture architecture{
      .potential = argv[1],
      .inputs = std::stoi(argv[3]),
      .hidden = std::vector<std::int64_t>(std::stoi(argv[5]), std::stoi(argv[4]))};
  std::cout << ergon::steps_per_second(architecture, argv[2]) / 1e6 << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
