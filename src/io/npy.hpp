#pragma once

#include <arrow/io/type_fwd.h>

#include "core/tensor.hpp"

// Libraries for .npy load a whole array of one type that is known beforehand. This reads any part
// of any.
namespace ergon::io {

class NpyFile {
 public:
  /// Reads the header, and checks that the file is as long as it says.
  NpyFile(std::shared_ptr<arrow::io::RandomAccessFile> input, std::string file,
          bool may_be_complex = false);

  /// In the file's order and type.
  [[nodiscard]] Tensor read(std::int64_t first_cell, std::int64_t cells) const;

  std::vector<std::int64_t> shape;
  bool by_column = false;

 private:
  std::string read_header();

  std::shared_ptr<arrow::io::RandomAccessFile> input_;
  std::string file_;
  at::ScalarType type_ = at::kDouble;
  bool big_endian_ = false;
  std::int64_t start_ = 0;
};

/// Always 128 bytes, so that a final count of rows can be written over it. `type` is float32 or
/// float64.
std::string npy_header(at::IntArrayRef shape, at::ScalarType type);

}  // namespace ergon::io
