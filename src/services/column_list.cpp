#include "services/column_list.hpp"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>

#include "io/columns.hpp"
#include "io/stream.hpp"

namespace ergon {
namespace {

template <class Builder, class Value>
std::shared_ptr<arrow::Array> array_of(const std::vector<std::optional<Value>>& cells) {
  Builder builder;
  for (const auto& cell : cells)
    io::check(cell ? builder.Append(*cell) : builder.AppendNull(), "a column");
  return io::check(builder.Finish(), "a column");
}

}  // namespace

void ColumnList::add(const std::string& name, const std::shared_ptr<arrow::Array>& array) {
  names_.push_back(io::unused_name(name, names_));
  fields_.push_back(arrow::field(names_.back(), array->type()));
  arrays_.push_back(array);
}

void ColumnList::add(const std::string& name,
                     const std::vector<std::optional<std::string>>& cells) {
  add(name, array_of<arrow::StringBuilder>(cells));
}

void ColumnList::add(const std::string& name, const std::vector<std::optional<double>>& cells) {
  add(name, array_of<arrow::DoubleBuilder>(cells));
}

void ColumnList::add(const arrow::RecordBatch& batch) {
  for (int j = 0; j < batch.num_columns(); ++j) add(batch.column_name(j), batch.column(j));
}

std::shared_ptr<arrow::RecordBatch> ColumnList::batch() const {
  return arrow::RecordBatch::Make(arrow::schema(fields_), arrays_[0]->length(), arrays_);
}

std::shared_ptr<arrow::Array> cells_at(const arrow::Array& column, const Tensor& rows) {
  arrow::ArrayVector cells;
  for (const auto row : values_of<std::int64_t>(rows)) cells.push_back(column.Slice(row, 1));
  return io::check(arrow::Concatenate(cells), "a column");
}

}  // namespace ergon
