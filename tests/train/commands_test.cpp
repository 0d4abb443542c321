#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

using Commands = ProgramTest;

TEST_F(Commands, ToyTrainEvalAndInfoAgree) {
  ASSERT_EQ(shell("ergon toy moons -n 4000 -o a.csv").status, 0);
  const double truth =
      shell("ergon toy moons -n 2000 -o b.csv --seed 1 --json").json()["log_likelihood"];
  const auto trained = shell("ergon train a.csv -o m.pt");
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_THAT(trained.out, AllOf(HasSubstr("over the mixture alone"), HasSubstr("mixed: R-hat"),
                                 HasSubstr("no check of its fit found a fault")));
  EXPECT_THAT(trained.err, AllOf(HasSubstr("training"), Not(HasSubstr("\r"))));

  const auto evaluated = shell("ergon eval m.pt b.csv --json --quiet");
  EXPECT_EQ(evaluated.err, "");
  EXPECT_EQ(evaluated.json()["rows"], 2000);
  EXPECT_NEAR(evaluated.json()["log_likelihood"], truth, 0.05);
  const auto info = shell("ergon info m.pt --json").json();
  EXPECT_EQ(info["columns"], nlohmann::json({"x", "y"}));
  EXPECT_EQ(info["log_z"], evaluated.json()["log_z"]);
  EXPECT_EQ(info["log_z_error"], evaluated.json()["log_z_error"]);
}

TEST_F(Commands, EvalMatchesColumnsByNameAndKeepsRowOrder) {
  const auto& model = moons_model();
  model.save(folder / "m.pt");
  const auto x = toy_rows("moons", 30, 3);
  write_table(folder / "d.csv", {"other", "Y", "x"}, at::cat({at::zeros({30, 1}), x.flip(1)}, 1));
  ASSERT_EQ(shell("ergon eval m.pt d.csv -o rows.csv --score").status, 0);
  const auto table = read_table(folder / "rows.csv");
  EXPECT_THAT(table.columns,
              ElementsAre("energy", "log_density", "p_value", "score_x", "score_y", "anomaly"));
  EXPECT_TRUE(near(table.rows,
                   at::column_stack({model.energy(x), model.log_prob(x), model.p_value(x),
                                     model.score(x), model.anomaly(x)}),
                   1e-12));
}

TEST_F(Commands, SampleIsSeededAndCanBePiped) {
  moons_model().save(folder / "m.pt");
  const auto piped = shell("ergon sample m.pt -n 50 -o - --seed 4").out;
  shell("ergon sample m.pt -n 50 -o same.csv --seed 4; ergon sample m.pt -n 50 -o other.csv");
  EXPECT_EQ(piped, folder.read("same.csv"));
  EXPECT_NE(piped, folder.read("other.csv"));
  EXPECT_EQ(read_table(folder / "same.csv").rows.sizes(), at::IntArrayRef({50, 2}));
}

TEST_F(Commands, BadInputGetsStatusTwoAndLeavesTheModelAlone) {
  moons_model().save(folder / "m.pt");
  const auto model = folder.read("m.pt");
  write_table(folder / "good.csv", {"a", "b"}, toy_rows("moons", 100));
  folder.write("empty.csv", "");
  folder.write("word.csv", "x,y\n1,2\n3,four\n5,6\n");
  folder.write("infinite.csv", "x,y\n1,2\n3,inf\n");
  folder.write("few.csv", "x,y\n1,2\n3,5\n");

  EXPECT_THAT(complaint("ergon train absent.csv -o m.pt"), HasSubstr("absent.csv"));
  EXPECT_THAT(complaint("ergon train empty.csv -o m.pt"), HasSubstr("empty.csv is empty"));
  EXPECT_THAT(complaint("ergon train word.csv -o m.pt"), HasSubstr("line 3, column \"y\""));
  EXPECT_THAT(complaint("ergon train infinite.csv -o m.pt"), HasSubstr("infinite"));
  EXPECT_THAT(complaint("ergon train few.csv -o m.pt"),
              AllOf(HasSubstr("few.csv"), HasSubstr("at least 20")));
  EXPECT_THAT(complaint("ergon train good.csv -o absent/m.pt"), HasSubstr("cannot write"));
  EXPECT_THAT(complaint("ergon train good.csv -o good.csv"), HasSubstr("also an input"));
  EXPECT_THAT(complaint("ergon train good.csv -o m.pt --colour"), HasSubstr("--colour"));
  EXPECT_THAT(complaint("ergon train good.csv -o m.pt --steps -1"), HasSubstr("steps"));
  EXPECT_THAT(complaint("ergon eval m.pt good.csv"),
              HasSubstr(R"(no column "x", "y". Its columns are "a", "b")"));
  EXPECT_THAT(complaint("ergon eval m.pt word.csv -o rows.csv"), HasSubstr("line 3"));
  EXPECT_THAT(complaint("ergon info good.csv"), HasSubstr("not a whole Ergon file"));
  EXPECT_THAT(complaint("ergon fly"), HasSubstr("fly"));
  EXPECT_EQ(folder.read("m.pt"), model);
  EXPECT_FALSE(std::filesystem::exists(folder / "rows.csv"));
}

TEST_F(Commands, JsonHoldsUsageErrorsAndNotices) {
  EXPECT_THAT(shell("ergon train a.csv --json").json()["error"], HasSubstr("--output"));
  folder.write("a.csv", "x,site\n1.5,a\n2,b\n4,c\n");
  const auto fitted = shell("ergon fit normal a.csv -o m.pt --json --quiet").json();
  EXPECT_THAT(fitted["notices"].dump(), HasSubstr("site"));
  EXPECT_EQ(fitted["output"], "m.pt");
}

TEST_F(Commands, TheLogCanBePiped) {
  write_table(folder / "a.csv", {"x", "y"}, toy_rows("moons", 100));
  EXPECT_EQ(shell("ergon train a.csv -o m.pt --steps 2 --log - | tail -1").json()["step"], 2);
}

using Flags = ProgramTest;

TEST_F(Flags, StandInForTheLibrarysFieldsButNotInUsersText) {
  std::ignore = shell("ergon toy moons -n 50 -o d.csv");
  EXPECT_THAT(complaint("ergon train d.csv -o m.pt --learning-rate 0"),
              HasSubstr("--learning-rate is 0"));
  EXPECT_THAT(refusal([] { std::ignore = train(toy_rows("moons", 50), {.learning_rate = 0}); }),
              HasSubstr("`learning_rate` is 0"));
  folder.write("years.csv", "2019,2020\n1.5,2.5\n3.5,1.5\n");
  EXPECT_THAT(complaint("ergon fit normal years.csv -o m.pt"),
              HasSubstr("Pass --header or --no-header."));
  folder.write("odd.csv", "a,`steps`\n1.5,2\n2.5,oops\n3,1\n");
  EXPECT_THAT(complaint("ergon fit normal odd.csv -o m.pt"),
              HasSubstr("pass --ignore \"`steps`\""));
}

TEST_F(Flags, TakeSeedsOf64Bits) {
  EXPECT_NE(shell("ergon toy moons -n 2 -o - --seed 4294967297").out,
            shell("ergon toy moons -n 2 -o - --seed 1").out);
  EXPECT_THAT(complaint("ergon toy moons -o - --seed=-1"), HasSubstr("--seed"));
}

}  // namespace
}  // namespace ergon::test
