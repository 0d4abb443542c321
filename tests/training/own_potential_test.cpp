#include "archive/archive.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

/// A Gaussian of the columns in reverse, which an integer buffer picks.
struct Reversed final : Potential {
  explicit Reversed(std::int64_t columns, std::int64_t scales)
      : order(register_buffer("order", at::arange(columns).flip(0))),
        log_scales(register_parameter("log_scales", at::zeros({scales}))) {}

  Tensor forward(const Tensor& x) override {
    return (x.index_select(1, order) * log_scales.exp()).square().sum(1) / 2;
  }

  Tensor order;
  Tensor log_scales;
};

struct Tilt final : Potential {
  Tensor slopes = register_parameter("slopes", at::full({2}, 0.5));
  Tensor forward(const Tensor& x) override { return x.mv(slopes); }
};

struct Centred final : Potential {
  Tensor scale = register_parameter("scale", at::full({1}, 5.0));
  Tensor forward(const Tensor& x) override { return scale * (x - x.mean(0)).square().sum(1); }
};

struct Noisy final : Potential {
  Tensor scale = register_parameter("scale", at::ones({1}));
  Tensor forward(const Tensor& x) override {
    return scale * x.square().sum(1) + at::randn({x.size(0)}, generator);
  }
  Generator generator = seeded_generator(1);
};

class OwnPotential : public testing::Test {
 protected:
  [[nodiscard]] std::string refused(const std::shared_ptr<Potential>& potential) const {
    return refusal([&] { std::ignore = train(rows, potential, options); });
  }

  Scratch folder;
  Tensor rows = at::randn({400, 2}, seeded_generator(0), at::kDouble);
  TrainOptions options{.steps = 5, .checkpoint = folder / "run", .resume = true};
};

TEST_F(OwnPotential, KeepsItsIntegerBuffersThroughAFile) {
  const auto model = train(rows, std::make_shared<Reversed>(2, 2), options).model;
  model.save(folder / "m.pt");
  EXPECT_TRUE(near(Model::load(folder / "m.pt").energy(rows), model.energy(rows), 1e-12));
}

TEST_F(OwnPotential, ASecondRunLeavesTheFirstModelAlone) {
  const auto potential = std::make_shared<Reversed>(2, 2);
  const auto model = train(rows, potential, options).model;
  const auto before = model.energy(rows);
  EXPECT_THAT(refused(potential), HasSubstr("make a new one"));
  EXPECT_TRUE(model.energy(rows).equal(before));
}

TEST_F(OwnPotential, CanCorrectTheBase) {
  // By itself a tilt has no finite Z.
  const TrainOptions still{.preprocess = "none", .steps = 0};
  auto over = still;
  over.over_base = true;
  train(rows, std::make_shared<Tilt>(), over).model.save(folder / "m.pt");
  const auto tilted = Model::load(folder / "m.pt");
  const auto base = train(rows, still).model;
  EXPECT_TRUE(near(tilted.energy(rows), base.energy(rows) + 16 * (rows.sum(1) / 32).tanh(), 1e-6));
  EXPECT_TRUE(tilted.summary().log_z.trusted);
  const auto draws = base.sample(40000);
  EXPECT_TRUE(near(tilted.sample(8000).mean(0),
                   draws.t().mv((-16 * (draws.sum(1) / 32).tanh()).softmax(0)), 0.05));

  over.steps = 400;
  const auto tilt = std::make_shared<Tilt>();
  EXPECT_GT(train(rows, tilt, over).summary.chains.jump_acceptance, 0.7);
  EXPECT_LT(scalar(tilt->slopes.abs().max()), 0.3);
  EXPECT_THAT(refusal([&] { std::ignore = train(rows, over); }),
              HasSubstr("a potential of your own"));
}

TEST_F(OwnPotential, ItsFailureNamesTheShape) {
  EXPECT_THAT(refused(std::make_shared<Reversed>(3, 3)),
              HasSubstr("the potential fails on [3, 2]"));
}

TEST_F(OwnPotential, MustBeAFunctionOfOneRow) {
  EXPECT_THAT(refused(std::make_shared<Centred>()), HasSubstr("in another batch"));
  EXPECT_THAT(refused(std::make_shared<Noisy>()), HasSubstr("in another batch"));
}

TEST_F(OwnPotential, AnotherCannotResumeItsRun) {
  std::ignore = train(rows, std::make_shared<Reversed>(2, 2), options);
  EXPECT_THAT(refused(std::make_shared<Reversed>(2, 1)),
              HasSubstr("shapes was [[2]] and is now [[1]]"));
}

TEST_F(OwnPotential, ItsBuffersKeepTheirTypesInTheFile) {
  const auto potential = std::make_shared<Reversed>(2, 2);
  const NamedTensors buffers{{"mask", at::arange(3) > 0},
                             {"small", at::arange(-2, 1, at::kChar)},
                             {"short", at::arange(-2, 1, at::kShort)},
                             {"index", at::arange(-2, 1, at::kInt)}};
  for (const auto& [name, tensor] : buffers) potential->register_buffer(name, tensor.clone());
  train(rows, potential, options).model.save(folder / "m.pt");
  const auto archive = read_archive(folder.read("m.pt"), "m.pt");
  for (const auto& [name, tensor] : buffers) {
    const auto& stored = archive.tensors.at("potential.own." + name);
    ASSERT_EQ(stored.scalar_type(), tensor.scalar_type()) << name;
    EXPECT_TRUE(stored.equal(tensor)) << name;
  }
}

}  // namespace
}  // namespace ergon::test
