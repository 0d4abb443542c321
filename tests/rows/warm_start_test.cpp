#include "tests/support/columns.hpp"

namespace ergon::test {
namespace {

class WarmStart : public testing::Test {
 protected:
  WarmStart() { moons_model().save(old); }

  Scratch folder;
  std::string old = folder / "old.pt";
};

TEST_F(WarmStart, KeepsWhatTheOldModelLearnt) {
  const auto few = toy_rows("moons", 150, 1);
  const auto held_out = toy_rows("moons", 3000, 2);
  const auto continued = train(few.flip(1), {.columns = {"y", "x"}, .init = old}).model;
  EXPECT_THAT(continued.columns(), ElementsAre("x", "y"));
  const double likelihood = scalar(continued.log_prob(held_out).mean());
  EXPECT_NEAR(likelihood, scalar(moons_model().log_prob(held_out).mean()), 0.06);
  EXPECT_GT(likelihood, scalar(train(few).model.log_prob(held_out).mean()) + 0.1);
}

TEST_F(WarmStart, KeepsTheColumnsNetworks) {
  const auto first =
      train(toy_rows("moons", 3000), {.base = "autoregressive", .hidden = {8}, .steps = 0}).model;
  first.save(old);
  const auto continued = train(toy_rows("moons", 300, 1), {.steps = 0, .init = old}).model;
  EXPECT_EQ(continued.summary().baseline, "autoregressive");
  const auto x = toy_rows("moons", 3000, 2);
  EXPECT_NEAR(scalar(continued.log_prob(x).mean()), scalar(first.log_prob(x).mean()), 0.05);
}

TEST_F(WarmStart, FollowsRowsThatHaveMoved) {
  const auto moved = [](int seed) { return toy_rows("moons", 2000, seed) + row_of({0.5, 0.4}); };
  const auto model = train(moved(1), {.columns = {"x", "y"}, .steps = 500, .init = old}).model;
  EXPECT_GT(share(moons_model().anomaly(moved(2)) > 2), 0.3);
  EXPECT_LT(share(model.anomaly(moved(2)) > 2), 0.025);
  EXPECT_NEAR(scalar(model.log_prob(moved(2)).mean()),
              moons_model().summary().validation_log_likelihood.value, 0.12);
}

TEST_F(WarmStart, MatchesLevelsByNameAndStartsAfreshForANewOne) {
  const auto kind = (uniforms(600, 0) < 0.5).to(at::kDouble);
  const auto size = 8 * kind + normals(600, 1);
  train(table_of({kind, size}), {.steps = 0, .levels = {{"a", "b"}, {}}}).model.save(old);
  for (const auto& levels : {std::vector<std::string>{"b", "a"}, {"b", "c"}}) {
    const auto model =
        train(table_of({1 - kind, size}), {.steps = 0, .levels = {levels, {}}, .init = old}).model;
    EXPECT_EQ(model.levels()[0][1], "b");
    EXPECT_GT(scalar(model.p_value(row_of({1, 8}))), 0.3);
    EXPECT_EQ(testing::Value(model.summary().notices, Contains(HasSubstr("has not seen"))),
              levels[1] == "c");
  }
}

TEST_F(WarmStart, RefusesWhatItCannotContinue) {
  const auto rows = toy_rows("moons", 100);
  EXPECT_THAT(refusal([&] { std::ignore = train(rows, {.columns = {"x", "z"}, .init = old}); }),
              HasSubstr("\"y\""));
  EXPECT_THAT(refusal([&] {
                std::ignore = train(rows, {.columns = {"x", "y"}, .hidden = {3}, .init = old});
              }),
              HasSubstr("Leave those out"));
  fit(rows, {}).model.save(old);
  EXPECT_THAT(refusal([&] { std::ignore = train(rows, {.init = old}); }), HasSubstr("is not one"));
}

}  // namespace

}  // namespace ergon::test
