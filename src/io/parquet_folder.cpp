#include "io/parquet_folder.hpp"

#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/uri.h>

#include "io/columns.hpp"
#include "io/file_order.hpp"
#include "io/images/images.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNoValue = "__HIVE_DEFAULT_PARTITION__";

bool is_parquet(const fs::path& file) {
  // Hive gives its files no ending.
  return file.has_extension()
             ? is_listed(" .parquet .parq .pq ", lower_case(file.extension().string()))
             : fs::is_regular_file(file) && Stream(file).start.starts_with("PAR1");
}

struct Listing {
  std::vector<fs::path> parts;      // In the order of their rows.
  std::vector<std::string> others;  // Within the folder.
};

bool is_within(const fs::path& inner, const fs::path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

Listing list_files(const fs::path& folder) {
  Listing files;
  std::vector roots{fs::canonical(folder)};
  for (auto entry = fs::recursive_directory_iterator(
           folder, fs::directory_options::follow_directory_symlink);
       entry != end(entry); ++entry) {
    const auto& path = entry->path();
    const auto name = path.filename().string();
    // Writers keep their notes under a dot or a `_`.
    if (name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos)) {
      entry.disable_recursion_pending();
    } else if (entry->is_directory()) {
      if (!entry->is_symlink()) continue;
      // A link into a folder that is read, or to one round it, would repeat rows or add others.
      const auto target = fs::canonical(path);
      const auto overlaps = [&](const fs::path& root) {
        return is_within(target, root) || is_within(root, target);
      };
      std::ranges::any_of(roots, overlaps) ? entry.disable_recursion_pending()
                                           : roots.push_back(target);
    } else if (is_parquet(path)) {
      files.parts.push_back(path);
    } else {
      files.others.push_back(path.lexically_relative(folder).string());
    }
  }
  if (std::ranges::count_if(files.others, is_picture_name) > std::ssize(files.parts))
    files.parts.clear();
  std::ranges::sort(files.parts, {},
                    [](const fs::path& part) { return std::pair(by_number(part.string()), part); });
  return files;
}

struct Part {
  fs::path path;
  std::string name;  // Within the folder.
  ParquetFooter footer;
  std::map<std::string, std::string> keys = {};  // From its folders' names.
};

Part part_at(const fs::path& path, const fs::path& folder) {
  Part part{
      .path = path, .name = path.lexically_relative(folder).string(), .footer = read_footer(path)};
  for (const auto& step : fs::path(part.name).parent_path()) {
    const auto text = step.string();
    const auto sign = text.find('=');
    // Dask writes a value's slash as it is.
    if (sign == std::string::npos && !part.keys.empty())
      throw bad_input(
          "{}: {} may be a folder, or the end of a value with a slash. Partition by another "
          "column.",
          path.string(), in_quotes(text));
    if (sign == std::string::npos) continue;
    const auto key = arrow::util::UriUnescape(text.substr(0, sign));
    if (part.footer.schema->GetFieldIndex(key) < 0)
      part.keys[key] = arrow::util::UriUnescape(text.substr(sign + 1));
  }
  return part;
}

Heading heading_of(const Part& part) {
  Heading heading{.file = part.path.string(), .columns = part.footer.schema->field_names()};
  for (const auto& [key, value] : part.keys) heading.columns.push_back(key);
  return heading;
}

/// One part may have whole numbers, or no values at all, where another has fractions.
std::shared_ptr<arrow::Schema> common_schema(const std::vector<Part>& parts,
                                             const std::string& folder) {
  auto schema = parts[0].footer.schema;
  const auto first = heading_of(parts[0]);
  for (const auto& part : parts) {
    require_same_columns(first, heading_of(part));
    auto both =
        arrow::UnifySchemas({schema, part.footer.schema}, arrow::Field::MergeOptions::Permissive());
    if (!both.ok())
      throw bad_input("{}: {} does not fit the files before it. {}.", folder, part.name,
                      both.status().message());
    schema = *both;
  }
  for (const auto& entry : parts[0].keys) {
    const auto& key = entry.first;
    const bool is_whole = std::ranges::all_of(parts, [&](const Part& part) {
      if (!part.keys.contains(key)) return true;
      const auto& value = part.keys.at(key);
      return value == kNoValue || value == std::to_string(std::strtoll(value.c_str(), nullptr, 10));
    });
    if (schema->GetFieldIndex(key) < 0)
      schema = check(schema->AddField(schema->num_fields(),
                                      arrow::field(key, is_whole ? arrow::int64() : arrow::utf8())),
                     folder);
  }
  return schema;
}

/// Runs of about as many rows, and of one file at least.
std::vector<Part> share_of(std::vector<Part> parts, const Ranks& ranks) {
  std::erase_if(parts, [](const Part& part) { return part.footer.rows == 0; });
  if (ranks.size() == 1) return parts;
  ranks.require_enough(std::ssize(parts), "files with rows");
  std::int64_t left = 0;
  for (const auto& part : parts) left += part.footer.rows;
  auto first = parts.begin();
  for (std::int64_t rank = 0;; ++rank) {
    const auto later = ranks.size() - rank - 1;
    auto last = first;
    std::int64_t rows = 0;
    while (last < parts.end() - later &&
           (rows == 0 || rows + last->footer.rows / 2 <= left / (later + 1)))
      rows += last++->footer.rows;
    if (rank == ranks.rank()) return {first, last};
    left -= rows;
    first = last;
  }
}

class FolderSource final : public Source {
 public:
  FolderSource(const fs::path& folder, TextFormat format, const Ranks& ranks)
      : format_(std::move(format)) {
    const auto name = folder.string();
    const auto [paths, others] = list_files(folder);
    if (fs::exists(folder / "_delta_log") || fs::exists(folder / ".hoodie") ||
        std::ranges::any_of(others,
                            [](const auto& file) { return file.ends_with(".metadata.json"); }))
      throw bad_input(
          "{} is a table with a history, so its files may hold deleted rows. Write it out as plain "
          "Parquet.",
          name);
    for (const auto& path : paths) parts_.push_back(part_at(path, folder));
    if (parts_.empty())
      throw bad_input("{} is a folder, but not one of Parquet files. Give a file.", name);
    schema_ = common_schema(parts_, name);
    // The first rows show how any numbers are written as text.
    const auto first =
        std::ranges::find_if(parts_, [](const Part& part) { return part.footer.rows > 0; });
    auto heading =
        open_source((first == parts_.end() ? parts_[0] : *first).path, format_)->heading();
    heading.file = name;
    heading.columns = schema_->field_names();
    heading.first_is_unnamed = false;
    heading.is_partitioned = !parts_[0].keys.empty();
    if (!others.empty())
      heading.notices.emplace_back("files_skipped",
                                   fmt::format("Skipped, as not Parquet: {}.", list_names(others)));
    set_heading(std::move(heading));
    std::string listing;
    for (const auto& part : parts_) listing += fmt::format("{} {}\n", part.name, part.footer.rows);
    ranks.require_same(listing, "data");
    parts_ = share_of(std::move(parts_), ranks);
  }

  std::shared_ptr<arrow::RecordBatch> next() override {
    auto batch = current_ ? current_->next() : nullptr;
    while (!batch && opened_ < parts_.size()) {
      current_ = open_source(parts_[opened_++].path, format_);
      batch = current_->next();
    }
    if (!batch) return nullptr;
    arrow::ArrayVector columns;
    for (const auto& field : schema_->fields())
      columns.push_back(as_type_of(*field, cells_of(*batch, field->name())));
    return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
  }

  [[nodiscard]] Places places() const override {
    return [name = parts_[opened_ - 1].name, own = current_->places()](std::int64_t row) {
      return fmt::format("{}, {}", name, own(row));
    };
  }

  [[nodiscard]] std::optional<std::int64_t> declared_rows() const override {
    std::int64_t rows = 0;
    for (const auto& part : parts_) rows += part.footer.rows;
    return rows;
  }

 private:
  [[nodiscard]] std::shared_ptr<arrow::Array> as_type_of(
      const arrow::Field& field, std::shared_ptr<arrow::Array> cells) const {
    if (cells->type()->Equals(field.type())) return cells;
    const auto cast = cells->null_count() == cells->length()
                          ? arrow::MakeArrayOfNull(field.type(), cells->length())
                          : arrow::compute::Cast(*cells, field.type());
    if (cast.ok()) return *cast;
    throw bad_input(
        "{}: the column {} is {} in another file, and its cells here do not fit that. {}.",
        current_->heading().file, in_quotes(field.name()), field.type()->ToString(),
        cast.status().message());
  }

  [[nodiscard]] std::shared_ptr<arrow::Array> cells_of(const arrow::RecordBatch& batch,
                                                       const std::string& name) const {
    if (auto cells = batch.GetColumnByName(name)) return cells;
    const auto& part = parts_[opened_ - 1];
    if (!part.keys.contains(name))
      throw bad_input("{} must have one column that is spelt {}, as the other files have.",
                      part.path.string(), in_quotes(name));
    const auto& value = part.keys.at(name);
    return check(arrow::MakeArrayFromScalar(
                     value == kNoValue ? arrow::StringScalar() : arrow::StringScalar(value),
                     batch.num_rows()),
                 part.name);
  }

  TextFormat format_;
  std::vector<Part> parts_;
  std::shared_ptr<arrow::Schema> schema_;
  std::size_t opened_ = 0;
  std::unique_ptr<Source> current_;
};

}  // namespace

bool would_join(const fs::path& file, const fs::path& folder) {
  return fs::is_directory(folder) && is_parquet(file) &&
         is_within(fs::weakly_canonical(fs::absolute(file)), fs::canonical(folder));
}

std::vector<fs::path> parquet_parts(const fs::path& folder) {
  return fs::is_directory(folder) ? list_files(folder).parts : std::vector<fs::path>();
}

std::unique_ptr<Source> open_folder(const fs::path& folder, const TextFormat& format,
                                    const Ranks& ranks) {
  return std::make_unique<FolderSource>(folder, format, ranks);
}

}  // namespace ergon::io
