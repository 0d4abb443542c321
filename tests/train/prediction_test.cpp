#include "tests/support/columns.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

using testing::MatchesRegex;

class Predicting : public ProgramTest {
 protected:
  void SetUp() override {
    const auto area = (40 + 80 * uniforms(400, 0)).round();
    const auto in_town = uniforms(400, 1) < 0.5;
    const auto price = (3 * area + 60 * in_town + 20 * normals(400, 2)).round();
    write_table(folder / "homes.csv", {"area", "price", "place", "sold"},
                table_of({area, price, in_town, price + 40 * normals(400, 3) < 270}),
                {{}, {}, {"=<b>", "town"}, {}});
    folder.write("new.csv", "id,place,area\n7,town,80\n8,coast,80\n9,town,900\n");
  }

  void train_price() const {
    ASSERT_EQ(
        shell("ergon train homes.csv --target price --ignore sold --steps 300 -o m.pt").status, 0);
  }
};

TEST_F(Predicting, WritesEstimatesIntervalsAndFlags) {
  train_price();
  const auto run = shell("ergon predict m.pt new.csv -o out.csv --keep id --json");
  EXPECT_THAT(folder.read("out.csv"),
              MatchesRegex("price,price_low,price_high,outside,id,outside_column\n"
                           "(29|30)[0-9][.0-9]*,2[5-7][0-9],3[2-4][0-9],0,7,\n[.0-9,]*,1,8,place\n["
                           ".0-9,]*,1,9,area\n"));
  EXPECT_EQ(run.json()["outside_rows"], 2);
  EXPECT_THAT(run.err, AllOf(HasSubstr("\"coast\""), HasSubstr("taken as missing")));
  EXPECT_THAT(shell("ergon predict m.pt new.csv --quantiles 0.1,0.5").out,
              testing::StartsWith("price,price_q0.1,price_q0.5,outside,outside_column\n"));

  // An unseen level is a missing cell, and another way of saving the file changes nothing.
  folder.write("other.csv", "Homes for sale\n\nAREA;Place\n80,0;town\n\n80;\n900;town\n");
  EXPECT_EQ(shell("ergon predict m.pt other.csv | cut -d, -f1-3").out,
            shell("cut -d, -f1-3 out.csv").out);

  const auto live = shell(R"(printf 'area,place\n80,town\nx,town\n' | ergon predict m.pt - -o -)");
  EXPECT_THAT(live.out, MatchesRegex("[^\n]*\n[.0-9,]*\nNA,NA,NA,NA,(NA)?\n"));
  EXPECT_THAT(live.err, HasSubstr("line 3"));
  EXPECT_EQ(live.status, 2);
}

TEST_F(Predicting, EvalScoresWhatPredictWrites) {
  train_price();
  shell("ergon predict m.pt homes.csv -o out.csv");
  const auto found = read_table(folder / "out.csv").rows;
  const auto price = read_table(folder / "homes.csv", {.columns = {"price"}}).rows.flatten();
  const auto scores = shell("ergon eval m.pt homes.csv --json").json();
  EXPECT_NEAR(scores["rmse"], scalar((found.select(1, 0) - price).square().mean().sqrt()), 1e-9);
  EXPECT_NEAR(scores["mae"], scalar((found.select(1, 0) - price).abs().mean()), 1e-9);
  EXPECT_NEAR(scores["coverage"],
              share((price >= found.select(1, 1)) & (price <= found.select(1, 2))), 1e-9);

  folder.write("labelled.csv", "area,place,price\n80,town,30\n80,town,\n");
  const auto run = shell("ergon eval m.pt labelled.csv -o - --explain | cut -d, -f5-");
  EXPECT_THAT(run.out, MatchesRegex("[^\n]*\nprice,30,(29|30)[.0-9,]*,one column\n,,,,,\n"));
  EXPECT_THAT(run.err, HasSubstr("1 of 2 rows, which have no target"));
  EXPECT_THAT(shell("ergon impute m.pt labelled.csv -o - | cut -d, -f3").out,
              MatchesRegex("price\n30\n(29|30)[.0-9]*\n"));
}

TEST_F(Predicting, ANumberWithTwoValuesIsACategory) {
  shell("echo 50,200,town, >> homes.csv");
  const auto run =
      shell("ergon train homes.csv --target SOLD --columns area,price --steps 100 -o m.pt");
  EXPECT_THAT(run.err, HasSubstr("Left out 1 of 401 rows, which have no target"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("accuracy"), HasSubstr("Linear"), HasSubstr("Constant")));
  shell("ergon predict m.pt homes.csv -o out.csv");
  const auto found = read_table(folder / "out.csv");
  EXPECT_THAT(found.columns, ElementsAre("sold", "p_sold_0", "p_sold_1", "outside"));
  const auto sold = read_table(folder / "homes.csv", {.columns = {"sold"}}).rows.flatten();
  const auto chances = sold * found.rows.select(1, 2) + (1 - sold) * found.rows.select(1, 1);
  const auto scores = shell("ergon eval m.pt homes.csv --json").json();
  EXPECT_NEAR(scores["log_loss"], -scalar(chances.log().nanmean()), 1e-9);
  EXPECT_NEAR(scores["log_likelihood"], scalar(chances.log().nanmean()), 1e-9);
  EXPECT_NEAR(scores["accuracy"], scalar((chances > 0.5).sum()) / 400, 1e-9);
}

TEST_F(Predicting, DrawsForGivenRows) {
  train_price();
  EXPECT_THAT(
      shell("ergon sample m.pt new.csv -n 2 -o -").out,
      MatchesRegex(
          "area,price,place\n(80,[0-9]+,town\n){2}(80,[0-9]+,(NA)?\n){2}(900,[0-9]+,town\n){2}"));
  EXPECT_EQ(shell("ergon sample m.pt new.csv -n 2 --keep id -o - | cut -d, -f4 | xargs").out,
            "id 7 7 8 8 9 9\n");
  shell("ergon sample m.pt --given area=80,place=town -o draws.csv");
  EXPECT_NEAR(scalar(read_table(folder / "draws.csv").rows.select(1, 1).mean()), 300, 8);
}

TEST_F(Predicting, SaysWhichRowsValidate) {
  shell(R"(awk '{ print (NR == 1 ? "street_id" : int(NR / 8)) "," $0 }' homes.csv > streets.csv)");
  shell(R"(awk '{ print (NR == 1 ? "Yr Sold,Mo Sold" : 2000 + NR % 7 "," 1 + NR % 12) "," $0 }' )"
        "homes.csv > years.csv; head -100 homes.csv > some.csv");
  for (const auto& [job, rows] : std::initializer_list<std::pair<const char*, const char*>>{
           {"streets.csv", R"(whole groups by "street_id")"},
           {"streets.csv --group none", "rows at random"},
           {"years.csv", R"(later rows, by "Yr Sold")"},
           {"homes.csv --order area", R"(later rows, by "area")"},
           {"homes.csv --validation some.csv", "the 99 rows that were given"}})
    EXPECT_THAT(shell(fmt::format("ergon train {} --target price --steps 20 -o m.pt", job)).out,
                HasSubstr(rows));
}

TEST_F(Predicting, GivesReasonsAndOtherEstimates) {
  train_price();
  EXPECT_THAT(shell("ergon predict m.pt new.csv --explain | cut -d, -f6- | head -2").out,
              MatchesRegex("price_reason_1,price_effect_1,price_reason_2,price_effect_2\n"
                           "place,[23][0-9][.0-9]*,area,[-.0-9e]*\n"));
  EXPECT_EQ(shell("ergon predict m.pt new.csv --estimate median | cut -d, -f1 | tail -3").out,
            shell("ergon predict m.pt new.csv --quantiles 0.5 | cut -d, -f2 | tail -3").out);
}

TEST_F(Predicting, AFewWholeValuesInNoOrderAreClasses) {
  const auto a = uniforms(600, 0);
  const auto rank = (5 * a + 0.2 * normals(600, 1)).floor().clamp(0, 4);
  write_table(folder / "a.csv", {"a", "stars", "species"},
              table_of({a, rank + 1, (2 * rank).remainder(5) + 1}));
  const auto verdict = [&](const char* target) {
    return shell(
               fmt::format("ergon train a.csv --columns a --target {} --steps 50 -o m.pt", target))
        .out;
  };
  EXPECT_THAT(verdict("species"), HasSubstr("accuracy"));
  EXPECT_THAT(verdict("stars"), HasSubstr("RMSE"));
  EXPECT_THAT(verdict("species --continuous species"), HasSubstr("RMSE"));
}

TEST_F(Predicting, BadInputNamesItsCause) {
  train_price();
  folder.write("short.csv", "place\ntown\n");
  shell(R"(awk '{ print $0 "," (NR == 1 ? "tax" : 5) }' homes.csv > taxed.csv)");
  shell("ergon fit normal homes.csv --columns area -o plain.pt");
  for (const auto& [line, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"train homes.csv -o n.pt --target cost", "\"cost\""},
           {"train taxed.csv -o n.pt --target tax", "\"tax\" is constant"},
           {"train taxed.csv -o n.pt --target price --columns tax", "no input column varies"},
           {"train homes.csv -o n.pt --target price --columns price", "nothing to predict from"},
           {"train homes.csv -o n.pt --target price --ignore price", "--ignore"},
           {"train homes.csv -o n.pt --target price --time area", "--time does not work"},
           {"train homes.csv -o n.pt --init m.pt", "predictor"},
           {"train homes.csv -o n.pt --target price --order place", "dates or numbers"},
           {"train homes.csv -o n.pt --target price --group street", "\"street\""},
           {"train homes.csv -o n.pt --target price --validation short.csv", "\"area\""},
           {"train homes.csv -o n.pt --order area", "--order"},
           {"predict m.pt new.csv --estimate best", "mode"},
           {"predict m.pt short.csv", "\"area\""},
           {"predict m.pt new.csv --quantiles 90", "between 0 and 1"},
           {"predict plain.pt homes.csv", "--target"},
           {"eval m.pt new.csv", "\"price\""},
           {"sample m.pt -o s.csv", "--given"},
           {"sample m.pt -o s.csv --given price=3", "cannot be given"},
           {"sample plain.pt homes.csv -o s.csv", "--target"},
           {"solve m.pt homes.csv --noise 1 -o s.csv", "--target"}})
    EXPECT_THAT(complaint(fmt::format("ergon {} -q", line)), HasSubstr(cause));
}

TEST_F(Predicting, TheReportDrawsInChromium) {
  if (shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not on the PATH";
  shell("ergon train homes.csv --target price,place --steps 100 -o m.pt");
  ASSERT_EQ(shell("ergon report m.pt homes.csv -o r.html").status, 0);
  EXPECT_THAT(folder.read("r.html"), AllOf(HasSubstr("=&lt;b&gt;"), Not(HasSubstr("=<b>"))));
  // Each target's density and calibration, and the number against its estimate.
  EXPECT_THAT(drawn_page("r.html"), HasSubstr("data-inked=\"5\""));
}

}  // namespace
}  // namespace ergon::test
