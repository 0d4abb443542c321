#pragma once

#include <future>
#include <optional>
#include <variant>

#include "core/deadline.hpp"
#include "core/tensor.hpp"
#include "ergon/model.hpp"
#include "io/cells/date_reader.hpp"
#include "io/cells/levels.hpp"
#include "io/cells/number_reader.hpp"
#include "io/source.hpp"

namespace ergon::io {

/// Streams a model's columns out of a table, in bounded memory. They are matched by name, or by
/// position if the table has no names and the same number of columns.
class RowReader {
 public:
  /// `levels` may be empty if no column is categorical. `weights` names a column, or is empty. With
  /// `keeps_waiting`, the table is a live stream.
  RowReader(const Input& input, const std::vector<std::string>& columns, const TextFormat& format,
            Levels levels = {}, const std::string& weights = {},
            const std::function<bool()>& keeps_waiting = nullptr);

  struct Block {
    Tensor rows;     ///< `[n, D]` float64, with NaN for a missing cell.
    Tensor weights;  ///< Ones, unless a column was named.
    Tensor unseen;   ///< Which of those NaNs stand for a level that the model lacks.
    std::shared_ptr<arrow::RecordBatch> cells;  ///< All of the table's columns, as they were.
    Faults faults = {};  ///< The rows of a live stream that could not be read.
    Places places;
    /// How the table has written each of the model's columns so far.
    std::shared_ptr<const std::vector<Form>> forms = nullptr;

    [[nodiscard]] Block slice(std::int64_t first, std::int64_t end) const;
  };

  /// What a level that the model lacks is read as.
  enum class Unseen : std::uint8_t { error, missing, next_index };

  void read_unseen_levels_as(Unseen unseen) { unseen_ = unseen; }

  /// A predictor takes such a level in this column as missing, which the notice then says.
  void read_as_input(std::size_t column) { is_input_.at(column) = true; }

  /// These read the model's column at this place. A log's time counts as dates.
  void read_as_dates(std::size_t column, DateReader::Settings settings);
  void read_as_numbers(std::size_t column, Form trained) {
    values_.at(column) = NumberReader(std::move(trained));
  }
  /// A log goes on past a number that cannot be read, and takes its cell for a missing one.
  void read_bad_numbers_as_missing() { forgives_numbers_ = true; }
  [[nodiscard]] std::int64_t bad_cells() const { return bad_cells_.cells; }
  /// Reads a duration as a count of its file's unit, as format 1's models were fitted.
  void read_durations_as_counts() { counts_durations_ = true; }
  /// Goes on from a log's stamp that an earlier reader took for this time.
  void resume_clock(std::string_view stamp, double time) {
    std::get<DateReader>(values_.at(0)).resume(stamp, time);
  }
  [[nodiscard]] bool is_date(std::size_t column) const {
    return std::holds_alternative<DateReader>(values_[column]);
  }

  /// For work whose memory for a row is far more than the row's.
  void cut_blocks_at(std::int64_t rows) { most_rows_ = rows; }

  /// Empty at the end. A table without rows is an error. With several threads it reads a long file
  /// ahead, so after this call the reader must not move.
  std::optional<Block> next();

  [[nodiscard]] const Heading& heading() const { return source_->heading(); }
  [[nodiscard]] const Levels& levels() const { return levels_; }

  /// What has been assumed or passed over so far, in a live stream; otherwise ask at the end.
  [[nodiscard]] Notices notices() const;

  /// A warning, if the table seems to have a column of counts that is not in use.
  [[nodiscard]] Notices uncounted_notice() const;

  /// Where a row of the latest block is in the file.
  [[nodiscard]] std::string place(std::int64_t row) const { return places_(row); }

  /// Throws, with its place, for a row of the latest block whose `results` are not finite.
  void require_finite(const Tensor& results,
                      std::string_view cause = "a cell is too large to compute with") const;

  /// Where each of the model's columns is in the table.
  [[nodiscard]] const std::vector<std::size_t>& positions() const { return positions_; }

 private:
  /// The spellings that a categorical column has had so far, and the level of each.
  struct Seen {
    Spellings spellings;
    std::vector<double> level_of = {};
  };

  struct UnseenCount {
    std::int64_t cells = 0;
    std::string first;

    [[nodiscard]] std::string notice(std::string_view consequence) const;
  };

  std::optional<Block> read();
  std::optional<Block> next_live();
  /// The first of the unanswered rows.
  std::optional<Block> take(std::int64_t most);
  void read_levels(const arrow::RecordBatch& batch, std::size_t column, std::span<double> values,
                   std::span<bool> unseen);

  Form read_values(const arrow::RecordBatch& batch, std::size_t column, std::span<double> values);
  void reread(std::size_t position,
              const std::function<bool(const arrow::StringArray&)>& wants_more) const;
  /// Throws, unless the stream is live.
  void fail(std::int64_t row, const std::string& message);

  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> with_durations_as_counts(
      std::shared_ptr<arrow::RecordBatch> batch);

  bool forgives_numbers_ = false;
  UnseenCount bad_cells_;
  bool counts_durations_ = false;
  std::string counted_;                  // The first such column, and its type.
  std::function<bool()> keeps_waiting_;  // Null unless it is live.
  std::optional<Block> unanswered_;
  std::int64_t most_rows_ = INT64_MAX;
  std::int64_t live_rows_ = 1;  // In the next block.
  Deadline due_;                // For the latest block's answer.
  Faults faults_;
  std::unique_ptr<Source> source_;
  TextFormat format_;
  std::filesystem::path path_;  // If it can be read again.
  Levels levels_;
  std::vector<Seen> seen_;
  std::vector<std::size_t> positions_;
  std::optional<std::size_t> weights_;
  bool any_rows_ = false;
  Unseen unseen_ = Unseen::error;
  std::vector<std::variant<NumberReader, DateReader>> values_;
  std::vector<bool> is_input_;
  UnseenCount unseen_cells_;
  UnseenCount unseen_inputs_;
  Places places_;
  std::future<std::optional<Block>> ahead_;  // Last, so that it ends first.
};

/// A reader of a model's columns. It takes levels that the model lacks as the model does.
RowReader open_rows(const Input& input, const Model& model, const TextFormat& format,
                    const std::string& weights = {},
                    const std::function<bool()>& keeps_waiting = nullptr);

/// The same for a predictor's inputs alone.
RowReader open_inputs(const Input& input, const Model& model, const TextFormat& format,
                      const std::function<bool()>& keeps_waiting = nullptr);

/// All of a table's cells in the model's columns at `places`, taken in the same way.
Table read_rows(const Input& input, const Model& model, const Tensor& places,
                const TextFormat& format = {});

/// The block's own columns with their missing cells filled, then `<column>_low` and `<column>_high`
/// (or `<column>_probability`) for each of the model's columns, empty where the cell was there.
/// As text, cells that were text stay the same text, and new numbers are written in the same
/// style. From Parquet to Parquet, the columns keep their types, and the table its metadata.
std::shared_ptr<arrow::RecordBatch> filled_batch(const RowReader& reader,
                                                 const RowReader::Block& block,
                                                 const Imputation& imputation,
                                                 const std::filesystem::path& output,
                                                 Notices& notices);

}  // namespace ergon::io
