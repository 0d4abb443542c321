// Usage: ergon_bench_nuts DENSITY SEED
// Runs one chain of NUTS for nuts.py, and prints its draws and their cost in gradients as JSON.

#include <iostream>
#include <nlohmann/json.hpp>

#include "core/tensor.hpp"
#include "ergon/samplers.hpp"

namespace {

using at::Tensor;

Tensor scaled(const Tensor& x) {
  return (x / at::logspace(-2, 2, x.size(1), 10, x.options())).square().sum(1) / 2;
}

Tensor correlated(const Tensor& x) {
  const auto innovations = x.slice(1, 1) - 0.9 * x.slice(1, 0, -1);
  return (x.select(1, 0).square() + innovations.square().sum(1) / 0.19) / 2;
}

Tensor banana(const Tensor& x) {
  const auto first = x.select(1, 0);
  return (first.square() + (x.select(1, 1) - first.square() / 2).square() / 0.25) / 2;
}

Tensor heavy(const Tensor& x) { return 3 * (x.square() / 5).log1p().sum(1); }

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, std::pair<ergon::Energy, std::int64_t>> densities{
      {"scaled", {scaled, 50}},
      {"correlated", {correlated, 20}},
      {"banana", {banana, 2}},
      {"heavy", {heavy, 10}}};
  const std::vector<std::string> arguments(argv, argv + argc);
  const auto& density = densities.at(arguments.at(1));
  ergon::SampleOptions options{.draws = 2000, .seed = std::stoull(arguments.at(2))};
  std::int64_t gradients = 0;
  options.progress = [&](const ergon::Progress& progress) {
    if (progress.done == options.warm_up) gradients = 0;
    return true;
  };
  const auto counted = [&](const Tensor& x) {
    gradients += x.requires_grad() ? x.size(0) : 0;
    return density.first(x);
  };
  const auto samples =
      ergon::draw_samples(counted, at::full({1, density.second}, 0.5, at::kDouble), options);
  std::cout << nlohmann::json{{"gradients", gradients}, {"draws", ergon::to_vector(samples.draws)}};
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
