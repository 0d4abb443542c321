#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <map>
#include <memory>

#include "ergon/error.hpp"
#include "ergon/io.hpp"
#include "io/cells/cells.hpp"

namespace ergon::io {

/// What is known of a table before its rows are read.
struct Heading {
  std::string file;  ///< Its name in messages.
  std::vector<std::string> columns;
  bool named = true;  ///< If not, the columns are x1, x2, ….
  bool first_is_unnamed = false;
  char delimiter = ',';
  bool has_nulls = false;  ///< Whether gaps are always nulls, so that a word such as NA is a level.
  NumberStyle style = {};  ///< For cells that are text.
  Notices notices = {};
  bool has_schema = false;  ///< Whether the file chose its columns' types, as Parquet does.
  std::vector<std::string> index = {};  ///< The columns in which pandas stored its row labels.
  bool is_sample = false;               ///< Whether only some of the table's rows will come.
  bool is_partitioned = false;  ///< Whether its rows were dealt into folders, and lost their order.

  [[nodiscard]] bool is_typed() const { return has_nulls || has_schema; }
  /// A typed table's levels may be numbers that were never text.
  [[nodiscard]] NumberStyle style_of_levels() const { return is_typed() ? NumberStyle() : style; }
};

/// How to read a stream whose rows must be answered as they arrive, and that must outlast bad ones.
struct Live {
  std::function<bool()> keeps_waiting;
  /// Whether a heading that was worked out from the first few lines can be the right one.
  std::function<bool(const Heading&)> fits = nullptr;
  bool may_grow = false;  ///< Whether it is a file, whose last line may be half written.
};

/// A table has no rows, which a monitor that resumes can bear.
struct NoRows : Error {
  explicit NoRows(const Error& error) : Error(error) {}
};

using RowLimit = std::function<std::int64_t(std::int64_t columns, std::int64_t levels)>;

struct TooLong : std::exception {
  explicit TooLong(std::int64_t rows) : most_rows(rows) {}
  std::int64_t most_rows;
};

/// What is wrong with some rows of a batch.
using Faults = std::map<std::int64_t, std::string>;

using Places = std::function<std::string(std::int64_t row)>;

/// Of a batch that has so many rows before it.
Places rows_after(std::int64_t count);

struct Stream;

/// A table in any format, as batches of bounded size. Cells keep the type that the file gave them.
class Source {
 public:
  virtual ~Source() = default;

  [[nodiscard]] const Heading& heading() const { return heading_; }

  /// Null at the end.
  virtual std::shared_ptr<arrow::RecordBatch> next() = 0;

  /// Says where a row of the latest batch is in the file, even after the next: "line 12" or "row
  /// 11".
  [[nodiscard]] virtual Places places() const = 0;

  /// The number of rows, where the format states it.
  [[nodiscard]] virtual std::optional<std::int64_t> declared_rows() const { return std::nullopt; }

  /// How many rows of nothing but separators have been passed over.
  [[nodiscard]] virtual std::int64_t empty_rows() const { return 0; }

  /// Of a live stream's latest batch. A line that is no row of the table has NA in every cell.
  [[nodiscard]] virtual Faults faults() const { return {}; }

  Levels known_levels;  ///< For each column, if a model reads it. They are data, whatever they say.

 protected:
  /// Empty names become x1, x2, …. Refuses too many columns, and names that are not UTF-8.
  void set_heading(Heading heading);
  void set_style(NumberStyle style) { heading_.style = style; }

 private:
  Heading heading_;
};

/// A table to read: a file, or else batches that are in memory, which `path` then names in
/// messages.
struct Input {
  std::filesystem::path path = {};
  std::shared_ptr<arrow::RecordBatchReader> batches = nullptr;
  Team* team = nullptr;  ///< Whose ranks share a folder's files.

  [[nodiscard]] bool empty() const { return path.empty(); }
};

/// Tells a file's format from its first bytes. A folder must be of Parquet files.
std::unique_ptr<Source> open_source(const std::filesystem::path& path, const TextFormat& format,
                                    const std::optional<Live>& live = std::nullopt);

/// One file after another, with the columns in the first's order. Throws on reaching a file whose
/// columns differ.
std::unique_ptr<Source> open_sources(const std::vector<std::filesystem::path>& paths,
                                     const TextFormat& format);

/// A table that is in memory. `name` stands for it in messages.
std::unique_ptr<Source> open_batches(std::shared_ptr<arrow::RecordBatchReader> batches,
                                     const std::string& name, const TextFormat& format = {});

/// As `read_table`. With `as_format_2`, amounts, codes and dates are read as they were for a
/// checkpoint of that format, which must find the same rows again. Throws `TooLong` past the rows
/// that `most_rows` gives.
Table read_whole(std::unique_ptr<Source> source, ReadOptions options, bool as_format_2 = false,
                 const RowLimit& most_rows = nullptr);

std::unique_ptr<Source> open_text(const Stream& stream, const TextFormat& format,
                                  std::optional<Live> live);
std::unique_ptr<Source> open_parquet(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                     const std::string& file, const TextFormat& format);
struct ParquetFooter {
  std::shared_ptr<arrow::Schema> schema;  ///< An empty column has no type, whatever was stored.
  std::int64_t rows = 0;
};
ParquetFooter read_footer(const std::filesystem::path& path);
std::unique_ptr<Source> open_npy(std::shared_ptr<arrow::io::RandomAccessFile> input,
                                 const std::string& file);

}  // namespace ergon::io
