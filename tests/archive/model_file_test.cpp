#include <caffe2/serialize/inline_container.h>

#include "archive/archive.hpp"
#include "models/registry.hpp"
#include "rows/model.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class ModelFile : public testing::Test {
 protected:
  ModelFile() { moons_model().save(folder / "m.pt"); }

  [[nodiscard]] std::string refusal_of(std::string_view bytes) const {
    return refusal([&] { std::ignore = Model::load(folder.write("bad.pt", bytes)); });
  }

  /// The file with a changed description, and a checksum to match.
  [[nodiscard]] std::string edited(const std::function<void(nlohmann::json&)>& edit,
                                   bool with_script = false) const {
    auto archive = read_archive(folder.read("m.pt"), "m.pt");
    edit(archive.description);
    return write_archive(archive, with_script ? folder.read("m.pt") : "");
  }

  Scratch folder;
  Tensor x = toy_rows("moons", 50, 5);
};

TEST_F(ModelFile, EveryPotentialLoadsAsItWasSaved) {
  for (const auto& name : names_in(potential_kinds())) {
    const auto model =
        train(toy_rows("moons", 400), {.potential = name, .hidden = {16, 8}, .steps = 40}).model;
    model.save(folder / "m.pt");
    const auto loaded = Model::load(folder / "m.pt");
    EXPECT_TRUE(loaded.log_prob(x).equal(model.log_prob(x))) << name;
    EXPECT_TRUE(loaded.p_value(x).equal(model.p_value(x))) << name;
    EXPECT_TRUE(loaded.sample(10, 1).equal(model.sample(10, 1))) << name;
    EXPECT_EQ(loaded.describe(), model.describe()) << name;
  }
}

TEST_F(ModelFile, LoadsWithoutItsScript) {
  const auto bytes = edited([](auto&) {});
  ASSERT_THAT(bytes, Not(HasSubstr("data.pkl")));
  EXPECT_TRUE(Model::load(folder.write("bare.pt", bytes)).energy(x).equal(moons_model().energy(x)));
}

TEST_F(ModelFile, AnUntrustedLogZGivesNoDensities) {
  const auto model = Model::load(
      folder.write("m.pt", edited([](auto& d) { d["summary"]["log_z"]["trusted"] = false; })));
  EXPECT_THAT(refusal([&] { std::ignore = model.log_prob(x); }), HasSubstr("cannot be trusted"));
  EXPECT_TRUE(model.energy(x).equal(moons_model().energy(x)));
}

TEST_F(ModelFile, RefusesOtherFiles) {
  EXPECT_THAT(refusal_of(""), HasSubstr("empty"));
  EXPECT_THAT(refusal_of("x,y\n1,2\n"), AllOf(HasSubstr("bad.pt"), HasSubstr("another kind")));
  torch::jit::Module("Other").save(folder / "other.pt");
  EXPECT_THAT(refusal_of(folder.read("other.pt")), HasSubstr("no ergon.json"));
}

TEST_F(ModelFile, RefusesANewerFormat) {
  caffe2::serialize::PyTorchStreamWriter writer((folder / "new.pt").string());
  const std::string description = R"({"format_version": 1000})";
  writer.writeRecord("extra/ergon.json", description.data(), description.size());
  writer.writeEndOfFile();
  EXPECT_THAT(refusal_of(folder.read("new.pt")), HasSubstr("Upgrade Ergon"));
}

TEST_F(ModelFile, RefusesDeclaredSizesPastTheLimits) {
  EXPECT_THAT(refusal_of(edited([](auto& d) { d["architecture"]["inputs"] = 1 << 30; })),
              HasSubstr("limits"));
  EXPECT_THAT(refusal_of(edited([](auto& d) { d["architecture"]["hidden"][0] = 1 << 30; })),
              HasSubstr("limits"));
}

TEST_F(ModelFile, PValuesAreUniformOnFreshRows) {
  const auto p = moons_model().p_value(toy_rows("moons", 20000, 6));
  const auto held_out = static_cast<double>(moons_model().summary().validation_rows);
  for (const double level : {0.05, 0.5}) {
    EXPECT_NEAR(scalar((p <= level).mean(at::kDouble)), level,
                4 * std::sqrt(level * (1 - level) / held_out));
  }
  EXPECT_DOUBLE_EQ(scalar(moons_model().p_value(at::full({1, 2}, 50.0, at::kDouble))),
                   1 / (held_out + 1));
}

TEST_F(ModelFile, RoundingDoesNotMoveAReferenceRowsPValue) {
  const auto& model = moons_model();
  const auto& rows = model.stored().references;
  EXPECT_TRUE(model.p_value(rows * (1 + 1e-14)).equal(model.p_value(rows * (1 - 1e-14))));
}

/// Independent logistic columns with learned locations and scales.
class Logistic final : public Potential {
 public:
  explicit Logistic(bool bakes_in_size)
      : bakes_in_size_(bakes_in_size),
        location_(register_parameter("class", at::zeros({1}))),
        log_scale_(register_parameter("0", at::zeros({1}))) {}

  Tensor forward(const Tensor& x) override {
    const auto u = (x - location_) / log_scale_.exp();
    const auto energy = (at::softplus(u) + at::softplus(-u)).sum(1);
    return bakes_in_size_ ? energy.view({x.size(0)}) : energy;
  }

 private:
  bool bakes_in_size_;
  Tensor location_;
  Tensor log_scale_;
};

TEST_F(ModelFile, AUsersPotentialTrainsSavesAndLoads) {
  const auto uniform = at::rand({8000, 1}, seeded_generator(0), at::kDouble);
  const auto rows = 7 + 3 * uniform.logit();
  const auto model = train(rows, std::make_shared<Logistic>(false),
                           {.preprocess = "whiten", .learning_rate = 0.02, .steps = 300})
                         .model;
  EXPECT_NEAR(scalar(model.log_prob(rows).mean()),
              scalar((uniform * (1 - uniform) / 3).log().mean()), 0.005);

  model.save(folder / "own.pt");
  Model::load(folder / "own.pt").save(folder / "again.pt");
  const auto loaded = Model::load(folder / "again.pt");
  EXPECT_TRUE(near(loaded.score(rows), model.score(rows), 1e-12));
  EXPECT_NEAR(scalar(loaded.sample(4000).mean()), 7, 0.5);
}

TEST_F(ModelFile, ATraceThatBakesInTheBatchSizeIsRefused) {
  EXPECT_THAT(
      refusal([&] {
        train(x, std::make_shared<Logistic>(true), {.steps = 1}).model.save(folder / "own.pt");
      }),
      HasSubstr("cannot be exported"));
}

TEST_F(ModelFile, AnInconsistentOneIsRefusedWithTheCause) {
  EXPECT_THAT(refusal_of(edited([](auto& d) { d["architecture"]["potential"] = "unheard-of"; })),
              HasSubstr("no potential called \"unheard-of\""));
  EXPECT_THAT(refusal_of(edited([](auto& d) { d.erase("drawing"); })), HasSubstr("drawing"));
  EXPECT_THAT(refusal_of(edited([](auto& d) { d["architecture"]["hidden"].push_back(8); })),
              HasSubstr("no tensor potential.network.bias2"));
}

TEST_F(ModelFile, EveryBaseLoadsAsItWasSaved) {
  auto rows = toy_rows("moons", 400);
  rows.slice(0, 0, 100).select(1, 0).fill_(NAN);
  for (const auto& name : names_in(base_kinds())) {
    const auto model = train(rows, {.base = name, .hidden = {8}, .steps = 20}).model;
    model.save(folder / "m.pt");
    EXPECT_TRUE(Model::load(folder / "m.pt").energy(x).equal(model.energy(x))) << name;
  }
}

}  // namespace
}  // namespace ergon::test
