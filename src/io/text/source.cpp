#include <arrow/array/builder_binary.h>
#include <arrow/csv/parser.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/deadline.hpp"
#include "core/limits.hpp"
#include "io/cells/levels.hpp"
#include "io/text/buffer.hpp"
#include "io/text/layout.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kCellsInBatch = 1 << 18;
constexpr std::int64_t kLongestPreamble = 500;

// For a live stream.
constexpr std::int64_t kSampledBytes = 1 << 18;
constexpr std::int64_t kMostAwaitedLines = 50;
constexpr int kPatience = 5;  // Milliseconds.

/// CSV and its relatives, split by Arrow's parser. Cells stay text, so that a bad one can be named.
class TextSource final : public Source {
 public:
  TextSource(const Stream& stream, const TextFormat& format, std::optional<Live> live)
      : buffer_(stream, live.has_value(), live && live->may_grow),
        file_(stream.file),
        format_(format),
        live_(std::move(live)) {
    buffer_.refill();
    layout_ = live_ ? await_layout(*live_)
                    : detect_layout(buffer_.rest(), buffer_.has_ended(), format, file_);
    set_heading(layout_.heading);
    buffer_.consume(layout_.offset);
    line_ = layout_.line;
    width_ = layout_.width;
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    faults_.clear();
    for (buffer_.refill(); !buffer_.rest().empty(); buffer_.refill()) {
      // A stream that was told to stop may end within a line.
      if (live_ && !live_->keeps_waiting()) return nullptr;
      if (auto batch = live_ ? parse_or_pass() : parse_batch(); batch->num_rows() > 0) return batch;
    }

    if (buffer_.has_left_out_a_line())
      note("half_written_line",
           fmt::format("{}: the last line has no line end, so it may be half written. It waits for "
                       "the next run.",
                       file_));
    // Several such labels are a category, and not a spreadsheet's last row.
    if (!ends_with_total_ || totals_ != 1) return nullptr;
    const auto message = fmt::format(
        "{}, line {}: the last row looks like a total, and not an observation. Delete it, or "
        "change its label.",
        file_, total_line_);
    if (!live_) throw bad_input("{}", message);
    // It has had its answer.
    note("total_row", message);
    return nullptr;
  }

  [[nodiscard]] Places places() const override {
    return [lines = lines_](std::int64_t row) { return fmt::format("line {}", lines[row]); };
  }

  [[nodiscard]] std::int64_t empty_rows() const override { return empty_rows_; }

  [[nodiscard]] Faults faults() const override { return faults_; }

 private:
  void note(std::string_view code, std::string_view text) {
    auto noted = heading();
    noted.notices.emplace_back(code, text);
    set_heading(std::move(noted));
  }

  /// From as few lines as settle it, and all that have come with them.
  TextLayout await_layout(const Live& live) {
    for (;; buffer_.refill(buffer_.rest().size())) {
      // A file that is piped in has more to give at once.
      const Deadline enough(kPatience / 1000.0);
      while (std::cmp_less(buffer_.rest().size(), kSampledBytes) && !enough.has_passed() &&
             buffer_.wait_briefly(1)) {
      }
      const auto lines = count_lines(buffer_.rest()) - format_.skip_lines;
      const bool must_do = buffer_.has_ended() || lines >= kMostAwaitedLines ||
                           std::ssize(buffer_.rest()) >= kLongestRow / 2;
      try {
        // Past the first line, a zero byte spoils only its own line.
        std::string head(buffer_.rest());
        std::ranges::replace(
            std::span(head).subspan(std::min(head.find_first_of("\r\n"), head.size())), '\0', '#');
        auto layout = detect_layout(head, buffer_.has_ended(), format_, file_);

        if (must_do || (live.fits(layout.heading) && (layout.matches_header || lines > 3)))
          return layout;
      } catch (const Error&) {
        if (!live.keeps_waiting())
          throw Error(Error::Kind::interrupted, "interrupted before the first row.");
        if (must_do) throw;
      }
    }
  }

  /// The rows up to a bad line, or a row of NA for that line.
  std::shared_ptr<arrow::RecordBatch> parse_or_pass() {
    if (!layout_.is_style_known) settle_style();
    std::optional<Deadline> patience;
    for (const auto line = line_;;) {
      try {
        return parse_batch();
      } catch (const Error& error) {
        const bool was_alone = std::exchange(streak_, 1) == 1;
        line_ = line;
        width_ = layout_.width;
        if (!was_alone) continue;
        // A quoted cell may go on in the next line.
        if (!patience) patience.emplace(kPatience / 1000.0);
        if (std::exchange(is_unclosed_, false) && !patience->has_passed() &&
            buffer_.wait_briefly(kPatience))
          continue;
        faults_[0] = error.what();
        break;
      }
    }
    buffer_.consume_line();
    lines_ = {line_++};
    std::vector<arrow::StringBuilder> builders(heading().columns.size());
    for (auto& builder : builders) check(builder.Append("NA"), file_);
    return finish(builders);
  }

  /// A stream's first rows may have no decimal mark to tell its kind by.
  void settle_style() {
    const auto rows = split_records(buffer_.rest(), buffer_.has_ended(), heading().delimiter, line_,
                                    kMostAwaitedLines);
    if (const auto style = number_style_of(rows)) {
      set_style(*style);
      layout_.is_style_known = true;
    }
  }

  /// A row of another width is fine only if it differs by empty cells at its end. Parsing it apart
  /// from the others keeps the common case fast.
  std::shared_ptr<arrow::RecordBatch> parse_batch() {
    const auto rest = buffer_.rest();
    auto options = parse_options(heading().delimiter);
    std::optional<std::pair<std::int64_t, std::int32_t>> odd;  // Its index and width.
    options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      odd = {row.number - 1, row.actual_columns};
      return arrow::csv::InvalidRowResult::Error;
    };
    for (auto most = std::max<std::int64_t>(1, kCellsInBatch / std::ssize(heading().columns));;) {
      arrow::csv::BlockParser parser(options, static_cast<std::int32_t>(width_), 1,
                                     static_cast<std::int32_t>(std::min(most, streak_)));
      std::uint32_t size = 0;
      const auto status =
          buffer_.has_ended() ? parser.ParseFinal(rest, &size) : parser.Parse(rest, &size);
      if (const auto row = std::exchange(odd, std::nullopt)) {
        streak_ = std::max<std::int64_t>(row->first, 1);
        if (row->first == 0) width_ = row->second;
        if (std::cmp_greater(width_, kMostFileColumns + 1)) throw wrong_width(line_, width_);
        continue;
      }
      check(status, file_);
      is_unclosed_ = size == 0;
      if (size == 0 && std::ssize(rest) < kLongestRow)
        throw bad_input("{}, line {}: a quote is never closed. Close or remove it.", file_, line_);
      if (size == 0) {
        throw bad_input(
            "{}, line {}: the row is longer than the limit of {} bytes. Look for a quote "
            "that is never closed.",
            file_, line_, kLongestRow);
      }
      require_utf8(rest.substr(0, size));
      auto batch = collect(parser, rest);
      streak_ = std::min(2 * streak_, kCellsInBatch);
      buffer_.consume(size);
      return batch;
    }
  }

  void require_utf8(std::string_view text) const {
    if (arrow::util::ValidateUTF8(text)) return;
    auto line = line_;
    for (; arrow::util::ValidateUTF8(text.substr(0, skip_lines(text, 0, 1))); ++line)
      text.remove_prefix(skip_lines(text, 0, 1));
    throw bad_input("{}, line {}: the row is not {}. {}", file_, line,
                    format_.encoding.empty() ? "UTF-8" : format_.encoding, kNameTheEncoding);
  }

  std::shared_ptr<arrow::RecordBatch> collect(const arrow::csv::BlockParser& parser,
                                              std::string_view text) {
    const std::size_t rows = parser.num_rows();
    const std::size_t width = parser.num_cols();
    std::vector<std::string_view> cells(rows * width);
    std::vector<std::int64_t> extra_lines(rows);
    for (std::size_t j = 0; j < width; ++j) {
      std::size_t row = 0;
      std::ignore = parser.VisitColumn(
          static_cast<std::int32_t>(j),
          [&](const std::uint8_t* data, std::uint32_t size, bool is_quoted) {
            const auto cell = cells[row * width + j] = {reinterpret_cast<const char*>(data), size};
            extra_lines[row++] += is_quoted ? count_lines(cell) : 0;
            return arrow::Status::OK();
          });
    }

    std::vector<arrow::StringBuilder> builders(heading().columns.size());
    lines_.clear();
    auto text_line = line_;
    for (std::size_t row = 0; row < rows; line_ += 1 + extra_lines[row++]) {
      const auto record = std::span(cells).subspan(row * width, width);
      if (is_blank(record)) {
        // The parser gives the same cells for an empty line as for a row of separators.
        text.remove_prefix(skip_lines(text, 0, line_ - text_line));
        text_line = line_;
        if (width < builders.size() ||
            !is_row_of_missing_cells(text.substr(0, text.find_first_of("\r\n"))))
          continue;
      }
      note_total(record);
      check_row(record, extra_lines[row]);
      for (std::size_t j = 0; j < builders.size(); ++j) check(builders[j].Append(record[j]), file_);
      lines_.push_back(line_);
    }

    return finish(builders);
  }

  std::shared_ptr<arrow::RecordBatch> finish(std::vector<arrow::StringBuilder>& builders) const {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (std::size_t j = 0; j < builders.size(); ++j) {
      fields.push_back(arrow::field(heading().columns[j], arrow::utf8()));
      arrays.push_back(check(builders[j].Finish(), file_));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), std::ssize(lines_), arrays);
  }

  static bool is_blank(std::span<const std::string_view> cells) {
    // Ctrl-Z ends some DOS files.
    return std::ranges::all_of(cells,
                               [](auto cell) { return trim(cell).empty() || cell == "\x1A"; });
  }

  bool is_row_of_missing_cells(std::string_view line) {
    if (line.find(heading().delimiter) == std::string_view::npos) return line == R"("")";
    if (!layout_.has_empty_cells) ++empty_rows_;
    return layout_.has_empty_cells;
  }

  void note_total(std::span<const std::string_view> cells) {
    constexpr std::array<std::string_view, 6> kLabels{"total", "totals", "grand total",
                                                      "sum",   "mean",   "average"};
    const auto label = std::ranges::find_if(cells, [](auto cell) { return !cell.empty(); });
    ends_with_total_ =
        label != cells.end() && label->size() < 16 && is_letter(label->front()) &&
        std::ranges::count(kLabels,
                           lower_case(label->substr(0, label->find_last_not_of(": ") + 1))) > 0;
    if (const std::size_t j = label - cells.begin(); ends_with_total_ && j < known_levels.size())
      ends_with_total_ = !find_level(known_levels[j], *label);
    if (ends_with_total_ && ++totals_ == 1) total_line_ = line_;
  }

  void check_row(std::span<const std::string_view> cells, std::int64_t extra_lines) const {
    const auto columns = heading().columns.size();
    if (cells.size() < columns || !is_blank(cells.subspan(columns)))
      throw wrong_width(line_, cells.size());
    for (const auto cell : cells) {
      if (std::ssize(cell) > kLongestCell) {
        throw bad_input(
            "{}, line {}: a cell is longer than the limit of {} bytes. Look for a quote "
            "that is never closed.",
            file_, line_, kLongestCell);
      }
      if (extra_lines > 0 && holds_rows(cell)) {
        throw bad_input(
            "{}, line {}: a quoted cell runs on over other rows. Close or remove its "
            "quote.",
            file_, line_);
      }
    }
  }

  /// A stray quote in a text column would otherwise swallow rows without a trace.
  [[nodiscard]] bool holds_rows(std::string_view cell) const {
    const auto end = cell.find_first_of("\r\n");
    if (end == std::string_view::npos || layout_.width < 2) return false;
    const auto records = split_records(cell.substr(end), true, heading().delimiter, 1, 1);
    return !records.empty() && records[0].cells.size() == layout_.width &&
           std::ranges::any_of(records[0].cells, is_number_in_any_style);
  }

  [[nodiscard]] Error wrong_width(std::int64_t line, std::size_t cells) const {
    return bad_input(
        "{}, line {}: the row has {} cell{}, but the table has {} columns. Fix or delete the "
        "row{}.",
        file_, line, cells, cells == 1 ? "" : "s", heading().columns.size(),
        line <= kLongestPreamble && !live_
            ? ", or pass `skip_lines` if the table starts further down"
            : "");
  }

  TextBuffer buffer_;
  std::string file_;
  TextFormat format_;
  std::optional<Live> live_;
  TextLayout layout_;
  Faults faults_;
  bool is_unclosed_ = false;

  std::size_t width_ = 0;                // Of the rows at the position.
  std::int64_t streak_ = kCellsInBatch;  // How many rows of that width to expect.
  std::int64_t line_ = 1;
  std::int64_t empty_rows_ = 0;
  std::int64_t totals_ = 0;
  std::int64_t total_line_ = 0;
  bool ends_with_total_ = false;
  std::vector<std::int64_t> lines_;  // Of the latest batch's rows.
};

}  // namespace

std::unique_ptr<Source> open_text(const Stream& stream, const TextFormat& format,
                                  std::optional<Live> live) {
  return std::make_unique<TextSource>(stream, format, std::move(live));
}

}  // namespace ergon::io
