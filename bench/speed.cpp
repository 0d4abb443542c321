// The library's side of speed.py and python.py. A rate is the best of a second's repeats, on the
// paths that training uses.

#include <ATen/Parallel.h>

#include <iostream>

#include "core/deadline.hpp"
#include "ergon/io.hpp"
#include "ergon/model.hpp"
#include "models/registry.hpp"
#include "rows/table/examples.hpp"
#include "sampling/sampler.hpp"
#include "training/optimiser.hpp"
#include "training/run.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kChains = 256;
constexpr std::int64_t kSteps = 100;
constexpr std::int64_t kUpdates = 16;
constexpr std::int64_t kBaseComponents = 32;

double calls_a_second(const std::function<void()>& work) {
  double fastest = HUGE_VAL;
  for (const Deadline deadline(1); deadline.seconds_left() > 0;) {
    const double start = Deadline::now();
    work();
    fastest = std::min(fastest, Deadline::now() - start);
  }
  return 1 / fastest;
}

MixtureParameters random_base(std::int64_t inputs, Generator& generator) {
  return {.weights = at::full({kBaseComponents}, 1.0 / kBaseComponents, at::kDouble),
          .means = at::randn({kBaseComponents, inputs}, generator, at::kDouble),
          .covariances = at::eye(inputs, at::kDouble).repeat({kBaseComponents, 1, 1})};
}

double langevin_steps(const Architecture& architecture, Generator& generator) {
  const auto potential = find_potential("mlp").make(
      {.architecture = architecture, .base = nullptr, .generator = generator});
  potential->named_parameters()["network.readout"].detach().normal_(0, 0.05, generator);
  const auto sampler = make_sampler("ula", {.steps = kSteps, .step_size = 0.01});
  ChainState x{.position = at::randn({kChains, architecture.inputs}, generator)};
  return kChains * kSteps *
         calls_a_second([&] { sampler->step(*make_target(*potential), x, generator); });
}

double updates(const Architecture& architecture, Generator& generator) {
  const auto base = std::make_shared<GaussianMixture>(random_base(architecture.inputs, generator));
  const auto potential = find_potential("neural").make(
      {.architecture = architecture, .base = base, .generator = generator});
  const auto sampler = with_jumps(make_sampler("mala", {.steps = 3}), base, 2);
  const auto rows = base->draw(64 * kChains, generator).to(at::kDouble);
  Notices notices;
  const auto data = prepare_data(rows, {.preprocess = "none"}, generator, notices);
  const Completer completer(*base, data.schema->whitening(), at::kFloat);
  TableExamples examples(
      *potential, LikelihoodMonitor(data, make_target(*potential), *base, completer, {}, generator),
      Batches(data.training, completer, 0, at::kCPU));
  PotentialObjective objective(examples, find_loss("contrastive"), {}, *sampler,
                               base->draw(TrainingMethod::kChainBatches * kChains, generator));
  Optimiser optimiser(objective.parameters(), 0.1);
  std::int64_t step = 0;
  return kUpdates * calls_a_second([&] {
           for (std::int64_t i = 0; i < kUpdates; ++i)
             optimiser.step(objective.gradient(step++, generator), 1e-3);
         });
}

double sgemm_flops(Generator& generator) {
  constexpr std::int64_t kSide = 1536;
  const auto a = at::randn({kSide, kSide}, generator);
  auto product = at::empty_like(a);
  return 2.0 * kSide * kSide * kSide * calls_a_second([&] { at::mm_out(product, a, a); });
}

double seconds_to_score(const Model& model, const Tensor& rows) {
  const double start = Deadline::now();
  std::ignore = model.log_prob(rows);
  return Deadline::now() - start;
}

double measure(const std::vector<std::string>& words) {
  if (words.size() == 3 && words[0] == "log_prob")
    return seconds_to_score(Model::load(words[1]), read_table(words[2]).rows);
  if (words.size() != 5)
    throw bad_input(
        "usage: ergon_bench langevin|update|sgemm INPUTS WIDTH LAYERS THREADS, or log_prob MODEL "
        "ROWS");
  at::set_num_threads(std::stoi(words[4]));
  const Architecture architecture{
      .potential = {},
      .inputs = std::stoi(words[1]),
      .hidden = std::vector<std::int64_t>(std::stoi(words[3]), std::stoi(words[2]))};
  auto generator = seeded_generator(0);
  if (words[0] == "sgemm") return sgemm_flops(generator);
  return (words[0] == "update" ? updates : langevin_steps)(architecture, generator);
}

}  // namespace
}  // namespace ergon

int main(int argc, char** argv) try {
  std::cout << ergon::measure({argv + 1, argv + argc}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
