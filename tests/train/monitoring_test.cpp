#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

class Monitoring : public ProgramTest {
 protected:
  void SetUp() override {
    ASSERT_EQ(shell("ergon toy pump -n 2000 -o healthy.csv && ergon toy faulty-pump -n 1000 -o "
                    "today.csv --seed 1 && "
                    "ergon train healthy.csv --time time --steps 0 -o m.pt")
                  .status,
              0);
  }
};

TEST_F(Monitoring, AlarmsNameTheirCauseAndFormEpisodes) {
  const auto run =
      shell("ergon eval m.pt today.csv -o rows.csv --rate 0.001 --explain --keep flow --json");
  EXPECT_THAT(run.json()["moved"], ElementsAre("vibration"));
  EXPECT_THAT(run.err, HasSubstr("\"vibration\" (higher)"));
  EXPECT_EQ(shell("head -1 rows.csv").out,
            "energy,log_density,p_value,anomaly,alarm,culprit,observed,expected,expected_low,"
            "expected_high,explained_by,time,flow,episode,opened,closed,learnt\n");
  EXPECT_THAT(shell("sed -n 802p rows.csv").out,
              testing::MatchesRegex(".*,1,pressure,.*,one column,2024-03-09 00:13:20,.*"));
  const auto cell = [&](const std::string& file, int line, int column) {
    return std::stod(shell(fmt::format("sed -n {}p {} | cut -d, -f{}", line, file, column)).out);
  };
  EXPECT_NEAR(cell("rows.csv", 802, 7),
              scalar(read_table(folder / "today.csv", {.columns = {"pressure"}}).rows[800]), 1e-9);
  EXPECT_NEAR(cell("rows.csv", 802, 7) - cell("rows.csv", 802, 8), 0.2, 0.1);
  EXPECT_NEAR(cell("rows.csv", 802, 10) - cell("rows.csv", 802, 9), 0.1, 0.03);
  EXPECT_THAT(shell("sed -n 100p rows.csv").out, HasSubstr(",0,,,,,,,2024"));
  EXPECT_THAT(
      shell("ergon eval m.pt today.csv --episodes -").out,
      testing::MatchesRegex(
          "start,end,peak,culprit,rows,kind,culprits\n"
          "2024-03-09 00:0[67]:[0-9]+,2024-03-09 "
          "00:08:[0-9]+,[0-9.]+,vibration,[0-9]+,shift,[^\n]+\n"
          "2024-03-09 00:13:20,2024-03-09 00:13:2[01],[0-9.]+,pressure,[12],spike,[^\n]+\n"));
  EXPECT_THAT(shell("ergon eval m.pt healthy.csv --json").json()["moved"], IsEmpty());
}

TEST_F(Monitoring, ALocalSpellingGivesTheSameScores) {
  shell(
      R"(sed -E 's/,/;/g; s/\./,/g; s/^([0-9]+)-([0-9]+)-([0-9]+)/\3.\2.\1/' today.csv > local.csv)");
  EXPECT_THAT(folder.read("local.csv"), HasSubstr("09.03.2024 00:00:01;3"));
  EXPECT_EQ(shell("ergon eval m.pt local.csv -o - | cut -d, -f1-4").out,
            shell("ergon eval m.pt today.csv -o - | cut -d, -f1-4").out);
}

TEST_F(Monitoring, RowsWithNoPastAreAnError) {
  shell(
      "(head -1 today.csv; tail -n +2 today.csv | tac) > back.csv; awk 'NR % 20 == 1' today.csv > "
      "sparse.csv");
  EXPECT_THAT(complaint("ergon eval m.pt back.csv -q"), HasSubstr("oldest first"));
  EXPECT_THAT(complaint("ergon eval m.pt sparse.csv -q"), HasSubstr("the same pace"));
  EXPECT_THAT(complaint("sed '9s/^2/x/' today.csv > bad.csv; ergon eval m.pt bad.csv -q"),
              HasSubstr("line 9"));
  EXPECT_THAT(complaint("ergon eval m.pt today.csv -q -o r.csv --score"),
              HasSubstr("without --time"));
  EXPECT_THAT(complaint("ergon eval m.pt today.csv -q -o r.csv --keep speed"),
              HasSubstr("\"speed\""));
  EXPECT_THAT(complaint("ergon eval m.pt today.csv -q -o r.npy --explain"),
              HasSubstr("numbers only"));
  EXPECT_THAT(complaint("ergon solve m.pt today.csv --noise 1 -o r.csv"),
              HasSubstr("without --time"));
  std::ignore = complaint("timeout 60 ergon eval m.pt - -o - <&-");
  EXPECT_THAT(complaint("ergon train today.csv -q -o n.pt --series flow"),
              HasSubstr("needs --time"));
}

TEST_F(Monitoring, SeriesHaveTheirOwnEpisodesAndTheirNamesStayText) {
  shell(
      R"(awk 'NR == 1 { print $0 ",unit"; next } { print $0 ",a"; print $0 ",=<b>" }' today.csv > both.csv)");
  shell(R"(awk '{ print $0 "," (NR == 1 ? "unit" : "a") }' healthy.csv > one.csv)");
  ASSERT_EQ(shell("ergon train one.csv --time time --series unit --steps 0 -o s.pt").status, 0);
  EXPECT_THAT(shell("ergon eval s.pt both.csv --episodes - | cut -d, -f4,6").out,
              "culprit,unit\nvibration,a\nvibration,'=<b>\npressure,a\npressure,'=<b>\n");
  ASSERT_EQ(shell("ergon report s.pt both.csv -o r.html").status, 0);
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("unit: =&lt;b&gt;"), HasSubstr("<b>vibration</b>, against"),
                    HasSubstr("<td>2024-03-09 00:13:20</td>"), Not(HasSubstr("nan"))));
}

TEST_F(Monitoring, ABadCellIsAMissingOne) {
  shell(
      R"(awk -F, -v OFS=, 'NR == 802 { $2 = "ERR" } 1' today.csv > bad.csv; sed s/ERR// bad.csv > gap.csv)");
  const auto run = shell("ergon eval m.pt bad.csv -o bad.out");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, AllOf(HasSubstr("line 802"), HasSubstr("taken as missing")));
  EXPECT_EQ(folder.read("bad.out"), shell("ergon eval m.pt gap.csv -o - -q").out);
  shell(R"(awk -F, -v OFS=, 'NR > 1 { $2 = "ERR" } 1' today.csv > all.csv)");
  EXPECT_THAT(complaint("ergon eval m.pt all.csv -q"), HasSubstr("line 2"));
}

TEST_F(Monitoring, IdleSeriesGiveWayToNewOnes) {
  shell(R"(awk '{ print $0 "," (NR == 1 ? "unit" : "a") }' healthy.csv > one.csv)");
  ASSERT_EQ(shell("ergon train one.csv --time time --series unit --steps 0 -o s.pt").status, 0);
  // One series keeps its past while 70,000 others come and go.
  shell(
      R"(awk 'NR == 1 { print $0 ",unit"; next } { print $0 ",a"; for (i = 0; i < 70; ++i) print $0 ",u" NR "-" i }' today.csv > many.csv)");
  const auto run = shell("ergon eval s.pt many.csv -o - | grep ,a, | cut -d, -f4,7 | cut -c1-6");
  EXPECT_THAT(run.err, HasSubstr("idle for longest"));
  EXPECT_EQ(
      run.out,
      shell("ergon eval s.pt today.csv -o - -q | tail -n +2 | cut -d, -f4,6 | cut -c1-6").out);
}

TEST_F(ProgramTest, ABacktestCountsIncidentsAndFalseEpisodes) {
  ASSERT_EQ(shell("ergon toy server -n 8064 -o past.csv && ergon toy faulty-server -n 4032 -o "
                  "later.csv --seed 1 && "
                  "ergon train past.csv --time time --steps 0 -o m.pt")
                .status,
            0);
  const std::string eval = "ergon eval m.pt --rate 0.0001 --json --incidents incident ";
  const auto all = shell(eval + "later.csv --episodes runs.csv").json();
  EXPECT_EQ(all["incidents"], 6);
  EXPECT_EQ(all["found"], 6);
  EXPECT_EQ(all["false_episodes"], 0);
  EXPECT_LE(all["median_delay"], 3600);
  EXPECT_EQ(shell("cut -d, -f4,6 runs.csv | sed -n 2,4p").out,
            "cpu,spike\nlatency,shift\nrequests,frozen\n");
  // With the second week's labels gone, its three episodes are false ones.
  shell(
      R"(awk -F, -v OFS=, 'NR > 2017 { $5 = "" } NR > 1 && $5 == "1" { $5 = "outage" } 1' later.csv > half.csv)");
  const auto half = shell(eval + "half.csv").json();
  EXPECT_EQ(half["found"], 3);
  EXPECT_NEAR(half["false_episodes_a_week"], 1.5, 1e-9);
  ASSERT_EQ(shell("ergon report m.pt half.csv --rate 0.0001 --incidents incident -o r.html").status,
            0);
  EXPECT_THAT(folder.read("r.html"),
              AllOf(HasSubstr("Found 3 of 3 incidents"), HasSubstr("1.50 a week")));

  shell(R"(sed -E 's/^2025-03-/Mar /' later.csv > syslog.csv)");
  EXPECT_THAT(complaint("ergon eval m.pt syslog.csv -q"), HasSubstr("no year"));
  EXPECT_THAT(complaint("ergon eval m.pt later.csv -q --incidents cpu"),
              HasSubstr("see the answers"));
  shell(R"(awk -F, -v OFS=, 'NR > 1 { $5 += 1 } 1' later.csv > ones.csv)");
  EXPECT_THAT(complaint("ergon eval m.pt ones.csv -q --incidents incident"),
              HasSubstr("every row"));
}

TEST_F(Monitoring, InitTakesTheOldModelsColumnsAndTime) {
  shell(R"(awk -F, -v OFS=, 'NR > 1 { $5 += 0.1 } { print $0, NR % 7 }' healthy.csv > worn.csv)");
  EXPECT_GT(shell("ergon eval m.pt worn.csv --json").json()["alarms"], 1000);
  const auto newer = shell("ergon train worn.csv --init m.pt --steps 0 -o n.pt --json").json();
  EXPECT_EQ(newer["columns"], shell("ergon info m.pt --json").json()["columns"]);
  EXPECT_LT(shell("ergon eval n.pt worn.csv --json").json()["alarms"], 30);
}

}  // namespace

}  // namespace ergon::test
