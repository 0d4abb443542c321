#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

#include "core/limits.hpp"
#include "ergon/io.hpp"
#include "io/images/arrays.hpp"
#include "io/table_reader.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {
namespace {

class Formats : public testing::Test {
 protected:
  [[nodiscard]] std::string refusal_of(const std::string& name, std::string_view bytes) const {
    return refusal([&] { std::ignore = read_table(folder.write(name, bytes)); });
  }

  static std::string npy(std::string_view header, std::string_view data = "") {
    return fmt::format("\x93NUMPY\x01{}{}{}{}{}", '\0', static_cast<char>(header.size()), '\0',
                       header, data);
  }

  Scratch folder;
};

TEST_F(Formats, EachReadsBackExactlyWhatWasWritten) {
  const auto rows =
      at::randn({40000, 2}, seeded_generator(0), at::kDouble) * at::tensor({1e-9, 1e12});
  rows[3][1] = NAN;
  for (const auto* name : {"t.csv", "t.tsv", "t.csv.gz", "T.PARQUET", "t.npy"}) {
    write_table(folder / name, {"x1", "x2"}, rows);
    const auto table = read_table(folder / name);
    EXPECT_THAT(table.columns, ElementsAre("x1", "x2")) << name;
    EXPECT_TRUE(table.rows.allclose(rows, 0, 0, /*equal_nan=*/true)) << name;
  }
}

TEST_F(Formats, ATruncatedFileIsRefused) {
  for (const auto* name : {"t.csv.gz", "t.parquet", "t.npy"}) {
    write_table(folder / name, {"a", "b"}, toy_rows("moons", 500));
    const auto bytes = folder.read(name);
    EXPECT_THAT(refusal_of(name, bytes.substr(0, bytes.size() - 100)), HasSubstr(name));
  }
}

TEST_F(Formats, AwkwardNamesStayTextAndAreMatchedAgain) {
  const std::vector<std::string> names{"<script>", "=1+1", "a\"b", "class", "'@x", "a;=b", "-3 dB"};
  write_table(folder / "t.csv", names, at::ones({2, 7}));
  EXPECT_THAT(folder.read("t.csv"),
              testing::StartsWith("<script>,'=1+1,\"a\"\"b\",class,''@x,\"a;=b\",'-3 dB\n"));
  EXPECT_EQ(read_table(folder / "t.csv").columns, names);
}

TEST_F(Formats, UnnamedColumnsAreMatchedByPosition) {
  const auto path = folder.write("t.csv", "1.5,2\n3,4.5\n");
  EXPECT_TRUE(
      near(io::RowReader({path}, {"a", "b"}, {}).next().value_or(io::RowReader::Block()).rows,
           at::tensor({1.5, 2.0, 3.0, 4.5}).view({2, 2}), 0));
  EXPECT_THAT(refusal([&] { const io::RowReader reader({path}, {"a"}, {}); }),
              HasSubstr("no column \"a\""));
}

TEST_F(Formats, InputPastALimitIsRefused) {
  std::string wide;
  for (int j = 0; j <= kMostFileColumns; ++j) wide += "1.5,";
  EXPECT_THAT(refusal_of("t.csv", wide + "\n" + wide), HasSubstr("the limit is 10000"));
  EXPECT_THAT(refusal_of("t.csv", "a,b\n1,2\n3,4\n5," + std::string(kLongestCell + 1, 'x')),
              HasSubstr("line 4: a cell is longer"));
  EXPECT_THAT(refusal_of("t.csv", "a,b\n1,2\n3,4\n5,\"" + std::string(3 * kLongestRow, 'x')),
              HasSubstr("line 4: the row is longer"));
  EXPECT_THAT(
      refusal_of("t.npy",
                 npy("{'descr': '<f8', 'fortran_order': False, 'shape': (99999999999, 3), }")),
      HasSubstr("shorter"));
  EXPECT_THAT(
      refusal_of("t.npy", npy("{'descr': '|O', 'fortran_order': False, 'shape': (2, 3), }")),
      HasSubstr("plain real numbers"));
  EXPECT_THAT(
      refusal_of("t.npy", npy("{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3, 4), }",
                              std::string(192, '\0'))),
      HasSubstr("Reshape"));
}

TEST_F(Formats, AFileThatExpandsTooFarIsRefused) {
  const auto codec = arrow::util::Codec::Create(arrow::Compression::GZIP).ValueOrDie();
  const auto file = arrow::io::FileOutputStream::Open(folder / "t.csv.gz").ValueOrDie();
  const auto stream = arrow::io::CompressedOutputStream::Make(codec.get(), file).ValueOrDie();
  const auto row = "1.5," + std::string(1000, 'x') + "\n";
  for (std::int64_t size = 0; size < 2 * kSmallExpansionBytes; size += std::ssize(row))
    ASSERT_TRUE(stream->Write(row).ok());
  ASSERT_TRUE(stream->Close().ok());
  EXPECT_THAT(refusal([&] { std::ignore = read_table(folder / "t.csv.gz"); }),
              HasSubstr("expands to more than the limit"));
}

TEST_F(Formats, AMissingMarkerIsFoundInFloat32) {
  io::write_npy(folder / "t.npy", at::tensor({1.5F, -999.9F, 2.5F}).unsqueeze(1));
  const TextFormat format{.missing = {-999.9}};
  for (const auto& values : {read_table(folder / "t.npy", {.format = format}).rows,
                             io::read_array(folder / "t.npy", format).values})
    EXPECT_THAT(to_vector(values.isnan()), ElementsAre(0, 1, 0));
}

}  // namespace
}  // namespace ergon::test
