#include "io/workbook.hpp"

#include "ergon/io.hpp"
#include "tests/support/support.hpp"
#include "tests/support/workbooks.hpp"

namespace ergon::test {
namespace {

std::string as_text(const std::string& bytes, const std::string& sheet = {}) {
  return io::read_sheet(bytes, "book.xlsx", sheet, '.').csv;
}

TEST(Workbook, EachKindOfCellKeepsItsMeaningAndItsPlace) {
  const auto* rows =
      R"(<row r="2"><c r="B2" t="s"><v>1</v></c><c t="inlineStr"><is><t>a, "b"</t></is></c>)"
      R"(<c r="E2" t="str"><f>X</f><v>text</v></c></row>)"
      R"(<row><c r="B3"><v>0.30000000000000004</v></c><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c></row>)";
  const auto* strings =
      "<si><t>unused</t></si><si><r><t>ri</t></r><r><t>ch</t></r><rPh><t>x</t></rPh></si>";
  EXPECT_EQ(as_text(workbook_of(rows, strings)),
            "\nrich,\"a, \"\"b\"\"\",,text\n0.30000000000000004,TRUE,#N/A,\n");
}

TEST(Workbook, AFormatSaysWhatANumberIs) {
  const auto shown = [](const std::string& value, const std::string& code, int id = 164,
                        const std::string& book = {}) {
    return as_text(workbook_of(
        fmt::format(R"(<row><c s="1"><v>{}</v></c></row>)", value), "",
        fmt::format(
            R"(<numFmts><numFmt numFmtId="164" formatCode="{}"/></numFmts><cellStyleXfs>)"
            R"(<xf numFmtId="9"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="{}"/></cellXfs>)",
            code, id),
        book));
  };
  EXPECT_EQ(shown("45370", "", 14), "2024-03-19\n");
  EXPECT_EQ(shown("43908", "", 14, R"(<workbookPr date1904="1"/>)"), "2024-03-19\n");
  EXPECT_EQ(shown("45370.729166666664", "[$-409]d/m/yy\\ h:mm;@"), "2024-03-19 17:30:00\n");
  EXPECT_EQ(shown("0.5", "h:mm"), "12:00:00\n");
  EXPECT_EQ(shown("1.5", "[h]:mm"), "129600\n");
  EXPECT_EQ(shown("45370.5", "hh:mm"), "2024-03-19 12:00:00\n");
  EXPECT_EQ(shown("-5.25", "#,##0.00\\ [$€-407]"), "-€5.25\n");
  EXPECT_EQ(shown("5", "_(&quot;$&quot;* #,##0_)"), "$5\n");
  EXPECT_EQ(shown("0.07", "0.0%"), "7%\n");
  EXPECT_EQ(shown("2134", "00000"), "02134\n");
  EXPECT_EQ(shown("-5.25", "[Red]0\\ &quot;days&quot;"), "-5.25\n");
}

TEST(Workbook, DoubtAndDamageAreRefused) {
  const std::string row = "<row><c><v>1</v></c></row>";
  const auto two = workbook_of(row, "", "", R"(<sheet name="Notes" r:id="b"/>)");
  EXPECT_THAT(refusal([&] { as_text(two); }), HasSubstr("\"Data\", \"Notes\""));
  EXPECT_EQ(as_text(two, "data"), "1\n");
  EXPECT_THAT(refusal([&] { as_text(two, "Other"); }), HasSubstr("no sheet"));
  EXPECT_EQ(as_text(workbook_of(row, "", "", R"(<sheet name="Lists" state="hidden" r:id="b"/>)")),
            "1\n");
  EXPECT_THAT(refusal([&] { as_text(two.substr(0, two.size() / 2)); }), HasSubstr("whole"));
  EXPECT_THAT(refusal([] { as_text(workbook_of("<row><c><f>A1</f></c></row>")); }),
              HasSubstr("formula"));
  EXPECT_THAT(refusal([] { as_text(workbook_of("<row><c><row/><v>1</v></c></row>")); }),
              HasSubstr("inside"));
  EXPECT_THAT(refusal([] { as_text(workbook_of(R"(<row><c t="s"><v>3</v></c></row>)")); }),
              HasSubstr("does not list"));
}

TEST(Workbook, NumbersThatAreTextHaveTheirOwnMark) {
  const Scratch folder;
  const auto read = [&](const std::string& text) {
    const auto rows = fmt::format(
        R"(<row><c><v>1.234</v></c><c t="inlineStr"><is><t>{}</t></is></c></row>)", text);
    return to_vector(
        read_table(folder.write("t.xlsx", workbook_of(rows)), {.format = {.header = false}})
            .rows[0]);
  };
  EXPECT_THAT(read("5.808,50 €"), ElementsAre(1.234, 5808.5));
  for (const auto* text : {"2,770", "5.808 €"})
    EXPECT_THAT(refusal([&] { read(text); }), HasSubstr("decimal"));
}

TEST(Workbook, OneThatExpandsTooFarIsRefused) {
  EXPECT_THAT(refusal([] { as_text(workbook_of(std::string(40 << 20, ' '))); }),
              HasSubstr("limit"));
  EXPECT_THAT(
      refusal([] { as_text(workbook_of(R"(<row r="1000000"><c r="XFD1"><v>1</v></c></row>)")); }),
      HasSubstr("limit"));
}

TEST(Encodings, OnlyANamedOneIsUsed) {
  using namespace std::string_literals;
  const Scratch folder;
  const auto levels = [&](const std::string& bytes, const std::string& encoding) {
    return read_table(folder.write("t.csv", bytes),
                      {.format = {.header = true, .encoding = encoding}, .categorical = {"v"}})
        .levels[0];
  };
  const std::string western = "v\nBern\nZ\xFCrich\n";
  EXPECT_THAT(refusal([&] { levels(western, ""); }),
              AllOf(HasSubstr("line 3"), HasSubstr("encoding")));
  EXPECT_THAT(levels(western, "cp1252"), ElementsAre("Bern", "Zürich"));
  EXPECT_THAT(refusal([&] { levels(western, "ascii"); }),
              HasSubstr("line 3: the row is not ascii"));
  EXPECT_THAT(refusal([&] { levels(western, "klingon"); }), HasSubstr("no `encoding` called"));

  // A character of four bytes lies across every place where a read can end.
  auto wide = "\xFF\xFEv\0\n\0"s;
  for (int i = 0; i < 400000; ++i) wide += "\x3D\xD8\x00\xDE\n\0"s;
  EXPECT_THAT(levels(wide, "utf-16"), ElementsAre("\U0001F600"));
  EXPECT_THAT(refusal([&] { levels(wide, ""); }), HasSubstr("utf-16"));
}

}  // namespace
}  // namespace ergon::test
