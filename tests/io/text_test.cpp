#include "ergon/io.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

Table read_text(std::string_view text, const ReadOptions& options = {}) {
  const Scratch folder;
  return read_table(folder.write("t.csv", text), options);
}

std::string refusal_of(std::string_view text, const ReadOptions& options = {}) {
  return refusal([&] { read_text(text, options); });
}

Tensor clean_rows() { return at::tensor({1.5, -20.0, 0.25, 3000.0, 7.0, 0.125}).view({3, 2}); }

TEST(TextTables, OrdinarySavedFormsGiveTheCleanResult) {
  for (const std::string_view text : {
           "a,b\n1.5,-20\n0.25,3e3\n7,.125\n",
           "a,b\n1.5,-20\n0.25,3e3\n7,.125",
           "\uFEFFa,b\r\n1.5,-20\r\n0.25,3e3\r\n7,.125\r\n",
           "a,b\r1.5,-20\r0.25,3e3\r7,.125\r",
           "a;b\n1,5;-20\n0,25;3000\n7;0,125\n",
           "a;b\n1,5;-20\n0,25;3.000,0\n7;0,125\n",
           "a;b\n1,5;\u221220\n0,25;3\u00A0000\n7;0,125\n",
           "sep=;\na;b\n1.5;-20\n0.25;3000\n7;0.125\n",
           "a\tb\n1.5\t-20\n0.25\t3e3\n7\t.125\n",
           "a|b\n1.5|-20\n0.25|3e3\n7|.125\n",
           "# a b\n1.5 -20\n0.25 3e3\n7 .125\n",
           "\"a\",\"b\"\n\"1,5\",\"-20\"\n\"0,25\",\"3000\"\n\"7\",\"0,125\"\n",
           "a,b\n1.5,-20\n0.25,\"3,000.0\"\n+7,.125\n",
           "Readings of 3 May\n\na,b\n1.5,-20\n0.25,3e3\n7,.125\n",
           "Readings,\n,\na,b\n1.5,-20\n0.25,3e3\n7,.125\n",
           "\n\na,b\n\n1.5,-20\n,\n0.25,3e3\n  \n7,.125\n\n\n",
           "a,b,\n1.5,-20,\n0.25,3e3,\n7,.125,\n",
           "a,b\n1.5,-20,\n0.25,3e3,\n7,.125,\n",
           "a,b,\n1.5,-20\n0.25,3e3,,\n7,.125\n",
           " a , \"b\" \n 1.5 , -20 \n0.25, 3e3\n7 ,.125\n",
           ",a,b\n0,1.5,-20\n1,0.25,3e3\n2,7,.125\n",
           "a,b\n\"4\",1.5,-20\n\"9\",0.25,3e3\n\"2\",7,.125\n",
           "when,a,note,b,unit_id\n1/2,1.5,\"x,\ny\",-20,7\n1/3,0.25,ok,3e3,7\n1/4,7,,.125,9\n",
       }) {
    SCOPED_TRACE(text);
    ASSERT_EQ(refusal_of(text), "(no error)");
    const auto table = read_text(text);
    EXPECT_THAT(table.columns, ElementsAre("a", "b"));
    EXPECT_TRUE(near(table.rows, clean_rows(), 0));
  }
}

TEST(TextTables, AFileWithoutAHeaderKeepsItsFirstRow) {
  for (const auto* text : {"1.5,-20\n0.25,3e3\n7,.125\n", "1,5;-20;g\n0,25;3000;h\n7;0,125;g\n"}) {
    const auto table = read_text(text);
    EXPECT_THAT(table.columns, ElementsAre("x1", "x2"));
    EXPECT_TRUE(near(table.rows, clean_rows(), 0));
    EXPECT_THAT(table.notices, Contains(has_code("no_header")));
  }
  EXPECT_TRUE(near(read_text("0,1\n1.5,-20\n0.25,3e3\n7,.125\n").rows, clean_rows(), 0));
}

TEST(TextTables, AnAmbiguousFileNamesTheOptionThatSettlesIt) {
  const auto* grouped = "a;b\n1,500;2\n2,250;3\n";
  EXPECT_THAT(refusal_of(grouped), AllOf(HasSubstr("line 2"), HasSubstr("`decimal")));
  EXPECT_EQ(scalar(read_text(grouped, {.format = {.decimal = '.'}}).rows[0][0]), 1500);
  EXPECT_EQ(scalar(read_text(grouped, {.format = {.decimal = ','}}).rows[0][0]), 1.5);

  const auto* years = "2019,2020\n1.5,-20\n0.25,3e3\n7,.125\n";
  EXPECT_THAT(refusal_of(years), HasSubstr("`header = false`"));
  EXPECT_THAT(read_text(years, {.format = {.header = true}}).columns, ElementsAre("2019", "2020"));
  EXPECT_EQ(read_text(years, {.format = {.header = false}}).rows.size(0), 4);

  const auto* titled = "Plant,North\na,b\n1.5,-20\n0.25,3e3\n7,.125\n";
  EXPECT_THAT(refusal_of(titled), HasSubstr("`skip_lines = 1`"));
  EXPECT_TRUE(near(read_text(titled, {.format = {.skip_lines = 1}}).rows, clean_rows(), 0));

  EXPECT_THAT(read_text("2,north,south\n1.5,2,3\n4,5,6.5\n").notices,
              Contains(HasSubstr("`skip_lines = 1`")));
  EXPECT_THAT(refusal_of("3,wide\n1.5,2,3,7\n4,5,6.5,1\n0,2,1,5\n"), HasSubstr("`skip_lines`"));

  EXPECT_THAT(refusal_of("a\n1,5\n2,25\n"), HasSubstr("`delimiter"));
  EXPECT_THAT(refusal_of("1.5,oops\n2.5,3\n4,5.5\n"), HasSubstr("`header"));
}

TEST(TextTables, ABadCellIsNamedWithItsLineAndColumn) {
  EXPECT_THAT(
      refusal_of("a,note,b\n1,\"two\nlines\",2\n\n3,x,\"12,4 bar\"\n5,y,6\n"),
      HasSubstr(
          R"(t.csv, line 5, column "b": "12,4 bar" is not a number. Fix the cell, or pass `ignore = "b"`.)"));
  EXPECT_THAT(refusal_of("a,b\n1,2\n3,-inf\n"), AllOf(HasSubstr("line 3"), HasSubstr("infinite")));
  EXPECT_THAT(refusal_of("a,b\n1,2\n3,1e999\n"), HasSubstr("infinite"));
  EXPECT_THAT(refusal_of("a,b\n1.5,2.5\n3.5,\"1,234\"\n"), HasSubstr("`decimal"));
  EXPECT_THAT(refusal_of("a,b\n1,2\n3\n5,6\n"), HasSubstr("line 3: the row has 1 cell"));
  EXPECT_THAT(refusal_of("a,b\n1,2\n3,4,5\n6,7\n"), HasSubstr("line 3: the row has 3 cells"));
  EXPECT_THAT(refusal_of("a,b\n1,x\n2,\"y\n3,z\n4,w\"\n5,v\n"),
              HasSubstr("line 3: a quoted cell runs on"));
}

TEST(TextTables, LineNumbersHoldFarIntoAFile) {
  std::string text = "a,b\r\n";
  for (int i = 0; i < 1'500'000; ++i) text += i % 100000 == 7 ? "\r\n" : "1.2345,6.78\r\n";
  EXPECT_THAT(refusal_of(text + "1,oops\r\n"), HasSubstr("line 1500002"));
}

TEST(TextTables, EmptyAndForeignFilesAreRefused) {
  EXPECT_THAT(refusal_of(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of("\n \n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of("a,b\n"), HasSubstr("no rows"));
  EXPECT_THAT(refusal_of("a,b\nx,y\nz,w\n"), HasSubstr("no numeric column"));
  EXPECT_THAT(refusal_of(std::string("\xFF\xFE"
                                     "a\0\n\0"
                                     "1\0",
                                     8)),
              HasSubstr("UTF-8"));
  EXPECT_THAT(refusal_of("caf\xE9,b\n1,2\n3,4\n"), HasSubstr("UTF-8"));
  EXPECT_THAT(refusal([] { std::ignore = read_table("absent.csv"); }),
              HasSubstr("cannot read absent.csv"));
}

TEST(TextTables, MissingCellsAreNaN) {
  const auto rows = read_text("a,b\n1,\n2,NA\n3,nan\n?,?\n4,5\n").rows;
  EXPECT_TRUE(
      near(rows.nan_to_num(-1), at::tensor({1, -1, 2, -1, 3, -1, -1, -1, 4, 5}).view({5, 2}), 0));
}

TEST(TextTables, ARowOfSeparatorsIsARowOnlyWhereMissingCellsAreEmpty) {
  EXPECT_EQ(read_text("a,b\n,\n1,\n\n,\r\n3,4\n").rows.size(0), 4);
  EXPECT_EQ(read_text("a,b\n,\n1,NA\n\n,\r\n3,4\n").rows.size(0), 2);
  EXPECT_EQ(read_text("a\n1\n\"\"\n\n2\n").rows.size(0), 3);
}

TEST(TextTables, DeclaredMarkersAreMissing) {
  EXPECT_EQ(
      scalar(read_text("a\n1\n-9999.0\n2\n", {.format = {.missing = {-9999}}}).rows.isnan().sum()),
      1);
}

TEST(TextTables, ARowOfTotalsIsNoObservation) {
  EXPECT_THAT(refusal_of("site,a\nx,1\ny,2\nTotal:,3\n"),
              HasSubstr("line 4: the last row looks like a total"));
  EXPECT_EQ(read_text("site,a\nx,1\ntotal,2\nx,4\ntotal,3\n").rows.size(0), 4);
}

TEST(TextTables, ClocksAreLeftOutAndDurationsKept) {
  std::string text = "Timestamp[ms],unixTime,t,run_time,counter\n";
  for (int i = 0; i < 60; ++i)
    text += fmt::format("{},{},{},{},{}\n", i * i % 7, 900 - 3 * i, i % 30, i * i % 11, i + 5);
  EXPECT_THAT(read_text(text).columns, ElementsAre("run_time"));
}

TEST(TextTables, ColumnsAreChosenByNameInAnyCase) {
  const auto* text = "id,Alpha,beta,kind\n1,1.5,2,x\n2,2.5,3,y\n";
  EXPECT_THAT(read_text(text).notices, ElementsAre(HasSubstr("\"id\""), HasSubstr("\"kind\"")));
  EXPECT_THAT(read_text(text, {.columns = {"BETA", "id"}}).columns, ElementsAre("beta", "id"));
  EXPECT_THAT(read_text(text, {.ignore = {"alpha"}}).columns, ElementsAre("beta"));
  EXPECT_THAT(refusal_of(text, {.ignore = {"gamma"}}), HasSubstr("no column \"gamma\""));
  EXPECT_THAT(refusal_of(text, {.columns = {"kind"}}), HasSubstr("is not a number"));
}

}  // namespace
}  // namespace ergon::test
