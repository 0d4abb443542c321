#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "core/errors.hpp"
#include "core/text/names.hpp"
#include "io/batches.hpp"
#include "io/file_order.hpp"
#include "io/images/images.hpp"
#include "io/source.hpp"
#include "io/stream.hpp"

namespace ergon {
namespace {

namespace fs = std::filesystem;
using Column = std::vector<std::string>;

/// An accent has two spellings, and macOS gives its files the other one.
std::string composed(std::string_view text) {
  return io::normalised(text).value_or(std::string(text));
}

/// Someone who lists labels for 1.png, 2.png and 10.png may mean either of two orders.
void require_one_order(const Images& images, const fs::path& path) {
  const auto odd = std::ranges::is_sorted_until(images.names, {}, io::by_number);
  if (odd != images.names.end())
    throw bad_input(
        "{} gives labels in order, but {} comes before {} as text, and after it by number. Add a "
        "column of the files' names, or pad their numbers with zeros.",
        path.string(), in_quotes(*std::prev(odd)), in_quotes(*odd));
}

/// Whole numbers, or rows that each have a single 1.
Column labels_in_array(const fs::path& path, const Images& images) {
  require_one_order(images, path);
  auto values = io::read_array(path).values.to(at::kDouble).squeeze();
  if (values.dim() == 2 && ((values == 1).sum(1) == 1).all().item<bool>() &&
      values.count_nonzero().item<std::int64_t>() == values.size(0))
    values = values.argmax(1).to(at::kDouble);
  if (values.dim() > 1 || !values.equal(values.round()))
    throw bad_input("{} is not labels, which are one whole number for each image. It is {}.",
                    path.string(), c10::str(values.sizes()));
  Column labels;
  for (const double value : to_vector(values)) labels.push_back(fmt::format("{:.0f}", value));
  return labels;
}

/// With any header as its first row, since words alone cannot show whether there is one.
std::vector<Column> columns_in_table(const fs::path& path) {
  const auto source = io::open_source(path, {.header = false});
  const auto& heading = source->heading();
  std::vector<Column> columns;
  columns.reserve(heading.columns.size());
  for (const auto& name : heading.columns) columns.emplace_back(heading.has_schema ? 1 : 0, name);
  while (const auto batch = source->next()) {
    for (int j = 0; auto& column : columns) {
      const auto cells = io::to_text(batch->column(j++));
      for (std::int64_t i = 0; i < cells->length(); ++i)
        column.push_back(composed(io::cell_at(*cells, i)));
    }
  }
  return columns;
}

/// Empty unless `files` names some of the images, by path, by file name or by that less its ending.
Column matched_by_name(const Column& files, const Column& labels, const Images& images,
                       const fs::path& path) {
  std::map<std::string, std::string> known;
  Column clashing;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (known.emplace(fs::path(files[i]).lexically_normal().string(), labels[i]).first->second !=
        labels[i])
      clashing.push_back(files[i]);
  }
  Column found;
  Column missing;
  for (const auto& own : images.names) {
    const fs::path name = composed(own);
    const std::array spellings{name.string(), name.filename().string(), name.stem().string()};
    const auto* const spelling =
        std::ranges::find_if(spellings, [&](const auto& one) { return known.contains(one); });
    spelling != spellings.end() ? found.push_back(known.at(*spelling))
                                : missing.push_back(name.string());
  }
  if (2 * found.size() < images.names.size() && 2 * found.size() < files.size()) return {};
  if (!missing.empty())
    throw bad_input("{} has no label for {}.", path.string(), list_names(missing));
  if (!clashing.empty())
    throw bad_input("{} has two labels for {}.", path.string(), list_names(clashing));
  return found;
}

/// Drops a header that names a column of labels, and any title above it. Gives that column.
std::optional<std::size_t> cut_at_header(std::vector<Column>& columns) {
  constexpr std::ptrdiff_t kLongestTitle = 10;
  for (std::ptrdiff_t i = 0; i < std::min(kLongestTitle, std::ssize(columns.at(0))); ++i) {
    // A header is no image's class.
    const auto is_named = [&](const Column& column) {
      return (is_listed(" label labels class target category ", lower_case(column[i])) ||
              (i == 0 && column[i] == "y")) &&
             std::ranges::count(column, column[i]) == 1;
    };
    if (std::ranges::count_if(columns, is_named) != 1) continue;
    const auto place = std::ranges::find_if(columns, is_named) - columns.begin();
    for (auto& column : columns) column.erase(column.begin(), column.begin() + i + 1);
    return place;
  }
  return std::nullopt;
}

/// As pandas writes beside a column.
bool numbers_the_rows(const Column& column) {
  std::size_t number = column.empty() || column[0] == "0" ? 0 : 1;
  return std::ranges::all_of(column, [&](auto& cell) { return cell == std::to_string(number++); });
}

Column labels_in_table(const fs::path& path, const Images& images) {
  auto columns = columns_in_table(path);
  const auto named = cut_at_header(columns);
  for (std::size_t j = 0; j < columns.size() && (named || columns.size() == 2); ++j) {
    const auto& files = columns[j];
    // Rows' numbers are also the names of 0.png, 1.png and so on.
    const bool is_index = columns.size() > 2 && numbers_the_rows(files);
    if (j == named || is_index || 2 * std::set(files.begin(), files.end()).size() < files.size())
      continue;
    if (auto found = matched_by_name(files, columns[named.value_or(1 - j)], images, path);
        !found.empty())
      return found;
  }
  auto labels = columns[named.value_or(0)];
  columns.erase(columns.begin() + static_cast<std::ptrdiff_t>(named.value_or(0)));
  if (!columns.empty() && !(named && std::ranges::all_of(columns, numbers_the_rows)))
    throw bad_input(
        "{} has {} columns. Give the labels alone, in the images' order, or beside a column that "
        "names files such as {}. With more than two columns, call theirs `label`.",
        path.string(), columns.size() + 1, in_quotes(images.names.at(0)));
  require_one_order(images, path);
  if (!named && labels.size() == images.images.size() + 1 &&
      std::ranges::count(labels, labels[0]) == 1)
    labels.erase(labels.begin());
  return labels;
}

}  // namespace

std::vector<std::string> read_labels(const fs::path& path, const Images& images) {
  auto labels = io::is_npy_name(path) || io::holds_images(path) ? labels_in_array(path, images)
                                                                : labels_in_table(path, images);
  if (labels.size() != images.images.size())
    throw bad_input("{} has {} labels, but there are {} images. Give one for each, in their order.",
                    path.string(), labels.size(), images.images.size());
  if (const auto blank = std::ranges::find(labels, ""); blank != labels.end())
    throw bad_input("{} has an empty label for {}.", path.string(),
                    images.names.at(blank - labels.begin()));
  return labels;
}

}  // namespace ergon
