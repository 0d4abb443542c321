#pragma once

#include <arrow/type_fwd.h>

#include <optional>

#include "core/tensor.hpp"

namespace ergon {

/// Gathers a table's columns. A name that is taken is lengthened.
class ColumnList {
 public:
  void add(const std::string& name, const std::shared_ptr<arrow::Array>& array);
  void add(const std::string& name, const std::vector<std::optional<std::string>>& cells);
  void add(const std::string& name, const std::vector<std::optional<double>>& cells);
  /// All of its columns.
  void add(const arrow::RecordBatch& batch);

  [[nodiscard]] std::shared_ptr<arrow::RecordBatch> batch() const;

 private:
  std::vector<std::string> names_;
  arrow::FieldVector fields_;
  arrow::ArrayVector arrays_;
};

/// The cells that `rows` lists, which may repeat.
std::shared_ptr<arrow::Array> cells_at(const arrow::Array& column, const Tensor& rows);

}  // namespace ergon
