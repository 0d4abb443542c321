#include "core/device.hpp"

#include <torch/csrc/jit/serialization/import.h>

#include "core/cores.hpp"
#include "ergon/potential.hpp"
#include "sampling/sampler.hpp"
#include "services/load.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_device.hpp"

namespace ergon::test {
namespace {

class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda" && !at::hasCUDA()) GTEST_SKIP() << "There is no GPU.";
    name = GetParam() == "cuda" ? "cuda" : simulated_device();
  }

  std::string name;
  Scratch folder;
};

INSTANTIATE_TEST_SUITE_P(Each, OnDevice, testing::Values("simulated", "cuda"),
                         [](const auto& info) { return info.param; });

TEST_P(OnDevice, ATableTrainsAsWellAsOnACpuAndResumesOnOne) {
  const auto rows = toy_rows("moons", 2000);
  rows.slice(0, 0, 100).select(1, 0).fill_(NAN);
  TrainOptions options{
      .base = "gaussian", .hidden = {32, 32}, .steps = 150, .checkpoint = folder / "run"};
  const auto on_cpu = train(rows, options).summary;
  options.device = name;
  const auto [model, summary] = train(rows, options);
  EXPECT_GT(summary.gain.value, 0.5);
  EXPECT_NEAR(summary.gain.value, on_cpu.gain.value, 0.1);
  model.save(folder / "m.pt");
  EXPECT_TRUE(Model::load(folder / "m.pt").energy(rows).equal(model.energy(rows)));

  options.device = "cpu";
  options.resume = true;
  EXPECT_NEAR(train(rows, options).summary.gain.value, summary.gain.value, 0.02);
}

TEST_P(OnDevice, TheAutoregressiveBaseIsCorrectedScoredAndDrawn) {
  auto rows = toy_rows("moons", 1000);
  rows = at::cat({rows, (rows.slice(1, 1) > 0.25).to(rows.dtype())}, 1);
  const auto [model, summary] = train(rows, {.base = "autoregressive",
                                             .hidden = {8},
                                             .steps = 10,
                                             .device = name,
                                             .levels = {{}, {}, {"low", "high"}}});
  EXPECT_EQ(summary.rollbacks, 0);
  model.save(folder / "m.pt");
  const auto moved = std::get<Model>(load_model(folder / "m.pt", name));
  EXPECT_TRUE(near(moved.log_prob(rows), model.log_prob(rows), 1e-9));
  EXPECT_TRUE(near(moved.sample(1000).mean(0), rows.mean(0), 0.15));
  const auto holed = rows.slice(0, 0, 10).index_fill(1, at::tensor({1L}), NAN);
  EXPECT_TRUE(near(moved.log_prob(holed), model.log_prob(holed), 1e-4));
}

TEST_P(OnDevice, EveryWayToTrainKeepsToTheDevice) {
  const auto rows = toy_rows("moons", 300);
  for (auto options : std::vector<TrainOptions>{{.potential = "mlp", .sampler = "hmc"},
                                                {.potential = "mixture", .objective = "cd"},
                                                {.potential = "gaussian", .objective = "sliced"}}) {
    options.hidden = {8};
    options.steps = 3;
    options.device = name;
    EXPECT_EQ(train(rows, options).summary.rollbacks, 0);
  }
  const auto images = at::rand({12, 1, 8, 8}, seeded_generator(0)).unbind();
  for (const auto* potential : {"experts", "conv"}) {
    const auto prior = train_on_images(
        images, {.potential = potential, .chain_steps = 2, .steps = 3, .device = name});
    EXPECT_EQ(prior.summary().rollbacks, 0);
    prior.save(folder / "p.pt");
    const auto moved = std::get<ImagePrior>(load_model(folder / "p.pt", name));
    EXPECT_TRUE(near(moved.energy(at::stack(images)), prior.energy(at::stack(images)), 1e-2));
    EXPECT_TRUE(moved.sample(2).isfinite().all().item<bool>());
  }
  const auto whole = at::rand({40, 1, 8, 8}, seeded_generator(0));
  const auto deep = train_on_images(
      whole.unbind(), {.steps = 5, .device = name, .labels = std::vector<std::string>(40, "a")});
  deep.save(folder / "p.pt");
  const auto moved = std::get<ImagePrior>(load_model(folder / "p.pt", name));
  EXPECT_TRUE(near(moved.anomaly(whole), deep.anomaly(whole), 1e-2));
  EXPECT_TRUE(moved.sample(2, 0, "a").isfinite().all().item<bool>());
}

TEST_P(OnDevice, AnOwnPotentialsIndicesGoWithIt) {
  torch::jit::Module module("Swapped");
  module.register_parameter("w", at::ones({2}).requires_grad_(), /*is_buffer=*/false);
  module.register_buffer("order", at::tensor({1L, 0L}));
  module.define(
      "def forward(self, x):\n  return (x.index_select(1, self.order) * self.w).square().sum(1)\n");
  module.save(folder / "own.pt");
  const auto rows = toy_rows("moons", 300);
  const auto model =
      train(rows, load_potential(folder / "own.pt"), {.steps = 3, .device = name}).model;
  EXPECT_TRUE(model.energy(rows).isfinite().all().item<bool>());
}

TEST_P(OnDevice, ALogsNetworkTrains) {
  const auto trained =
      train(curved_log(1000, 0), {.hidden = {32, 32}, .steps = 300, .device = name, .time = "x1"});
  EXPECT_GT(trained.summary.gain.value, 0.5);
}

TEST_P(OnDevice, APredictorTrains) {
  const auto likelihood = [](const std::string& device) {
    return train(toy_rows("moons", 1600),
                 {.hidden = {16}, .steps = 200, .device = device, .targets = {"x2"}})
        .summary.validation_log_likelihood.value;
  };
  EXPECT_NEAR(likelihood(name), likelihood("cpu"), 0.15);
}

TEST_P(OnDevice, SeveralTargetsTrainWithACorrectionOrAnOwnEnergy) {
  torch::jit::Module module("Bowl");
  module.register_parameter("w", at::ones({2}).requires_grad_(), /*is_buffer=*/false);
  module.define("def forward(self, x, context):\n  return (x * self.w).square().sum(1)\n");
  module.save(folder / "own.pt");
  const auto rows = at::cat({toy_rows("moons", 1600), toy_rows("moons", 1600, 1)}, 1);
  const TrainOptions options{.base = "gaussian",
                             .hidden = {8},
                             .time_limit = std::chrono::seconds(4),
                             .device = name,
                             .targets = {"x3", "x4"}};
  for (const auto& [model, summary] :
       {train(rows, options), train(rows, load_potential(folder / "own.pt"), options)})
    EXPECT_GT(scalar(model.log_prob(rows).mean()), -3);
}

TEST_P(OnDevice, ACpusModelScoresAndDraws) {
  moons_model().save(folder / "m.pt");
  const auto moved = std::get<Model>(load_model(folder / "m.pt", name));
  const auto x = toy_rows("moons", 2000, 1);
  EXPECT_TRUE(near(moved.log_prob(x), moons_model().log_prob(x), 1e-9));
  EXPECT_TRUE(near(moved.score(x), moons_model().score(x), 1e-9));
  EXPECT_TRUE(near(moved.sample(2000).mean(0), x.mean(0), 0.1));

  auto script = torch::jit::load(folder / "m.pt");
  script.to(find_device(name));
  const auto there = x.to(find_device(name));
  EXPECT_TRUE(near(script.run_method("log_prob", there).toTensor().cpu(), moved.log_prob(x), 1e-9));
  EXPECT_TRUE(near(script.run_method("score", there).toTensor().cpu(), moved.score(x), 1e-9));
}

TEST(Devices, NoStepOfAChainWaitsForTheHost) {
  const auto device = find_device(simulated_device());
  const auto potential = perturbed_potential("neural", 3);
  potential->to(device);
  const auto target = make_target(*potential);
  auto generator = generator_on(device, 0);
  for (const auto& name : names_in(sampler_kinds())) {
    auto x = at::randn({8, 3}, generator, at::device(device));
    const auto before = simulated_transfers();
    step(*make_sampler(name, {.steps = 10}), *target, x, generator);
    EXPECT_EQ(x.device(), device) << name;
    // A path must tell the host where it turns, and a ladder reads a rate for each rung.
    if (name == kNuts || name == kTempered) continue;
    // The one is for the acceptance rate, at the end.
    EXPECT_EQ(simulated_transfers() - before, 1) << name;
  }
}

TEST(Devices, ARankCountsFromTheFirstOnItsOwnMachine) {
  setenv("SLURM_LOCALID", "1", /*replace=*/1);
  const auto rank = local_rank();
  unsetenv("SLURM_LOCALID");
  EXPECT_EQ(rank, 1);
  EXPECT_EQ(local_rank(), std::nullopt);
}

}  // namespace
}  // namespace ergon::test
