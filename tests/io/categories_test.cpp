#include "ergon/io.hpp"
#include "io/table_reader.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class Categories : public testing::Test {
 protected:
  Table read(std::string_view text, ReadOptions options = {}) {
    if (options.kinds == ColumnKinds::continuous) options.kinds = ColumnKinds::categorical;
    return read_table(folder.write("t.csv", text), options);
  }

  std::string fault(std::string_view text, const ReadOptions& options = {}) {
    return refusal([&] { read(text, options); });
  }

  Scratch folder;
};

TEST_F(Categories, SavedFormsOfWordsGiveTheCleanTable) {
  for (const auto* text : {
           "size,city\nbig,New York\nsmall,Rome\nbig,Rome\nsmall,New York\n",
           "size;city\r\nbig;New York\r\nsmall;Rome\r\n\r\nbig;Rome\r\nsmall;New York",
           "\xEF\xBB\xBFsize\tcity\n big\tNew York \nsmall\tRome\nbig\tRome\nsmall\tNew York\n",
           "A survey\n\nsize,city\nbig,New York\nsmall,Rome\nbig,Rome\nsmall,New York\n",
           "A survey,\nsize,city\nbig,New York\nsmall,Rome\n,\nbig,Rome\nsmall,New York\n",
           "size city\nbig \"New York\"\nsmall Rome\nbig Rome\nsmall \"New York\"\n",
           "big,New York\nsmall,Rome\nbig,Rome\nsmall,New York\n",
       }) {
    SCOPED_TRACE(text);
    const auto table = read(text);
    EXPECT_EQ(table.levels, (Levels{{"big", "small"}, {"New York", "Rome"}}));
    EXPECT_THAT(to_vector(table.rows), ElementsAre(0, 0, 1, 1, 0, 1, 1, 0));
  }
  EXPECT_THAT(fault("big,Oslo\nsmall,Rome\nbig,Rome\n"),
              HasSubstr("`header = true` or `header = false`"));
}

TEST_F(Categories, NumbersSortAndMergeAndCodesDoNot) {
  const auto table = read("a,b\n10,007\n2,7\n2.0,Yes\nNA,yes\n", {.format = {.header = true}});
  EXPECT_EQ(table.levels, (Levels{{"2", "10"}, {"7", "007", "Yes", "yes"}}));
  EXPECT_TRUE(std::isnan(scalar(table.rows[3][0])));
  EXPECT_THAT(table.notices,
              ElementsAre(HasSubstr("equal numbers"), HasSubstr("both \"Yes\" and \"yes\"")));
}

TEST_F(Categories, EitherKindIsJudgedByItsCellsUnlessTold) {
  constexpr std::string_view kText = "a,b,c\nx,1,0.5\ny,3,1.5\nx,1,2\n";
  EXPECT_EQ(read(kText, {.kinds = ColumnKinds::either}).levels,
            (Levels{{"x", "y"}, {"1", "3"}, {}}));
  EXPECT_EQ(
      read(kText, {.kinds = ColumnKinds::either, .categorical = {"c"}, .continuous = {"b"}}).levels,
      (Levels{{"x", "y"}, {}, {"0.5", "1.5", "2"}}));
}

TEST_F(Categories, CountsAreNeverTakenForAColumnByAccident) {
  EXPECT_THAT(fault("a,Freq\nx,5\ny,2\n"), HasSubstr("`weights = \"Freq\"`"));
  EXPECT_THAT(to_vector(read("a,Freq\nx,5\ny,2\n", {.weights = "freq"}).weights),
              ElementsAre(5, 2));
  EXPECT_THAT(fault("a,n\nx,5\ny,-2\n", {.weights = "n"}),
              HasSubstr("line 3, column \"n\": \"-2\" is a negative weight"));
  EXPECT_THAT(fault("a,n\nx,5\ny,\n", {.weights = "n"}), HasSubstr("missing weight"));
}

TEST_F(Categories, AModelsLevelsAreMatchedOrRefusedByName) {
  const Levels levels{{"No", "Yes", "=1+1", "2"}};
  const auto rows = [&](const std::filesystem::path& path) {
    io::RowReader reader({.path = path}, {"a"}, {}, levels);
    return to_vector(reader.next().value_or(io::RowReader::Block()).rows);
  };
  EXPECT_THAT(rows(folder.write("t.csv", "a,b\nYES,1\nNo,5\n2.0,2\nNo,1\nNo,1\n")),
              ElementsAre(1, 0, 3, 0, 0));
  EXPECT_THAT(refusal([&] { rows(folder.write("t.csv", "a\nYes\nMaybe\n")); }),
              HasSubstr("line 3, column \"a\": \"Maybe\" is a level that training did not see"));
  for (const auto* name : {"w.csv", "w.parquet"}) {
    write_table(folder / name, {"a"}, at::tensor({2, 0, 1}).unsqueeze(1), levels);
    EXPECT_THAT(rows(folder / name), ElementsAre(2, 0, 1));
  }
  EXPECT_EQ(folder.read("w.csv"), "a\n'=1+1\nNo\nYes\n");
}

TEST_F(Categories, ACodeIsNotItsNumber) {
  EXPECT_EQ(io::find_level({"7"}, "007"), std::nullopt);
  EXPECT_EQ(io::find_level({"12345678901234567890"}, "12345678901234567891"), std::nullopt);
  EXPECT_EQ(io::find_level({"007", "7"}, "7.0"), 1);
}

TEST_F(Categories, AModelsLevelIsNoTotal) {
  io::RowReader reader({.path = folder.write("t.csv", "quality,n\ngood,1\naverage,2\n")},
                       {"quality"}, {}, {{"average", "good"}});
  EXPECT_THAT(to_vector(reader.next().value_or(io::RowReader::Block()).rows), ElementsAre(1, 0));
  EXPECT_FALSE(reader.next());
}

}  // namespace
}  // namespace ergon::test
