#include <numeric>

#include <arrow/record_batch.h>
#include "columns/groups.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "io/batches.hpp"
#include "io/cells/candidate.hpp"
#include "io/cells/levels.hpp"
#include "io/cells/number_reader.hpp"
#include "io/column_notices.hpp"
#include "io/columns.hpp"
#include "io/predictor_columns.hpp"
#include "io/unsuited_columns.hpp"

// Reading a table to fit a model to: which columns to keep, and which are categorical.
namespace ergon {
namespace io {
namespace {

constexpr std::string_view kPersonal = "people's names, e-mail addresses or telephone numbers";

class TableLoader {
 public:
  TableLoader(std::unique_ptr<Source> source, const ReadOptions& options, bool as_format_2)
      : options_(&options),
        as_format_2_(as_format_2),
        source_(std::move(source)),
        heading_(&source_->heading()) {
    if (!options.weights.empty()) weights_ = find({options.weights})[0];
    choose_candidates();
    for (const auto position : find(options.targets)) keep_target(position);
    if (!options.targets.empty()) keep_arrangement();
    if (!options.time.empty())
      insist_on(options.time, ColumnKinds::continuous)
          .dates.emplace(options.format.date_format, DateColumn::Role::clock, as_format_2);
    if (!options.series.empty())
      insist_on(options.series, ColumnKinds::categorical)
          .spellings.emplace(*heading_, options.format.missing);
  }

  Table load(const RowLimit& most_rows) {
    const auto rows = read_candidates(most_rows);
    table_.notices = heading_->notices;
    if (!index_.empty())
      table_.notices.emplace_back(
          "index_left_out",
          fmt::format("Left out as pandas' index or periods (`columns` can bring them back): {}.",
                      list_names(index_)));
    for (auto& column : candidates_) column.settle_form({*heading_, options_->format.missing});
    take_named_group();
    remove_personal();
    settle_kinds();
    remove_unmeasured(rows);
    if (!as_format_2_) settle_classes(rows);
    if (candidates_.empty()) {
      const auto* kind = options_->kinds == ColumnKinds::continuous ? "numeric " : "categorical ";
      throw bad_input(
          "{} has no {}column to model. {} Check the file, or set `delimiter` or `columns`.",
          heading_->file, options_->all_columns ? "" : kind,
          fmt::join(std::vector<std::string>(table_.notices.begin(), table_.notices.end()), " "));
    }
    note_forms(candidates_, *heading_, table_.notices);
    table_.rows = at::empty({rows, std::ssize(candidates_)}, at::kDouble);
    for (auto& column : candidates_) add(column);
    if (!weights_ && !options_->all_columns) note_contingency_table(rows);
    forms_.missing = options_->format.missing;
    table_.forms = forms_.text();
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
    if (options_->order != "rows" && options_->order != "none") used.push_back(options_->order);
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
    if (const auto both = std::ranges::find_first_of(categorical, continuous);
        both != categorical.end())
      throw bad_input("{} cannot be both categorical and continuous.",
                      in_quotes(heading_->columns[*both]));
    if (weights_ && has(named, *weights_))
      throw bad_input("{} holds the weights, so it cannot be modelled too.",
                      in_quotes(options_->weights));
    if (const auto counts = find_counts(*heading_);
        counts && !weights_ && options_->kinds != ColumnKinds::continuous &&
        !options_->all_columns && !has(named, *counts) && !has(ignored, *counts) &&
        !has(continuous, *counts) && !has(categorical, *counts)) {
      throw bad_input(
          "{0}: the column {1} may count the rows. Pass `weights = {1}` if it does, and `ignore = "
          "{1}` if not.",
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
                      (has(continuous, position) && options_->kinds != ColumnKinds::either),
          .has_stated_kind = has(categorical, position) || has(continuous, position)});

      if (has(categorical, position)) column.kind = ColumnKinds::categorical;
      if (has(continuous, position)) column.kind = ColumnKinds::continuous;
      equip(column);
    }
  }

  /// With what it needs to find out each thing that its kind allows.
  void equip(Candidate& column) const {
    column.numbers_may_be_levels = !options_->all_columns || !options_->targets.empty() ||
                                   column.kind == ColumnKinds::categorical;
    column.takes_forms = !as_format_2_ && column.kind != ColumnKinds::categorical;
    if (options_->all_columns && column.kind == ColumnKinds::either)
      column.dates.emplace(options_->format.date_format, DateColumn::Role::column, as_format_2_);
    if (column.kind != ColumnKinds::continuous)
      column.spellings.emplace(*heading_, options_->format.missing);
  }

  void keep_target(std::size_t position) {
    if (position == weights_ || std::ranges::count(find(options_->ignore), position) > 0)
      throw bad_input("{} is a `target`, so it can be neither the `weights` nor one to `ignore`.",
                      in_quotes(heading_->columns[position]));
    auto& column = *candidate_at(position);
    column.is_target = column.is_named = true;
  }

  [[nodiscard]] std::vector<Candidate>::iterator candidate_at(std::size_t position) {
    return std::ranges::find(candidates_, position, &Candidate::position);
  }

  /// Reads the columns that `order` and `group` name, even if nothing else would.
  void keep_arrangement() {
    const auto& [order, group] = std::tie(options_->order, options_->group);
    if (!order.empty() && order != "rows" && order != "none") {
      const auto column = candidate_at(find({order})[0]);
      if (column == candidates_.end())
        throw bad_input(
            "{} is the `order`, so it must be an input. Or sort the rows by it, and pass `order = "
            "rows`.",
            in_quotes(order));
      column->is_named = true;
    }
    if (group.empty() || group == "none") return;
    const auto position = find({group})[0];
    if (const auto column = candidate_at(position); column != candidates_.end() && column->is_named)
      return;
    may_keep_group_ = candidate_at(position) != candidates_.end();
    if (!may_keep_group_)
      equip(candidates_.emplace_back(Candidate{.position = position, .kind = ColumnKinds::either}));
    group_ = position;
  }

  void take_named_group() {
    if (!group_) return;
    const auto column = candidate_at(*group_);
    table_.group = name_of(*column);
    table_.groups = groups_of(*column);
    if (table_.groups.empty())
      throw bad_input("{}: {} has more than the limit of {} names, so give each `group` a number.",
                      heading_->file, in_quotes(table_.group), kMostLevels);
    if (!may_keep_group_ || !column->is_text()) candidates_.erase(column);
  }

  /// An identifier that is left out may still put the rows in groups. The fewest are the largest.
  void consider_as_group(const Candidate& column) {
    if (options_->targets.empty() || !options_->group.empty()) return;
    auto groups = groups_of(column);
    const auto count = count_if_repeated(groups);
    if (!count || (!table_.groups.empty() && count >= count_if_repeated(table_.groups))) return;
    table_.group = name_of(column);
    table_.groups = std::move(groups);
  }

  void settle_classes(std::int64_t rows) {
    for (auto& target : candidates_) {
      if (!target.is_target || target.has_stated_kind || target.kind != ColumnKinds::continuous ||
          !names_classes(target, candidates_, rows))
        continue;
      target.kind = ColumnKinds::categorical;
      table_.notices.emplace_back(
          "target_as_classes",
          fmt::format(
              "The few values of {0} are in no order, so they are taken as classes. If they "
              "are amounts, pass `continuous = {0}`.",
              in_quotes(name_of(target))));
    }
  }

  /// Keeps a column as this kind, whatever the other options say.
  Candidate& insist_on(const std::string& name, ColumnKinds kind) {
    const auto position = find({name})[0];
    auto found = candidate_at(position);
    if (found == candidates_.end()) found = candidates_.emplace(candidates_.end());
    return *found = {.position = position,
                     .kind = kind,
                     .is_named = true,
                     .has_stated_kind = true,
                     .takes_forms = false};
  }

  std::int64_t read_candidates(const RowLimit& most_rows) {
    const auto columns = std::max<std::int64_t>(1, std::ssize(candidates_));
    const auto check_size = [&](std::int64_t rows) {
      if (rows <= kMostCellsInMemory / columns) return;
      throw bad_input(
          "{} has more than the limit of {} cells to hold in memory. Use a sample of its rows, or "
          "fewer `columns`.",
          heading_->file, kMostCellsInMemory);
    };
    const auto declared = source_->declared_rows().value_or(0);
    if (!most_rows) check_size(declared);
    std::vector<double> weights;
    std::int64_t rows = 0;
    while (const auto batch = source_->next()) {
      check_size(rows + batch->num_rows());
      const auto cells_at = [&](std::size_t position) {
        return Cells{.source = source_.get(), .batch = batch.get(), .column = position};
      };
      for (auto& column : candidates_)
        column.read(cells_at(column.position), options_->format.missing);
      if (weights_) {
        weights.resize(rows + batch->num_rows());
        read_weights(cells_at(*weights_), std::span(weights).subspan(rows), refuse_row);
      }
      rows += batch->num_rows();
      if (!most_rows) continue;
      if (const auto most = most_rows(columns, latent_levels()); std::max(rows, declared) > most)
        throw TooLong(most);
    }
    if (rows == 0) throw no_rows(*heading_);
    if (weights_) table_.weights = at::tensor(weights);
    return rows;
  }

  /// About how many indicators the text so far would give a latent row.
  [[nodiscard]] std::int64_t latent_levels() const {
    constexpr std::int64_t kMostEach = 64;
    std::int64_t count = 0;
    for (const auto& column : candidates_) {
      if (column.words > 0)
        count += static_cast<std::int64_t>(std::min<std::size_t>(column.level_count(), kMostEach));
    }
    return count;
  }

  void remove_personal() {
    std::vector<std::string> removed;
    std::erase_if(candidates_, [&](const Candidate& column) {
      if (column.has_stated_kind || !column.is_personal(name_of(column))) return false;
      // A graph, like a predictor, cannot do without a column that it names.
      if (column.is_target || (column.is_named && !options_->all_columns))
        throw bad_input(
            "{0}: the column {1} seems to have {2}, which the model would give away. If that is no "
            "matter, pass `categorical = {1}`.",
            heading_->file, in_quotes(name_of(column)), kPersonal);
      removed.push_back(in_quotes(name_of(column)));
      consider_as_group(column);
      return true;
    });
    if (!removed.empty())
      table_.notices.emplace_back(
          "personal_left_out",
          fmt::format("Left out as {} (`categorical` can bring them back): {}.", kPersonal,
                      fmt::join(removed, ", ")));
  }

  void settle_any(Candidate& column) const {
    const bool is_yes_or_no = column.is_target && column.words == 0 && !column.is_date &&
                              column.is_whole() && column.spellings &&
                              column.spellings->sorted().levels.size() == 2;
    // A program that typed a column as text meant more than the odd word in it.
    const bool is_typed_text =
        heading_->has_nulls && column.words > 0 &&
        (column.level_count() <= kManyLevels || 10 * column.words > column.numbers);
    column.kind = column.is_text() || is_typed_text || is_yes_or_no ? ColumnKinds::categorical
                                                                    : ColumnKinds::continuous;
  }

  void settle_kinds() {
    std::vector<std::string> guessed;
    std::vector<std::string> measured;
    for (auto& column : candidates_) {
      if (options_->all_columns && column.kind == ColumnKinds::either) settle_any(column);
      if (column.kind != ColumnKinds::either) continue;
      const bool has_few = column.level_count() <= kFewLevels && column.is_whole();
      column.kind =
          column.is_text() || has_few ? ColumnKinds::categorical : ColumnKinds::continuous;
      if (has_few && !column.is_text() && column.numbers > 0) guessed.push_back(name_of(column));
      if (column.kind == ColumnKinds::continuous && column.level_count() <= kManyLevels &&
          column.is_whole())
        measured.push_back(name_of(column));
    }
    if (!guessed.empty())
      table_.notices.emplace_back(
          "taken_as_categorical",
          fmt::format(
              "Taken as categorical, for their few whole values (`continuous` changes that): {}.",
              list_names(guessed)));
    if (!measured.empty())
      table_.notices.emplace_back("taken_as_continuous",
                                  fmt::format("Taken as continuous, though their values are whole "
                                              "(`categorical` changes that): {}.",
                                              list_names(measured)));
  }

  void remove_unmeasured(std::int64_t rows) {
    std::map<std::string_view, std::vector<std::string>> removed;
    std::erase_if(candidates_, [&](const Candidate& column) {
      const auto reason =
          column.is_named ? "" : reason_to_leave(column, *heading_, *options_, rows);
      if (!reason.empty()) removed[reason].push_back(name_of(column));
      if (!reason.empty() && is_identifier_name(name_of(column))) consider_as_group(column);
      return !reason.empty();
    });
    for (const auto& [reason, names] : removed)
      table_.notices.emplace_back("columns_left_out",
                                  fmt::format("Left out as {}: {}.", reason, list_names(names)));
  }

  void note_contingency_table(std::int64_t rows) {
    double cells = 1;
    for (const auto& levels : table_.levels) cells *= static_cast<double>(levels.size());
    if (cells == static_cast<double>(rows) && table_.columns.size() < heading_->columns.size())
      table_.notices.emplace_back(
          "counts_unused",
          "There are as many rows as combinations of levels. If a column counts them, pass it as "
          "`weights`.");
  }

  /// Turns the column's values into its levels' indices.
  std::vector<std::string> categorise(Candidate& column) {
    const auto name = in_quotes(name_of(column));
    if (!column.spellings)
      throw bad_input("{}: the column {} has more than the limit of {} levels. Leave it out.",
                      heading_->file, name, kMostLevels);
    auto levels = column.spellings->sorted().levels;
    if (levels.empty())
      throw bad_input("{}: the column {} is empty. Leave it out.", heading_->file, name);
    column.values = groups_of(column);

    note_doubtful_levels(name, levels, column.spellings->all().size(), weights_.has_value(),
                         table_.notices);
    return levels;
  }

  void add(Candidate& column) {
    const bool is_categorical = column.kind == ColumnKinds::categorical;
    if (column.is_date) table_.dates.push_back(name_of(column));
    if (!is_categorical) forms_.columns[name_of(column)] = column.form;
    if (!is_categorical && !column.fault.empty()) throw bad_input("{}", column.fault);
    table_.levels.push_back(is_categorical ? categorise(column) : std::vector<std::string>());
    table_.rows.select(1, std::ssize(table_.columns))
        .copy_(at::from_blob(column.values.data(), {table_.rows.size(0)}, at::kDouble));
    table_.columns.push_back(name_of(column));
    column = {};
  }

  const ReadOptions* options_;
  bool as_format_2_;
  std::unique_ptr<Source> source_;
  const Heading* heading_;
  std::optional<std::size_t> weights_;
  std::optional<std::size_t> group_;  // That the user named, if it is no input.
  bool may_keep_group_ = false;       // As an input.
  std::vector<std::string> index_;    // Left out.
  std::vector<Candidate> candidates_;
  Forms forms_;
  Table table_;
};

}  // namespace

Table read_whole(std::unique_ptr<Source> source, ReadOptions options, bool as_format_2,
                 const RowLimit& most_rows) {
  options.all_columns = options.all_columns || !options.targets.empty();
  return TableLoader(std::move(source), options, as_format_2).load(most_rows);
}

}  // namespace io

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  return read_tables({path}, options);
}

Table read_tables(const std::vector<std::filesystem::path>& paths, const ReadOptions& options) {
  return io::read_whole(io::open_sources(paths, options.format), options);
}

}  // namespace ergon
