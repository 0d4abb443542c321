#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class FitCommand : public ProgramTest {
 protected:
  void SetUp() override {
    folder.write("t.csv",
                 "<b>,sky,n\nno,clear,30\nno,<script>,10\nyes,clear,15\nyes,<script>,45\n");
    folder.write("holes.csv", "SKY,<b>\n<script>,\nclear,no\n");
  }
};

TEST_F(FitCommand, AFieldWorksWithEveryCommand) {
  const auto fitted =
      shell("ergon fit mrf t.csv --weights n -o m.pt --fitted f.csv --margins g.csv --json").json();
  const double likelihood =
      0.3 * std::log(0.3) + 0.1 * std::log(0.1) + 0.15 * std::log(0.15) + 0.45 * std::log(0.45);
  EXPECT_NEAR(fitted["log_likelihood"], likelihood, 1e-12);
  EXPECT_NEAR(fitted["objective"], -100 * likelihood, 1e-9);
  EXPECT_EQ(fitted["stop_reason"], "converged");
  EXPECT_EQ(fitted["df"], 0);
  EXPECT_EQ(shell("ergon info m.pt --json").json()["parameters"], fitted["parameters"]);
  EXPECT_TRUE(near(read_table(folder / "f.csv", {.columns = {"fitted"}}).rows.flatten(),
                   at::tensor({10, 30, 45, 15}), 1e-8));
  EXPECT_THAT(folder.read("g.csv"), HasSubstr("yes,,0.6,0."));

  EXPECT_NEAR(shell("ergon eval m.pt t.csv --weights n --json").json()["log_likelihood"],
              likelihood, 1e-12);
  ASSERT_EQ(
      shell("ergon eval m.pt holes.csv -o r.csv && ergon impute m.pt holes.csv -o i.csv").status,
      0);
  const auto rows = read_table(folder / "r.csv", {.columns = {"log_density", "p_value"}}).rows;
  EXPECT_TRUE(
      near(rows, at::tensor({std::log(0.55), 1.0, std::log(0.3), 56.0 / 101}).view({2, 2}), 1e-8));
  EXPECT_THAT(folder.read("i.csv"),
              HasSubstr("SKY,<b>,<b>_probability,SKY_probability\n<script>,yes,0.81818"));
  EXPECT_THAT(shell("ergon sample m.pt -n 50 --given sky=Clear -o - -q").out,
              AllOf(HasSubstr("yes,clear"), Not(HasSubstr("<script>"))));

  ASSERT_EQ(shell("ergon report m.pt t.csv --weights n -o r.html").status, 0);
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("id=\"strengths\""), HasSubstr("id=\"moments\""),
                    HasSubstr("&lt;script&gt;"), Not(HasSubstr("<b>"))));
}

TEST_F(FitCommand, ANetworkGoesOutAndInAsBif) {
  ASSERT_EQ(shell("ergon fit network t.csv --weights n --graph '[sky][<b>|sky]' -o a.pt --bif "
                  "a.bif && gzip a.bif")
                .status,
            0);
  ASSERT_EQ(shell("ergon fit network a.bif.gz -o b.pt && ergon fit network t.csv --weights n "
                  "--graph a.bif.gz -o c.pt")
                .status,
            0);
  for (const std::string model : {"a.pt", "b.pt", "c.pt"}) {
    const auto nodes = shell("ergon info --json " + model).json()["parameters"]["nodes"];
    EXPECT_NEAR(nodes["<b>"]["table"][0]["probabilities"]["yes"], 45.0 / 55, 1e-12);
  }
  EXPECT_EQ(shell("ergon report b.pt -o r.html").status, 0);
}

TEST_F(FitCommand, ClosedFormsPrintTheirParametersAndReport) {
  EXPECT_THAT(shell("ergon fit normal t.csv -o n.pt").out, HasSubstr("n: mean 25, variance 187.5"));
  EXPECT_EQ(shell("ergon toy moons -o d.csv && ergon fit gaussian d.csv -o g.pt && ergon report "
                  "g.pt d.csv -o r.html")
                .status,
            0);
  EXPECT_THAT(folder.read("r.html"), HasSubstr("id=\"density\""));
}

TEST_F(FitCommand, ARowThatIsRuledOutIsCountedAndNotAveraged) {
  folder.write("two.csv", "<b>,sky\nno,clear\nyes,<script>\n");
  ASSERT_EQ(shell("ergon fit mrf two.csv -o m.pt").status, 0);
  const auto result = shell("ergon eval m.pt t.csv --json").json();
  EXPECT_EQ(result["impossible_rows"], 2);
  EXPECT_TRUE(result["log_likelihood"].is_null());
}

TEST_F(FitCommand, BadInputNamesItsCause) {
  const std::string common = " t.csv --weights n -o m.pt -q";
  EXPECT_THAT(complaint("ergon fit" + common), HasSubstr("needs a family"));
  EXPECT_THAT(complaint("ergon fit normal --cliques pairs" + common),
              HasSubstr("ergon fit normal --help"));
  EXPECT_THAT(complaint("ergon fit mrf --cliques sky:sea" + common),
              HasSubstr("no column \"sea\""));
  EXPECT_THAT(complaint("ergon fit network --graph '[sky|<b>][<b>|sky]'" + common),
              HasSubstr("cycle"));
  EXPECT_THAT(complaint("ergon fit network" + common), HasSubstr("--graph"));
  EXPECT_THAT(complaint("ergon fit mrf --method ipf --prior-variance 1" + common),
              HasSubstr("--method exact"));
  EXPECT_FALSE(std::filesystem::exists(folder / "m.pt"));
}

}  // namespace
}  // namespace ergon::test
