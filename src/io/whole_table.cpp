#include <numeric>

#include <arrow/record_batch.h>
#include <regex>
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/levels.hpp"

// Reading a table to fit a model to: which columns to keep, and which are categorical.
namespace ergon {
namespace io {
namespace {

constexpr std::size_t kMostWholeLevels = 10;  // Of a column that may be either kind.
constexpr std::size_t kManyLevels = 50;       // More, where few repeat, are names or measurements.

void refuse_row(std::int64_t /*row*/, const std::string& message) {
  throw bad_input("{}", message);
}

/// A column that is read whole before it is judged.
struct Candidate {
  std::size_t position = 0;
  ColumnKinds kind = ColumnKinds::continuous;
  bool is_target = false;
  bool is_named = false;  ///< By the user, so that it is never left out.
  std::vector<double> values = {};
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  std::string fault = {};
  std::optional<Spellings> spellings = std::nullopt;  ///< While it may be categorical.
  std::vector<std::int32_t> codes = {};
  std::vector<double> seconds = {};  ///< While it may be dates.
  std::int64_t dates = 0;
  std::int64_t not_dates = 0;
  std::string date_fault = {};
  std::optional<Clock> clock = std::nullopt;  ///< If it is a log's time.

  /// As with numbers, a bad cell does not make dates text.
  [[nodiscard]] bool is_date() const { return dates > 10 * not_dates; }

  /// Such as 09/03/2024 or 9.3.24 17:30.
  [[nodiscard]] bool has_local_dates() const {
    static const std::regex pattern(
        R"((\d\d?([/.-])\d\d?\2(\d\d){1,2}|\d{4}/\d\d?/\d\d?)( [\d: APM]{1,12})?)");
    return spellings && !spellings->all().empty() &&
           std::ranges::all_of(spellings->all(), [](const std::string& cell) {
             return std::regex_match(cell, pattern);
           });
  }

  void read_dates(const Source& source, const arrow::RecordBatch& batch) {
    if (not_dates > 1000 + dates) return;
    const auto first = seconds.size();
    seconds.resize(first + batch.num_rows());
    const auto counts = to_numbers(batch.column(static_cast<int>(position)), {.is_date = true},
                                   std::span(seconds).subspan(first));
    dates += counts.numbers;
    not_dates += counts.words;
    if (counts.first_bad && date_fault.empty())
      date_fault = bad_date(source, batch, position, *counts.first_bad);
  }

  /// The odd number, such as a code, does not make text numeric; nor does a bad cell make it text.
  [[nodiscard]] bool is_text() const { return words > 1 && 10 * numbers < words; }

  [[nodiscard]] bool is_whole() const {
    return std::ranges::all_of(values,
                               [](double v) { return std::isnan(v) || v == std::round(v); });
  }

  [[nodiscard]] std::size_t level_count() const {
    return spellings ? spellings->all().size() : SIZE_MAX;
  }

  void read(const Source& source, const arrow::RecordBatch& batch,
            std::span<const double> missing) {
    if (clock) {
      values.resize(values.size() + batch.num_rows());
      read_times(source, batch, position, *clock, std::span(values).last(batch.num_rows()),
                 refuse_row);
      return;
    }
    const auto& cells = batch.column(static_cast<int>(position));
    if (spellings) spellings->encode(*to_text(cells), codes);
    if (level_count() > kMostLevels) {
      spellings.reset();
      codes = {};
    }
    if (kind != ColumnKinds::continuous && numbers == 0 && words > 1000) return;

    const auto first = values.size();
    values.resize(first + batch.num_rows());
    const auto counts =
        to_numbers(cells, source.heading().style, std::span(values).subspan(first), missing);
    numbers += counts.numbers;
    words += counts.words;
    if (counts.first_bad && fault.empty()) {
      const auto name = in_quotes(source.heading().columns[position]);
      fault = bad_cell(source, batch, position, *counts.first_bad,
                       fmt::format(", or pass `{} = {}`",
                                   kind == ColumnKinds::either ? "categorical" : "ignore", name));
    }
  }
};

class TableLoader {
 public:
  TableLoader(std::unique_ptr<Source> source, const ReadOptions& options)
      : options_(&options), source_(std::move(source)), heading_(&source_->heading()) {
    if (!options.weights.empty()) weights_ = find({options.weights})[0];
    choose_candidates();
    for (const auto position : find(options.targets)) keep_target(position);
    if (!options.time.empty()) insist_on(options.time, ColumnKinds::continuous).clock.emplace();
    if (!options.series.empty())
      insist_on(options.series, ColumnKinds::categorical)
          .spellings.emplace(*heading_, options.format.missing);
  }

  Table load() {
    const auto rows = read_candidates();
    table_.notices = heading_->notices;
    if (!index_.empty())
      table_.notices.push_back(
          fmt::format("Left out as pandas' index or periods (`columns` can bring them back): {}.",
                      list_names(index_)));
    settle_kinds();
    remove_unmeasured(rows);
    if (candidates_.empty()) {
      throw bad_input(
          "{} has no {} column to model. {} Check the file, or set `delimiter` or `columns`.",
          heading_->file, options_->kinds == ColumnKinds::continuous ? "numeric" : "categorical",
          fmt::join(table_.notices, " "));
    }
    table_.rows = at::empty({rows, std::ssize(candidates_)}, at::kDouble);
    for (auto& column : candidates_) add(column);
    if (!weights_ && !options_->all_columns) note_contingency_table(rows);
    return std::move(table_);
  }

 private:
  [[nodiscard]] std::vector<std::size_t> find(const std::vector<std::string>& names) const {
    return require_columns(heading_->columns, names, heading_->file);
  }

  [[nodiscard]] const std::string& name_of(const Candidate& column) const {
    return heading_->columns[column.position];
  }

  /// Any that `columns` lists, and then the targets that it does not.
  [[nodiscard]] std::vector<std::size_t> named_columns() const {
    auto named = find(options_->columns);
    for (const auto position : find(options_->targets)) {
      if (!named.empty() && std::ranges::count(named, position) == 0) named.push_back(position);
    }
    return named;
  }

  bool leaves_as_index(std::size_t position) {
    auto used = options_->targets;
    used.insert(used.end(), {options_->time, options_->series, options_->weights});
    std::erase(used, "");
    const auto& name = heading_->columns[position];
    if (std::ranges::count(heading_->index, name) == 0 ||
        std::ranges::count(find(used), position) > 0)
      return false;
    index_.push_back(name);
    return true;
  }

  void choose_candidates() {
    std::vector<std::size_t> positions(heading_->columns.size());
    std::iota(positions.begin(), positions.end(), 0);
    const auto named = named_columns();
    const auto ignored = find(options_->ignore);
    const auto categorical = find(options_->categorical);
    const auto continuous = find(options_->continuous);
    const auto has = [](const auto& list, std::size_t position) {
      return std::ranges::count(list, position) > 0;
    };
    if (weights_ && has(named, *weights_))
      throw bad_input("{} holds the weights, so it cannot be modelled too.",
                      in_quotes(options_->weights));
    if (const auto counts = find_counts(*heading_);
        counts && !weights_ && options_->kinds != ColumnKinds::continuous &&
        !options_->all_columns && !has(named, *counts) && !has(ignored, *counts) &&
        !has(continuous, *counts) && !has(categorical, *counts)) {
      throw bad_input(
          "{0}: the column {1} may count the rows. Pass `weights = {1}` if it does, and `ignore = "
          "{1}` "
          "if not.",
          heading_->file, in_quotes(heading_->columns[*counts]));
    }

    std::erase_if(positions, [&](auto position) {
      return named.empty() && !has(categorical, position) && !has(continuous, position) &&
             !has(ignored, position) && leaves_as_index(position);
    });
    for (const auto position : named.empty() ? positions : named) {
      if (has(ignored, position) || position == weights_) continue;
      auto& column = candidates_.emplace_back(Candidate{
          .position = position,
          .kind = options_->all_columns ? ColumnKinds::either : options_->kinds,
          .is_named = !named.empty() || has(categorical, position) ||
                      (has(continuous, position) && options_->kinds != ColumnKinds::either)});
      if (has(categorical, position) && has(continuous, position))
        throw bad_input("{} cannot be both categorical and continuous.",
                        in_quotes(name_of(column)));
      if (has(categorical, position)) column.kind = ColumnKinds::categorical;
      if (has(continuous, position)) column.kind = ColumnKinds::continuous;
      if (column.kind != ColumnKinds::continuous)
        column.spellings.emplace(*heading_, options_->format.missing);
    }
  }

  void keep_target(std::size_t position) {
    if (position == weights_ || std::ranges::count(find(options_->ignore), position) > 0)
      throw bad_input("{} is a `target`, so it can be neither the `weights` nor one to `ignore`.",
                      in_quotes(heading_->columns[position]));
    auto& column = *std::ranges::find(candidates_, position, &Candidate::position);
    column.is_target = column.is_named = true;
  }

  /// Keeps a column as this kind, whatever the other options say.
  Candidate& insist_on(const std::string& name, ColumnKinds kind) {
    const auto position = find({name})[0];
    auto found = std::ranges::find(candidates_, position, &Candidate::position);
    if (found == candidates_.end()) found = candidates_.emplace(candidates_.end());
    return *found = {.position = position, .kind = kind, .is_named = true};
  }

  std::int64_t read_candidates() {
    const auto check_size = [&](std::int64_t rows) {
      if (rows <= kMostCellsInMemory / std::max<std::int64_t>(1, std::ssize(candidates_))) return;
      throw bad_input(
          "{} has more than the limit of {} cells to hold in memory. Use a sample of its rows, or "
          "fewer `columns`.",
          heading_->file, kMostCellsInMemory);
    };
    check_size(source_->declared_rows().value_or(0));
    std::vector<double> weights;
    std::int64_t rows = 0;
    while (const auto batch = source_->next()) {
      check_size(rows + batch->num_rows());
      for (auto& column : candidates_) {
        if (options_->all_columns && column.kind == ColumnKinds::either)
          column.read_dates(*source_, *batch);
        column.read(*source_, *batch, options_->format.missing);
      }
      if (weights_) {
        weights.resize(rows + batch->num_rows());
        read_weights(*source_, *batch, *weights_, std::span(weights).subspan(rows), refuse_row);
      }
      rows += batch->num_rows();
    }
    if (rows == 0) throw no_rows(*heading_);
    if (weights_) table_.weights = at::tensor(weights);
    return rows;
  }

  void settle_any(Candidate& column) {
    const bool is_yes_or_no = column.is_target && column.words == 0 && column.is_whole() &&
                              column.spellings && column.spellings->sorted().levels.size() == 2;
    column.kind = (column.is_text() && !column.is_date()) || is_yes_or_no ? ColumnKinds::categorical
                                                                          : ColumnKinds::continuous;
    if (!column.is_date()) return;
    column.values = std::move(column.seconds);
    column.fault = column.date_fault;
    column.is_named = true;
    table_.dates.push_back(name_of(column));
  }

  void settle_kinds() {
    std::vector<std::string> guessed;
    std::vector<std::string> measured;
    for (auto& column : candidates_) {
      if (options_->all_columns && column.kind == ColumnKinds::either) settle_any(column);
      if (column.kind != ColumnKinds::either) continue;
      const bool has_few = column.level_count() <= kMostWholeLevels && column.is_whole();
      column.kind =
          column.is_text() || has_few ? ColumnKinds::categorical : ColumnKinds::continuous;
      if (has_few && !column.is_text() && column.numbers > 0) guessed.push_back(name_of(column));
      if (column.kind == ColumnKinds::continuous && column.level_count() <= kManyLevels &&
          column.is_whole())
        measured.push_back(name_of(column));
    }
    if (!guessed.empty())
      table_.notices.push_back(fmt::format(
          "Taken as categorical, for their few whole values (`continuous` changes that): {}.",
          list_names(guessed)));
    if (!measured.empty())
      table_.notices.push_back(fmt::format(
          "Taken as continuous, though their values are whole (`categorical` changes that): {}.",
          list_names(measured)));
  }

  [[nodiscard]] std::string_view reason_to_leave(const Candidate& column, std::int64_t rows) const {
    if (column.numbers + column.words == 0) return "empty";
    if (column.kind == ColumnKinds::continuous && column.is_text())
      return options_->kinds == ColumnKinds::continuous
                 ? "text or dates (train models them with `all_columns`)"
                 : "text or dates";
    if (options_->all_columns && column.kind == ColumnKinds::categorical &&
        column.has_local_dates())
      return "dates in a local form (write them as 2024-03-09)";
    if (options_->all_columns && column.kind == ColumnKinds::categorical &&
        column.level_count() > kManyLevels &&
        column.level_count() >
            static_cast<std::size_t>(std::ranges::count_if(
                column.codes, [](auto code) { return code != Spellings::kMissing; })) /
                2)
      return "values that seldom repeat: free text, identifiers, or dates not written as "
             "2024-03-09";
    const bool seldom_repeats = column.level_count() > static_cast<std::size_t>(rows) * 9 / 10 &&
                                column.level_count() > kMostWholeLevels;
    // A category may be called store_id, and a table of counts may list its levels in order.
    const bool repeats =
        column.level_count() <= kManyLevels && std::cmp_less_equal(2 * column.level_count(), rows);
    const bool is_category = column.kind == ColumnKinds::categorical &&
                             (repeats || (weights_ && heading_->columns.size() == 2));
    if (!column.is_text() && !is_category &&
        is_identifier(name_of(column), column.position == 0 && heading_->first_is_unnamed,
                      column.values))
      return "identifiers or times (`columns` can bring them back)";
    if (column.kind == ColumnKinds::categorical &&
        ((seldom_repeats && !weights_) ||
         (column.level_count() > kManyLevels && !column.is_text() &&
          (!column.is_whole() ||
           (!weights_ && std::cmp_greater(10 * column.level_count(), rows)))) ||
         !column.spellings))
      return "names or measurements (`columns` can bring them back)";
    return {};
  }

  void remove_unmeasured(std::int64_t rows) {
    std::map<std::string_view, std::vector<std::string>> removed;
    std::erase_if(candidates_, [&](const Candidate& column) {
      const auto reason = column.is_named ? "" : reason_to_leave(column, rows);
      if (!reason.empty()) removed[reason].push_back(name_of(column));
      if (!options_->targets.empty() && reason.starts_with("identifiers") &&
          column.level_count() <= static_cast<std::size_t>(rows) / 3)
        table_.notices.push_back(fmt::format(
            "The rows seem to come in groups, by {}. The verdict holds for new rows of those "
            "groups. "
            "For new groups it may be far too good: hold some out, and use eval on them.",
            in_quotes(name_of(column))));
      return !reason.empty();
    });
    for (const auto& [reason, names] : removed)
      table_.notices.push_back(fmt::format("Left out as {}: {}.", reason, list_names(names)));
  }

  void note_contingency_table(std::int64_t rows) {
    double cells = 1;
    for (const auto& levels : table_.levels) cells *= static_cast<double>(levels.size());
    if (cells == static_cast<double>(rows) && table_.columns.size() < heading_->columns.size())
      table_.notices.emplace_back(
          "There are as many rows as combinations of levels. If a column counts them, pass it as "
          "`weights`.");
  }

  /// Turns the column's values into its levels' indices.
  std::vector<std::string> categorise(Candidate& column) {
    const auto name = in_quotes(name_of(column));
    if (!column.spellings)
      throw bad_input("{}: the column {} has more than the limit of {} levels. Leave it out.",
                      heading_->file, name, kMostLevels);
    auto [levels, level_of] = column.spellings->sorted();
    if (levels.empty())
      throw bad_input("{}: the column {} is empty. Leave it out.", heading_->file, name);
    column.values.resize(column.codes.size());
    std::ranges::transform(column.codes, column.values.begin(), [&](std::int32_t code) {
      return code == Spellings::kMissing ? NAN : level_of[code];
    });

    if (options_->all_columns && column.has_local_dates()) doubt_dates(column);
    note_doubtful_levels(name, levels, column.spellings->all().size());
    return std::move(levels);
  }

  /// So many dates would all be rare categories, which tell nothing.
  void doubt_dates(const Candidate& column) {
    const auto text = fmt::format(
        "{} has dates in a local form, such as {}. Write them as 2024-03-09 17:30:00",
        in_quotes(name_of(column)), in_quotes(column.spellings ? column.spellings->all()[0] : ""));
    if (column.level_count() > kManyLevels && name_of(column) != options_->series)
      throw bad_input("{}: the column {}, or leave it out.", heading_->file, text);
    table_.notices.push_back(
        fmt::format("The column {}, unless they are meant as categories.", text));
  }

  void note_doubtful_levels(const std::string& name, const std::vector<std::string>& levels,
                            std::size_t spellings) {
    if (spellings > levels.size())
      table_.notices.push_back(
          fmt::format("The column {} writes equal numbers in different ways, as in 1.1 and 1.10. "
                      "They are one level.",
                      name));
    std::map<std::string, std::string_view> by_case;
    for (const auto& level : levels) {
      const auto [twin, is_new] = by_case.emplace(lower_case(level), level);
      if (is_new) continue;
      table_.notices.push_back(fmt::format(
          "The column {} has both {} and {}. They are two levels; if they are one, fix the file.",
          name, in_quotes(twin->second), in_quotes(level)));
      break;
    }
    if (weights_ && (by_case.contains("total") || by_case.contains("sum")))
      table_.notices.push_back(
          fmt::format("The column {} has a level that looks like a total. If its rows add up "
                      "others, delete them.",
                      name));
  }

  void add(Candidate& column) {
    const bool is_categorical = column.kind == ColumnKinds::categorical;
    if (column.clock && column.clock->has_dates()) table_.dates.push_back(name_of(column));
    if (!is_categorical && !column.fault.empty()) throw bad_input("{}", column.fault);
    table_.levels.push_back(is_categorical ? categorise(column) : std::vector<std::string>());
    table_.rows.select(1, std::ssize(table_.columns))
        .copy_(at::from_blob(column.values.data(), {table_.rows.size(0)}, at::kDouble));
    table_.columns.push_back(name_of(column));
    column = {};
  }

  const ReadOptions* options_;
  std::unique_ptr<Source> source_;
  const Heading* heading_;
  std::optional<std::size_t> weights_;
  std::vector<std::string> index_;  // Left out.
  std::vector<Candidate> candidates_;
  Table table_;
};

}  // namespace

Table read_whole(std::unique_ptr<Source> source, ReadOptions options) {
  options.all_columns = options.all_columns || !options.targets.empty();
  return TableLoader(std::move(source), options).load();
}

}  // namespace io

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  return read_tables({path}, options);
}

Table read_tables(const std::vector<std::filesystem::path>& paths, const ReadOptions& options) {
  return io::read_whole(io::open_sources(paths, options.format), options);
}

}  // namespace ergon
