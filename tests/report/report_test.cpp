#include "report/report.hpp"

#include <unistd.h>

#include "evaluation/slice.hpp"
#include "report/verdict.hpp"
#include "tests/support/program.hpp"

namespace ergon::test {
namespace {

/// A report on three columns with awkward names, and one planted anomaly on line 12.
class Report : public ProgramTest {
 protected:
  Report() {
    const std::vector<std::string> names{"</script><script>document.title='run'</script>", "=1+1",
                                         "a\"b{{x}}"};
    const auto moons = toy_rows("moons", 1500);
    const auto rows = at::cat(
        {moons, moons.slice(1, 0, 1) + 0.05 * at::randn({1500, 1}, seeded_generator(0))}, 1);
    train(rows, {.columns = names, .hidden = {16}, .steps = 40}).model.save(folder / "m.pt");
    rows[10][2] += 3;
    rows[20][0] = NAN;
    write_table(folder / "d.csv", names, rows);
    EXPECT_EQ(shell("ergon report m.pt d.csv -o r.html").status, 0);
  }
};

TEST_F(Report, OpensWithTheVerdictAndKeepsNamesAsText) {
  const auto page = folder.read("r.html");
  EXPECT_LT(page.find("no check of its fit found a fault"), page.find("<canvas"));
  EXPECT_THAT(page, AllOf(HasSubstr("&lt;/script&gt;&lt;script&gt;"), HasSubstr("a&quot;b{{x}}"),
                          Not(HasSubstr("<script>document.title"))));
  EXPECT_THAT(page, Not(testing::ContainsRegex("https?:|src=|href=")));

  const auto first_row = page.substr(page.find("<td>line"), 250);
  EXPECT_THAT(first_row, AllOf(testing::StartsWith("<td>line 12<"), HasSubstr("<mark>")));
}

TEST_F(Report, DrawsAndAnimatesInChromium) {
  if (shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not on the PATH";
  const auto page = drawn_page("r.html");
  // Four maps, the curve, three columns, and three pairs of two.
  for (const auto* text :
       {"data-inked=\"14\"", "data-frame=\"89\"", "<title>m.pt: Ergon report</title>"}) {
    EXPECT_NE(page.find(text), std::string::npos) << text;
  }
}

TEST(ReportParts, OneColumnNeedsNoDataAndHasNoSlice) {
  const auto model = train(toy_rows("moons", 300).slice(1, 1), {.hidden = {8}, .steps = 5}).model;
  const auto page = report::render(model, {});
  EXPECT_THAT(page, AllOf(HasSubstr("Give the report a table"), Not(HasSubstr("id=\"density\""))));
}

TEST(ReportParts, TheSliceIsUprightAndItsChainsSettle) {
  auto generator = seeded_generator(0);
  const auto low = at::tensor({-1.5, -1.0});
  const auto high = at::tensor({2.5, 1.5});
  const auto slice = report::map_slice(moons_model(), at::zeros({2}, at::kDouble), at::arange(2),
                                       low, high, generator);
  const auto energy_at = [&](const Tensor& places) {
    return moons_model().energy(low + places * (high - low));
  };
  const auto pixels = energy_at((at::tensor({30.0, 100.0, 0.0, 0.0}).view({2, 2}) + 0.5) / 128);
  EXPECT_TRUE(near(slice.energies[100][30] - slice.energies[0][0], pixels[0] - pixels[1], 1e-9));
  EXPECT_LT(scalar(energy_at(slice.frames[-1]).median()),
            scalar(energy_at(slice.frames[0]).median()) - 2);
}

TEST(Verdict, IsSoundOnlyWithoutAReservation) {
  const auto sound = moons_model().summary();
  EXPECT_TRUE(report::is_sound(sound));
  std::array<Summary, 5> doubtful{sound, sound, sound, sound, sound};
  doubtful[0].rollbacks = 1;
  doubtful[1].training_rows = 50;
  doubtful[2].gain.value = -1;
  doubtful[3].stop_reason = StopReason::interrupted;
  doubtful[4].chains.mixed = false;
  for (const auto& summary : doubtful) {
    EXPECT_FALSE(report::is_sound(summary));
    EXPECT_NE(report::conclusion(summary), report::conclusion(sound));
  }
}

}  // namespace
}  // namespace ergon::test
