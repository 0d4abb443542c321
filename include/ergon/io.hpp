#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ergon/options.hpp"

// Link ergon::io for these.
namespace ergon {

/// How a text table is laid out. What is left unset is worked out from the file, and where that
/// would be a guess, reading fails with a message that says what to set.
struct TextFormat {
  std::optional<char> delimiter = std::nullopt;
  std::optional<char> decimal = std::nullopt;  ///< '.' or ','. The other may then group thousands.
  std::optional<bool> header = std::nullopt;
  std::int64_t skip_lines = 0;
  std::vector<double> missing = {};  ///< Numbers that stand for a missing cell, in any format.
  std::string encoding = {};         ///< As iconv names it, such as "cp1252". UTF-8 if empty.
  std::string sheet = {};            ///< Of a workbook that has several.
  std::string date_format = {};      ///< Such as "%d/%m/%Y", where the dates leave doubt.
};

enum class ColumnKinds : std::uint8_t {
  continuous,
  categorical,
  either,  ///< Categorical if it is text, or has up to ten whole values.

};

struct ReadOptions {
  /// The columns to read, in this order. If empty: all that suit `kinds`, less identifiers.
  std::vector<std::string> columns = {};
  std::vector<std::string> ignore = {};
  TextFormat format = {};
  ColumnKinds kinds = ColumnKinds::continuous;
  std::vector<std::string> categorical = {};  ///< Exceptions to `kinds`, and names to keep.
  std::vector<std::string> continuous = {};
  std::string weights = {};  ///< A column that says how many times each row counts.
  /// In place of `kinds`, as the program reads for `train`: numbers as they are, dates as seconds
  /// since 1970 began, and other text categorical.
  bool all_columns = false;
  std::string time = {};    ///< A column of numbers, or of dates in any usual spelling.
  std::string series = {};  ///< A column to read as categorical, whatever it holds.
  /// Columns to keep whatever else is set, which implies `all_columns`. One that has two whole
  /// values is categorical, and so is one with a few in no order.
  std::vector<std::string> targets = {};
  // With targets, as in `TrainOptions`. The `order` is kept, and the `group` becomes
  // `Table::groups`, unless `columns` or `categorical` names it.
  std::string order = {};
  std::string group = {};
};

struct Table {
  std::vector<std::string> columns;
  at::Tensor rows;                      ///< `[N, D]` float64. A missing cell is NaN.
  Notices notices;                      ///< What was left out or assumed.
  Levels levels = {};                   ///< A categorical cell is its level's index.
  at::Tensor weights = {};              ///< `[N]`, if a column was named.
  std::vector<std::string> dates = {};  ///< The names of the columns that are dates.
  /// How the cells were written, as JSON. A model that is given this writes its values likewise,
  /// and checks the units and time zones of later tables.
  std::string forms = {};
  /// With targets: a column that was left out and puts the rows in groups, and a number for each
  /// row's group.
  std::string group = {};
  std::vector<double> groups = {};
};

/// Reads CSV or TSV (gzipped or not; "-" is standard input), `.xlsx`, `.npy`, or Parquet as a file
/// or a folder.
[[nodiscard]] Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// The rows of several files, whose columns must be the same but for their order.
[[nodiscard]] Table read_tables(const std::vector<std::filesystem::path>& paths,
                                const ReadOptions& options = {});

/// Writes `[N, D]` rows in the format that the extension names: `.parquet`, `.npy`, `.tsv` or CSV.
void write_table(const std::filesystem::path& path, const std::vector<std::string>& columns,
                 const at::Tensor& rows, const Levels& levels = {});

struct Images {
  std::vector<at::Tensor> images;  ///< Each `[C, H, W]` float32, from 0 to 1. All have the same C.
  Notices notices;
  std::vector<std::string> names = {};  ///< As `each_image` gives them.
};

/// Reads the PNG, JPEG and TIFF files under a folder, or one of them, or a `.npy` or IDX stack.
[[nodiscard]] Images read_images(const std::filesystem::path& path);

using ImageVisitor = std::function<void(const std::string& name, const at::Tensor& image)>;

/// The same, one image at a time and each with its own C. Gives the notices.
Notices each_image(const std::filesystem::path& path, const ImageVisitor& visit);

/// A class for each of the images, from IDX, `.npy` or a table. A table has one column, in the
/// images' order, or also one that names their files. Among more, theirs is called `label`.
[[nodiscard]] std::vector<std::string> read_labels(const std::filesystem::path& path,
                                                   const Images& images);

struct PictureFormat {
  bool sixteen_bits = false;  ///< For PNG and TIFF.
  bool floats = false;        ///< For TIFF, which is then not clipped.
};

/// Writes `[C, H, W]` as PNG, JPEG or TIFF, clipped; or as `.npy`, unclipped and with any channels
/// last.
void write_image(const std::filesystem::path& path, const at::Tensor& image,
                 const PictureFormat& format = {});

}  // namespace ergon
