#include <random>

#include "io/cells/levels.hpp"
#include "tests/support/cells.hpp"

namespace ergon::test {
namespace {

std::vector<std::string> sixty(const std::function<std::string(int)>& cell) {
  std::vector<std::string> cells;
  for (int i = 1; i <= 60; ++i) cells.push_back(cell(i));
  return cells;
}

TEST(Amounts, SeededOnesComeBackInEachForm) {
  // A positive number, a negative one, the mark between thousands and the decimal mark.
  using Way = std::tuple<std::string, std::string, std::string, char>;
  std::mt19937_64 random(shifted_seed(0));
  for (const auto& way : std::vector<Way>{{"${}", "-${}", ",", '.'},
                                          {"{}", "({})", ",", '.'},
                                          {"£{}", "(£{})", "", '.'},
                                          {"{}%", "-{}%", "", '.'},
                                          {"{} mm", "-{} mm", "", '.'},
                                          {"{}°C", "-{}°C", "", '.'},
                                          {"{} €", "-{} €", ".", ','},
                                          {"CHF {}", "-CHF {}", "'", '.'},
                                          {"{} kr", "-{} kr", " ", ','},
                                          {"{} furlongs", "-{} furlongs", "", '.'}}) {
    const auto& positive = std::get<0>(way);
    const auto& negative = std::get<1>(way);
    const auto& group = std::get<2>(way);
    const char decimal = std::get<3>(way);
    std::vector<double> truth;
    const auto cells = sixty([&](int i) {
      const auto cents = 1 + random() % (i % 3 == 0 ? 999 : 999999999);
      auto digits = fmt::format("{}{}{:02}", cents / 100, decimal, cents % 100);
      for (auto at = std::ssize(digits) - 6; at > 0; at -= 3) digits.insert(at, group);
      truth.push_back(static_cast<double>(cents) / (i % 2 == 0 ? 100 : -100));
      return fmt::format(fmt::runtime(i % 2 == 0 ? positive : negative), digits);
    });
    const auto table = column_of(cells);
    EXPECT_EQ(to_vector(table.rows.flatten()), truth) << positive;
    EXPECT_EQ(spelt_again(table, decimal), cells) << positive;
  }
}

TEST(Amounts, SignsAndGroupsStandWhereLedgersPutThem) {
  EXPECT_THAT(
      values_in({"$-5", "$ (1,200.50)", "$ -", "7-", "US$3", "USD 4", "$1,23,456", "\u2212$2"}),
      ElementsAre(-5, -1200.5, 0, -7, 3, 4, 123456, -2));
  EXPECT_THAT(values_in({"$2,250", "$900"}), ElementsAre(2250, 900));
  EXPECT_THAT(values_in({"1 year", "2 Years", "0"}), ElementsAre(1, 2, 0));
  EXPECT_THAT(values_in({"732,- €", "1,50 €"}), ElementsAre(732, 1.5));
  for (const auto* cell : {"2,250 €", "2.250 €", "2,250 kg"})
    EXPECT_THAT(refusal([&] { values_in({cell}); }), HasSubstr("decimal")) << cell;
}

TEST(Amounts, AColumnHasOneUnit) {
  const auto with_one = [](const char* usual, const char* odd) {
    return refusal([&] {
      column_of(sixty([&](int i) { return fmt::format("{}.5{}", i, i == 40 ? odd : usual); }));
    });
  };
  EXPECT_THAT(with_one(" kg", " g"),
              AllOf(HasSubstr("line 41"), HasSubstr("\"g\""), HasSubstr("\"kg\"")));
  EXPECT_THAT(with_one(" mW", " MW"), HasSubstr("one unit"));
  EXPECT_THAT(with_one(" €", " $"), HasSubstr("one unit"));
  EXPECT_THAT(with_one("%", ""), HasSubstr("\"%\""));
  EXPECT_THAT(with_one("", "k"), HasSubstr("line 41"));
  EXPECT_THAT(with_one("", "O"), HasSubstr("is not a number"));
  EXPECT_THAT(with_one(" mm", " or so?"), HasSubstr("is not a number"));
}

TEST(Amounts, WordsThatStartWithADigitStayLevels) {
  for (const auto& cells : std::vector<std::vector<std::string>>{
           {"1Story", "2Story", "1.5Fin"},
           {"1st", "2nd", "3rd"},
           {"4G", "5G"},
           {"500 ml", "1 l"},
           {"2 years", "3 years", "10+ years"},
           {"5-year", "10-year"},
           {"0-9", "10-19"},
           sixty([](int i) { return fmt::format("{}{}", i, "ABC"[i % 3]); })})
    EXPECT_EQ(column_of(cells).levels[0].size(), cells.size()) << cells[0];
}

TEST(Codes, LeadingZerosMakeNamesHoweverLateTheyCome) {
  std::vector<std::string> cells(600000, "94110");
  cells.back() = "02134";
  const auto table = column_of(cells);
  EXPECT_THAT(table.levels[0], ElementsAre("94110", "02134"));
  EXPECT_EQ(scalar(table.rows.sum()), 1);
  EXPECT_EQ(io::find_level(table.levels[0], "2134"), 1);
  EXPECT_THAT(values_in({"007.5", "012.0"}), ElementsAre(7.5, 12));
  EXPECT_THAT(values_in({"007", "12"}, {.continuous = {"v"}}), ElementsAre(7, 12));
}

TEST(Codes, ALevelIsOneInAnyUnicodeForm) {
  const auto table = column_of({"Zürich", "Zu\u0308rich", "Bern"});
  EXPECT_THAT(table.levels[0], ElementsAre("Bern", "Zürich"));
  EXPECT_EQ(io::find_level(table.levels[0], "ZU\u0308RICH"), 1);
  EXPECT_EQ(io::find_level({"Zu\u0308rich", "zürich"}, "Zürich"), 0);
}

TEST(Codes, AnOldCheckpointFindsItsRowsAgain) {
  const Scratch folder;
  const auto path =
      folder.write("t.csv", "a,b,c,d\n12%,007,20240309,2024-03-09\n5%,12,20240310,2024-03-10\n");
  const auto table =
      io::read_whole(io::open_source(path, {}),
                     {.columns = {"a", "b", "c", "d"}, .all_columns = true}, /*as_format_2=*/true);
  EXPECT_THAT(to_vector(table.rows[1]), ElementsAre(1, 12, 20240310, 1710028800));
}

}  // namespace
}  // namespace ergon::test
