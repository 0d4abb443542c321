#pragma once

#include <filesystem>

#include "core/tensor.hpp"
#include "ergon/io.hpp"

// Whole arrays of any shape, from files of any format.
namespace ergon::io {

struct Array {
  Tensor values;  ///< In the file's own type. A picture is `[H, W, C]`, and a stack of them `[N, H,
                  ///< W, C]`.
  bool is_picture = false;
  std::vector<std::string> columns = {};  ///< A table's, if it has a header.

  /// Where its columns are `names` in another order, puts them in that one; and its rows too, if it
  /// `is_square`.
  void align(const std::vector<std::string>& names, bool is_square = false);

  [[nodiscard]] bool is_stack() const { return is_picture && values.dim() == 4; }

  /// Bytes and 16-bit integers over their full scale, and any other numbers as they are.
  [[nodiscard]] Tensor as_intensities() const;

  /// A picture's intensities, less a lone channel, or else the plain numbers. In float64.
  [[nodiscard]] Tensor as_numbers() const;
};

/// Reads PNG, JPEG, TIFF, `.npy`, IDX (gzipped or not), or a table less any row names. A picture
/// whose channels are equal is grey.
Array read_array(const std::filesystem::path& path, const TextFormat& format = {},
                 bool may_be_complex = false);

/// Whether it is a folder, a picture, IDX, or `.npy` with three axes or more.
bool holds_images(const std::filesystem::path& path);

void write_npy(const std::filesystem::path& path, const Tensor& values);

}  // namespace ergon::io
