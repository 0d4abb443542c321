// A later table may have other forms than the one that a model was fitted to.

#include "io/table_reader.hpp"
#include "tests/support/cells.hpp"

namespace ergon::test {
namespace {

constexpr double kMoment = 1710869400;  // 2024-03-19 17:30 in UTC.

class LaterTable : public testing::Test {
 protected:
  using Cells = std::vector<std::string>;

  /// Of a column that `trained` stands for.
  std::vector<double> read(const Cells& trained, const Cells& later,
                           const std::string& format = {}) {
    const auto table = column_of(trained);
    const auto form = io::Forms::parse(table.forms).of("v");
    io::RowReader reader({.path = folder.write("t.csv", column_text(later))}, {"v"},
                         {.delimiter = ',', .header = true, .date_format = format});
    table.dates.empty() ? reader.read_as_numbers(0, form)
                        : reader.read_as_dates(0, {.trained = form});
    std::vector<double> values;
    while (const auto block = reader.next()) {
      std::ranges::copy(values_of(block->rows), std::back_inserter(values));
      own_form = block->forms->at(0);
    }
    notices = reader.notices();
    return values;
  }

  std::string refused(const Cells& trained, const Cells& later) {
    return refusal([&] { read(trained, later); });
  }

  Scratch folder;
  Notices notices;
  io::Form own_form;
};

TEST_F(LaterTable, ADateMayBeInAnyForm) {
  for (const auto* cell :
       {"19.3.2024 17:30", "202403191730", "1710869400", "1710869400000", "1.7108694e18"})
    EXPECT_THAT(read({"2020-01-01 10:00"}, {cell}), ElementsAre(kMoment)) << cell;
  for (const auto& cells :
       {Cells{"45370"}, Cells{"1710869400000", "1710869400"}, Cells{"1.71087E+12"}})
    EXPECT_THAT(refused({"2020-01-01"}, cells), HasSubstr("is not a date"));
}

TEST_F(LaterTable, ItsOwnOrderComesBeforeThatOfTraining) {
  const double january = 1704153600;  // The second.
  const double february = 1706745600;
  EXPECT_EQ(read({"01/13/2020"}, {"01/02/2024"})[0], january);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("read as 2024-01-02, in the order of training")));
  EXPECT_EQ(read({"01.13.2020"}, {"1.2.2024"})[0], january);
  EXPECT_EQ(read({"12/25/51", "12/25/90"}, {"12/25/55"}), values_in({"1955-12-25"}));
  EXPECT_EQ(read({"01/13/2020"}, {"1.2.2024"})[0], february);
  EXPECT_EQ(read({"01/13/2020"}, {"01/02/2024"}, "%d/%m/%Y")[0], february);
  Cells many(300000, "01/02/2024");
  many.back() = "13/02/2024";
  EXPECT_EQ(read({"01/13/2020"}, many)[0], february);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("not the order of training")));
  for (const auto* trained : {"2020-01-13", "13.1.2020", "01/01/2020"})
    EXPECT_THAT(refused({trained}, {"01/02/2024"}), HasSubstr("date_format")) << trained;
}

TEST_F(LaterTable, ATimeWithAZoneIsNeverSilentlyComparedWithOneWithout) {
  EXPECT_THAT(read({"2020-01-01 10:00"}, {"2024-03-19 17:30-08:00"}), ElementsAre(kMoment));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("its own clock")));
  EXPECT_THAT(read({"2020-01-01 10:00+01:00"}, {"2024-03-19 18:30"}), ElementsAre(kMoment));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("that of training")));
  EXPECT_THAT(read({"2020-01-01 10:00+01:00"}, {"2024-03-19 09:30 PST"}), ElementsAre(kMoment));
  EXPECT_THAT(notices, IsEmpty());
  EXPECT_THAT(refused({"2020-01-01 10:00 CET", "2020-07-01 10:00 CEST"}, {"2024-03-19 18:30"}),
              HasSubstr("no time zone"));
}

TEST_F(LaterTable, ANumberMayGainOrLoseItsUnitButNotChangeIt) {
  EXPECT_THAT(read({"1.5 mm"}, {"2.5", "3 MM"}), ElementsAre(2.5, 3));
  EXPECT_THAT(read({"1.5"}, {"$1,200.50", "($3)"}), ElementsAre(1200.5, -3));
  EXPECT_THAT(read({"09:00"}, {"1:00 AM", "25:10"}), ElementsAre(3600, 90600));
  EXPECT_THAT(refused({"09:00"}, {"1343"}), HasSubstr("no time of day"));
  EXPECT_THAT(read({"1,234,567"}, {"78,916"}), ElementsAre(78916));
  EXPECT_THAT(read({"1.314,44 €"}, {"1.500 €"}), ElementsAre(1500));
  EXPECT_THAT(refused({"1.314,44"}, {"1,500"}), HasSubstr("decimal"));
  EXPECT_THAT(refused({"1.5 MB"}, {"2 Mb"}), HasSubstr("Convert"));
  EXPECT_THAT(refused({"1.5 mm"}, {"2 cm"}), AllOf(HasSubstr("\"cm\""), HasSubstr("\"mm\"")));
  EXPECT_THAT(refused({"1.5"}, {"2 cm", "3 mm"}), AllOf(HasSubstr("\"cm\""), HasSubstr("\"mm\"")));
  for (const auto& cells : {Cells{"1O"}, Cells{"1.5k"}, Cells{"12", "1l"}})
    EXPECT_THAT(refused({"1.5"}, cells), HasSubstr("is not a number"));
}

TEST_F(LaterTable, SharesAndPerCentsAreNotMixedUp) {
  EXPECT_THAT(read({"0.25"}, {"12%"}), ElementsAre(0.12));
  EXPECT_EQ(own_form.spell(0.07), "7%");
  EXPECT_THAT(read({"25.5"}, {"12%"}), ElementsAre(12));
  EXPECT_THAT(read({"25%"}, {"12"}), ElementsAre(12));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("lacks the \"%\"")));
  EXPECT_THAT(refused({"25%"}, Cells(30, "0.12")), HasSubstr("per cent"));
}

}  // namespace
}  // namespace ergon::test
