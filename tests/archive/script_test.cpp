#include <torch/csrc/jit/serialization/import.h>

#include <future>

#include "ergon/export.hpp"
#include "models/registry.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

torch::jit::Module exported(const Model& model) {
  const Scratch folder;
  model.save(folder / "m.pt");
  return torch::jit::load(folder / "m.pt");
}

void expect_agreement(torch::jit::Module& script, const Model& model, const Tensor& x) {
  const at::NoGradGuard no_grad;
  for (const auto& [method, expected] : NamedTensors{{"forward", model.energy(x)},
                                                     {"energy", model.energy(x)},
                                                     {"score", model.score(x)},
                                                     {"log_prob", model.log_prob(x)},
                                                     {"p_value", model.p_value(x)},
                                                     {"anomaly", model.anomaly(x)}}) {
    const auto actual = script.run_method(method, x).toTensor();
    EXPECT_EQ(actual.dtype(), x.dtype()) << method;
    EXPECT_TRUE(near(actual, expected, 1e-6)) << method;
    EXPECT_FALSE(at::GradMode::is_enabled()) << method;
  }
}

TEST(Script, AgreesAtAnyBatchSizeInBothTypes) {
  auto script = exported(moons_model());
  for (const std::int64_t rows : {1, 10000}) {
    for (const auto type : {at::kFloat, at::kDouble}) {
      expect_agreement(script, moons_model(), toy_rows("moons", rows, 5).to(type));
    }
  }
}

TEST(Script, AgreesForEveryPotential) {
  const auto rows = toy_rows("moons", 400).exp();
  for (const auto& name : names_in(potential_kinds())) {
    SCOPED_TRACE(name);
    const auto model = train(rows, {.potential = name, .hidden = {16}, .steps = 40}).model;
    auto script = exported(model);
    expect_agreement(script, model, rows + 0.01);
    EXPECT_THAT(to_header(model), HasSubstr("void sample("));
    EXPECT_THAT(to_onnx(model), HasSubstr("anomaly"));
  }
}

TEST(Script, AgreesFromSeveralThreadsAtOnce) {
  auto script = exported(moons_model());
  std::vector<std::future<void>> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.push_back(std::async(std::launch::async, [&script, caller] {
      for (int call = 0; call < 10; ++call)
        expect_agreement(script, moons_model(), toy_rows("moons", 1 + 50 * caller, call));
    }));
  }
  for (auto& caller : callers) caller.get();
}

TEST(Script, OnlyAUsersPotentialNeedsAutograd) {
  struct Bowl final : Potential {
    Tensor scale = register_parameter("scale", at::ones({2}));
    Tensor forward(const Tensor& x) override { return (x * scale).square().sum(1); }
  };
  const auto model = train(toy_rows("moons", 400), std::make_shared<Bowl>(), {.steps = 5}).model;
  auto own = exported(model);
  auto script = exported(moons_model());
  const c10::InferenceMode inference;
  const auto x = toy_rows("moons", 4);
  EXPECT_TRUE(near(script.run_method("score", x).toTensor(), moons_model().score(x), 1e-9));
  EXPECT_TRUE(near(own.run_method("energy", x).toTensor(), model.energy(x), 1e-9));
  EXPECT_THAT([&] { own.run_method("score", x); },
              testing::ThrowsMessage<std::exception>(HasSubstr("c10::InferenceMode guard(false)")));
  EXPECT_THAT(to_header(model), HasSubstr("void score("));
  const c10::InferenceMode guard(false);
  EXPECT_TRUE(near(own.run_method("score", x).toTensor(), model.score(x), 1e-9));
}

TEST(Script, RefusesTheWrongShape) {
  auto script = exported(moons_model());
  EXPECT_THAT([&] { script.run_method("score", at::zeros({3, 1})); },
              testing::ThrowsMessage<std::exception>(HasSubstr("[N, 2], but it is [3, 1]")));
}

TEST(Script, BothSamplersMatchQuadrature) {
  const auto& model = moons_model();
  const auto statistics = [&](const Tensor& x) {
    return at::cat({x, x.square(), model.energy(x).unsqueeze(1)}, 1);
  };
  const auto axis = at::linspace(-4, 5, 300, at::kDouble);
  const auto grid = at::cartesian_prod({axis, axis});
  const auto expected = model.log_prob(grid).softmax(0).matmul(statistics(grid));

  at::manual_seed(shifted_seed(0));
  for (const auto& draws :
       {exported(model).run_method("sample", 8000).toTensor(), model.sample(8000)}) {
    const auto values = statistics(draws);
    EXPECT_LT(scalar(((values.mean(0) - expected) / values.std(0)).abs().max()),
              4 / std::sqrt(8000));
    // The odd chain rejects every move, and two of those may have had one start.
    EXPECT_GT(std::get<0>(at::unique_dim(draws, 0)).size(0), 7990);
  }
}

}  // namespace
}  // namespace ergon::test
