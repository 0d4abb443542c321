#include "io/source.hpp"

#include <arrow/buffer.h>
#include <arrow/io/file.h>
#include <arrow/record_batch.h>
#include <arrow/util/utf8.h>

#include "core/limits.hpp"
#include "io/cells/amounts.hpp"
#include "io/columns.hpp"
#include "io/parquet_folder.hpp"
#include "io/stream.hpp"
#include "io/text/layout.hpp"
#include "io/workbook.hpp"

namespace ergon::io {
namespace {

class Concatenation final : public Source {
 public:
  Concatenation(std::vector<std::filesystem::path> paths, TextFormat format)
      : paths_(std::move(paths)),
        format_(std::move(format)),
        current_(open_source(paths_.at(0), format_)),
        first_(current_->heading()) {
    begin_file();
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    auto batch = current_->next();
    while (!batch && ++index_ < paths_.size()) {
      current_ = open_source(paths_[index_], format_);
      begin_file();
      batch = current_->next();
    }
    return batch ? check(batch->SelectColumns(places_), heading().file) : nullptr;
  }

  [[nodiscard]] Places places() const override { return current_->places(); }

 private:
  void begin_file() {
    auto own = current_->heading();
    require_same_columns(first_, own);
    const auto places = require_columns(own.columns, first_.columns, own.file);
    places_.assign(places.begin(), places.end());
    own.columns = first_.columns;
    own.first_is_unnamed = first_.first_is_unnamed;
    own.notices.insert(own.notices.begin(), heading().notices.begin(), heading().notices.end());
    set_heading(std::move(own));
  }

  std::vector<std::filesystem::path> paths_;
  TextFormat format_;
  std::unique_ptr<Source> current_;
  Heading first_;
  std::size_t index_ = 0;
  std::vector<int> places_;
};

/// As the CSV that a spreadsheet would save, so that titles and empty rows are met in one place.
std::unique_ptr<Source> open_workbook(const Stream& stream, TextFormat format) {
  const auto bytes = stream.read_all(kLargestWorkbookBytes);
  auto sheet = read_sheet(bytes, stream.file, format.sheet, format.decimal.value_or('.'));
  // Only the numbers that were typed as text can have another mark, or leave it in doubt.
  const auto style = detect_number_style({{.cells = sheet.texts}}, '\0', format, stream.file);
  const auto doubtful =
      std::ranges::find_if(sheet.texts, [&](const auto& cell) { return is_in_doubt(cell, style); });
  if (doubtful != sheet.texts.end())
    throw bad_input("{}: the text {}{}", stream.file, in_quotes(*doubtful), kWhichMark);
  if (style.decimal != format.decimal.value_or('.'))
    sheet = read_sheet(bytes, stream.file, format.sheet, style.decimal);
  format.decimal = style.decimal;
  format.delimiter = ',';
  return open_text({stream.file, arrow::Buffer::FromString(std::move(sheet.csv))}, format,
                   std::nullopt);
}

}  // namespace

Places rows_after(std::int64_t count) {
  return [count](std::int64_t row) { return fmt::format("row {}", count + row + 1); };
}

std::unique_ptr<Source> open_sources(const std::vector<std::filesystem::path>& paths,
                                     const TextFormat& format) {
  if (paths.empty()) throw bad_input("there is no file to read.");
  return paths.size() == 1 ? open_source(paths[0], format)
                           : std::make_unique<Concatenation>(paths, format);
}

void Source::set_heading(Heading heading) {
  if (std::ssize(heading.columns) > kMostFileColumns) {
    throw bad_input("{} has {} columns, and the limit is {}.", heading.file, heading.columns.size(),
                    kMostFileColumns);
  }
  arrow::util::InitializeUTF8();
  heading.first_is_unnamed |=
      heading.named && !heading.columns.empty() && heading.columns[0].empty();
  for (std::size_t j = 0; j < heading.columns.size(); ++j) {
    auto& name = heading.columns[j];
    if (!arrow::util::ValidateUTF8(name)) {
      throw bad_input("{}: the column name {} is not UTF-8. {}", heading.file, in_quotes(name),
                      kNameTheEncoding);
    }
    if (name.empty()) name = fmt::format("x{}", j + 1);
  }
  heading_ = std::move(heading);
}

std::unique_ptr<Source> open_source(const std::filesystem::path& path, const TextFormat& format,
                                    const std::optional<Live>& live) {
  if (std::filesystem::is_directory(path)) return open_folder(path, format);
  const Stream stream(path, live ? live->keeps_waiting : nullptr, format.encoding);
  const auto& file = stream.file;
  const auto& start = stream.start;
  if (start.starts_with("PK\x03\x04")) return open_workbook(stream, format);
  if (start.starts_with("\xD0\xCF\x11\xE0"))
    throw bad_input("{} is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV.",
                    file);
  const bool is_parquet = start.starts_with("PAR1\x15");
  if (!is_parquet && !start.starts_with("\x93NUMPY")) return open_text(stream, format, live);

  if (!std::filesystem::is_regular_file(path)) {
    throw bad_input("{} is {}, which cannot be read from a pipe. Give the file's name.", file,
                    is_parquet ? "Parquet" : ".npy");
  }
  auto input = check(arrow::io::ReadableFile::Open(file), file);
  return is_parquet ? open_parquet(std::move(input), file, format)
                    : open_npy(std::move(input), file);
}

}  // namespace ergon::io
