#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class Gaps : public ProgramTest {
 protected:
  Gaps() { moons_model().save(folder / "m.pt"); }
};

TEST_F(Gaps, EvalKeepsARowForEachAndReadsStandardInput) {
  folder.write("d.csv", "y,x\n0.5,NA\n?,?\n0.25,1\n");
  ASSERT_EQ(shell("gzip -c d.csv | ergon eval m.pt - -o rows.parquet").status, 0);
  const auto x = at::tensor({double{NAN}, 0.5, double{NAN}, double{NAN}, 1.0, 0.25}).view({3, 2});
  const auto& model = moons_model();
  EXPECT_TRUE(
      near(read_table(folder / "rows.parquet").rows,
           at::stack({model.energy(x), model.log_prob(x), model.p_value(x), model.anomaly(x)}, 1),
           1e-6));  // A pipe's rows come in other blocks, and gaps are integrated in float32.
}

TEST_F(Gaps, RowsWithNoValuesDoNotChangeAMeanLikelihood) {
  const std::string rows = "x,y\n1,0.25\n0.5,NA\n-0.5,1\n0,0.75\n";
  folder.write("some.csv", rows);
  folder.write("more.csv", rows + "NA,NA\n");
  for (const auto* command : {"ergon eval m.pt --json", "ergon fit normal -o n.pt --json"}) {
    const auto some = shell(fmt::format("{} some.csv", command)).json();
    const auto more = shell(fmt::format("{} more.csv", command)).json();
    EXPECT_NEAR(more["log_likelihood"].get<double>(), some["log_likelihood"].get<double>(), 1e-9);
    EXPECT_THAT(some["notices"].dump(), HasSubstr("missing"));
    EXPECT_THAT(more["notices"].dump(), HasSubstr("1 of 5 rows, which have no values"));
  }
}

TEST_F(Gaps, ImputeLeavesEveryOtherCellAsItWas) {
  folder.write("d.csv", "code;x;y;note\n007;2,00;NA;\"a;b\"\n008;1,5e0;-0,50;=1+1\n");
  EXPECT_EQ(shell("ergon impute m.pt d.csv -o out.csv --json").json()["filled"], 1);
  EXPECT_THAT(folder.read("out.csv"),
              testing::MatchesRegex("code;x;y;note;x_low;x_high;y_low;y_high\n"
                                    "007;2,00;0,[0-9]+;\"a;b\";;;-?0,[0-9]+;0,[0-9]+\n"
                                    "008;1,5e0;-0,50;'=1\\+1;;;;\n"));
  ASSERT_EQ(shell("ergon impute m.pt d.csv -o out.parquet").status, 0);
  const ReadOptions numbers{.columns = {"x", "y"}};
  EXPECT_TRUE(near(read_table(folder / "out.parquet", numbers).rows,
                   read_table(folder / "out.csv", numbers).rows, 0));
}

TEST_F(Gaps, SampleTakesGivenValues) {
  ASSERT_EQ(shell("ergon sample m.pt -n 500 -o s.csv --given X=-0.5").status, 0);
  const auto draws = read_table(folder / "s.csv").rows;
  EXPECT_TRUE((draws.select(1, 0) == -0.5).all().item<bool>());
  EXPECT_NEAR(scalar(draws.select(1, 1).median()), std::sqrt(0.75), 0.08);
  EXPECT_THAT(complaint("ergon sample m.pt -o s.csv -q --given x=50"), HasSubstr("too far"));
  EXPECT_THAT(complaint(R"(ergon sample m.pt -o s.csv --given 'x=1,a\,b=1')"),
              HasSubstr("no column \"a,b\""));
  EXPECT_THAT(complaint("ergon sample m.pt -o s.csv --given z=1"), HasSubstr("no column \"z\""));
  EXPECT_THAT(complaint("ergon sample m.pt -o s.csv --given x=one"),
              HasSubstr("\"one\" is not a number"));
}

}  // namespace
}  // namespace ergon::test
