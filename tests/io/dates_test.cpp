#include "io/cells/dates.hpp"

#include <clocale>
#include <ctime>
#include <random>

#include "tests/support/cells.hpp"

namespace ergon::test {
namespace {

constexpr double kMoment = 1710869400;  // 2024-03-19 17:30 in UTC.

std::vector<double> steps(const std::vector<std::string>& cells) {
  return to_vector(column_of(cells, {.time = "v"}).rows.flatten().diff());
}

TEST(Dates, TheUsualSpellingsAreOneMoment) {
  for (const auto* cell : {"2024-03-19 17:30:00",
                           "2024-03-19T18:30:00+01:00",
                           "2024-03-19 17:30:00 UTC",
                           "2024-03-19t17:30:00z",
                           "2024-03-19 18:30 CET",
                           "2024-3-19 17:30",
                           "2024/03/19 17:30:00,000",
                           "19.03.2024 17:30",

                           "19.3.2024 17.30.00",
                           "3/19/2024 5:30 PM",
                           "3/19/2024, 5:30:00\u202FPM",
                           "19/03/2024 17:30:00",
                           "19 Mar 2024 17:30",
                           "19-MAR-24 17:30:00",
                           "March 19th, 2024 at 5:30 p.m.",
                           "19/Mar/2024:12:30:00 -0500",
                           "Tue, 19 Mar 2024 17:30:00 GMT",
                           "20240319173000",
                           "20240319T173000",
                           "202403191730",
                           "Tue Mar 19 17:30:00 2024",
                           "Tue Mar 19 2024 23:00:00 GMT+0530"}) {
    EXPECT_THAT(values_in({cell}), ElementsAre(kMoment)) << cell;
    EXPECT_THAT(values_in({cell}, {.time = "v"}), ElementsAre(kMoment)) << cell;
  }
  for (const auto* cell :
       {"soon", "2024-02-30", "2024-03-19 25:00", "19.03.2024 x", "inf", "T", "1.2.3",
        "202-555-0143", "10.0.0.1", "2024.03", "1001-02", "12", "3/4", "17:30 AM"})
    EXPECT_EQ(io::parse_date(cell), std::nullopt) << cell;
}

TEST(Dates, SeededOnesComeBackInEachForm) {
  std::mt19937_64 random(shifted_seed(0));
  for (const auto& [pattern, step] :
       std::vector<std::pair<std::string, int>>{{"%Y-%m-%d", 86400},
                                                {"%Y-%m-%dT%H:%M:%S", 1},
                                                {"%Y-%m-%d %H:%M:%S UTC", 1},
                                                {"%d/%m/%Y", 86400},
                                                {"%-m/%-d/%y", 86400},
                                                {"%y/%m/%d", 86400},
                                                {"%-d.%-m.%Y %H:%M", 60},
                                                {"%m/%d/%Y %-I:%M:%S %p", 1},
                                                {"%b %-d, %Y", 86400},
                                                {"%A, %-d %B %Y", 86400},
                                                {"%d-%b-%y", 86400},
                                                {"%Y%m%d", 86400},
                                                {"%Y%m%d%H", 3600}}) {
    std::vector<std::string> cells;
    std::vector<double> truth;
    for (int i = 0; i < 300; ++i) {
      // From 1985 to 2025. The C library is the oracle.
      const auto time = static_cast<std::time_t>(473385600 + random() % 1262304000) / step * step;
      std::tm parts{};
      std::array<char, 64> text{};
      cells.emplace_back(text.data(), std::strftime(text.data(), text.size(), pattern.c_str(),
                                                    gmtime_r(&time, &parts)));
      truth.push_back(static_cast<double>(time));
    }
    const auto table = column_of(cells);
    ASSERT_THAT(table.dates, ElementsAre("v")) << pattern;
    EXPECT_EQ(to_vector(table.rows.flatten()), truth) << pattern;
    EXPECT_EQ(spelt_again(table), cells) << pattern;
  }
}

TEST(Dates, ZonesDecimalsMonthsAndTimesOfDayKeepTheirForm) {
  for (const auto& cells : std::vector<std::vector<std::string>>{
           {"2024-03-19T18:30:00.250+01:00", "2024-03-20T00:10:00.001+01:00"},
           {"2024-01", "2024-02", "2024-12"},
           {"Jan 2024", "Feb 2025"},
           {"09:05", "23:59"},
           {"Mar-24", "Jul-15"},
           {"27:40:00", "3:05:10"}})
    EXPECT_EQ(spelt_again(column_of(cells)), cells);
  EXPECT_THAT(values_in({"9:05", "11:00:30 PM"}), ElementsAre(32700, 82830));
  EXPECT_THAT(column_of({"9:05", "10:00"}).dates, IsEmpty());
}

TEST(Dates, TheColumnSettlesTheOrderOrTheUserDoes) {
  const auto first = [](const std::vector<std::string>& cells, const std::string& format = {}) {
    return io::spell_iso(values_in(cells, {.format = {.date_format = format}})[0], false);
  };
  EXPECT_EQ(first({"01/02/2024", "13/02/2024"}), "2024-02-01");
  EXPECT_EQ(first({"01/02/2024", "02/13/2024"}), "2024-01-02");
  EXPECT_THAT(values_in({"19.03.24 17:30"}), ElementsAre(kMoment));
  EXPECT_EQ(first({"1.2.2024", "3.4.2024"}), "2024-02-01");
  EXPECT_EQ(first({"01/02/2024"}, "%m/%d/%Y"), "2024-01-02");
  EXPECT_EQ(first({"01/02/2024 10:00"}, "DD/MM/YYYY"), "2024-02-01");
  EXPECT_EQ(first({"01/02/24"}, "%d/%m/%Y"), "2024-02-01");
  EXPECT_THAT(values_in({"43.27", "1950.5"}, {.format = {.date_format = "%Y.%j"}}),
              ElementsAre(43.27, 1950.5));
  EXPECT_THAT(refusal([&] { first({"2024-01-02"}, "YYYY-DD-MM"); }), HasSubstr("Give a pattern"));
  EXPECT_THAT(refusal([&] { first({"2024"}, "%4Y"); }), HasSubstr("no width"));
  EXPECT_EQ(first({"2024.032"}, "%Y.%j"), "2024-02-01");
  EXPECT_EQ(first({"202402"}, "%Y%m"), "2024-02-01");
  EXPECT_THAT(refusal([&] { first({"01/01/2024", "01/02/2024"}); }),
              AllOf(HasSubstr("line 3"), HasSubstr("date_format")));
  EXPECT_THAT(refusal([&] { first({"24-01-13", "24-06-02", "24-03-28"}); }),
              HasSubstr("date_format"));
  EXPECT_THAT(refusal([&] { first({"13/01/2024", "01/13/2024"}); }),
              AllOf(HasSubstr("\"01/13/2024\""), HasSubstr("\"13/01/2024\"")));
  EXPECT_THAT(refusal([&] { first({"01/13/2024"}, "%d/%m/%Y"); }), HasSubstr("another order"));
  EXPECT_THAT(refusal([&] { first({"2024-01-13"}, "iso"); }), HasSubstr("Give a pattern"));
  EXPECT_THAT(refusal([&] { first({"2024-01-13 10:00", "2024-01-13 11:00Z"}); }),
              HasSubstr("zone"));
}

TEST(Dates, TheColumnSettlesTheCentury) {
  const auto years = [](const std::vector<std::string>& cells) {
    std::vector<int> all;
    std::ranges::transform(values_in(cells), std::back_inserter(all), io::year_of);
    return all;
  };
  EXPECT_THAT(years({"12/25/51", "12/25/75", "12/25/03"}), ElementsAre(1951, 1975, 2003));
  EXPECT_THAT(years({"12/25/51", "12/25/60"}), ElementsAre(1951, 1960));
  EXPECT_THAT(years({"12/25/24", "12/25/39", "12/25/54"}), ElementsAre(2024, 2039, 2054));
  EXPECT_THAT(years({"12/25/99", "12/25/24"}), ElementsAre(1999, 2024));
}

TEST(Dates, VersionsAndSeasonsStayLevels) {
  for (const auto& cells : std::vector<std::vector<std::string>>{
           {"3.9.18", "3.10.13"}, {"2009-10", "2010-11"}, {"59:10", "1:02:03"}})
    EXPECT_EQ(column_of(cells).levels[0].size(), 2) << cells[0];
}

TEST(Dates, ALogTakesTheOrderThatMakesItsStepsEven) {
  EXPECT_THAT(steps({"03/11/2024 23:58", "03/11/2024 23:59", "03/12/2024 00:00"}),
              ElementsAre(60, 60));
  EXPECT_THAT(steps({"11/03/2024 23:58", "11/03/2024 23:59", "12/03/2024 00:00"}),
              ElementsAre(60, 60));
  EXPECT_THAT(steps({"3/9/2024 14:05", "3/9/2024 14:06"}), ElementsAre(60));
  EXPECT_THAT(steps({"10/01/2010", "11/01/2010", "12/01/2010", "01/01/2011"}),
              ElementsAre(31 * 86400, 30 * 86400, 31 * 86400));
  EXPECT_THAT(steps({"12/30/99", "12/31/99", "01/01/00"}), ElementsAre(86400, 86400));
  EXPECT_THAT(refusal([] { steps({"01/01/2024", "01/02/2024", "01/03/2024"}); }),
              HasSubstr("date_format"));
}

TEST(Dates, ALogTellsCompactDatesFromACounter) {
  EXPECT_THAT(steps({"20240131", "20240201"}), ElementsAre(86400));
  EXPECT_THAT(steps({"2024030923", "2024031000"}), ElementsAre(3600));
  EXPECT_THAT(steps({"20240099", "20240100", "20240101"}), ElementsAre(1, 1));
  EXPECT_THAT(values_in({"1710869400"}, {.time = "v"}), ElementsAre(kMoment));
}

TEST(Dates, ALogGoesRoundAtMidnightAtNoonAndAtNewYear) {
  EXPECT_THAT(steps({"23:59:59.5", "00:00:00", "00:00:01"}), ElementsAre(0.5, 1));
  EXPECT_THAT(steps({"1/13/2024 11:59 PM", "1/14/2024 12:00 AM", "1/14/2024 12:00 PM"}),
              ElementsAre(60, 43200));
  EXPECT_THAT(steps({"Dec 31 23:59:59", "Jan  1 00:00:01"}), ElementsAre(2));
}

TEST(Dates, TheLocaleChangesNothing) {
  // Where there is no German locale, one that writes numbers its way still shows that none is
  // asked.
  struct Commas : std::numpunct<char> {
   protected:
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const auto before = std::locale::global({std::locale::classic(), new Commas});
  std::ignore = std::setlocale(LC_ALL, "de_DE.UTF-8");
  const std::vector<std::string> cells{"Mar 19, 2024 5:30:00.5 PM"};
  const auto table = column_of(cells);
  const auto again = spelt_again(table);
  std::locale::global(before);
  EXPECT_EQ(scalar(table.rows), kMoment + 0.5);
  EXPECT_EQ(again, cells);
}

}  // namespace
}  // namespace ergon::test
