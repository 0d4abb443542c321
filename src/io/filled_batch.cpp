#include "io/table_reader.hpp"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>

#include "io/batches.hpp"
#include "io/cells/typed_cells.hpp"
#include "io/columns.hpp"
#include "io/images/images.hpp"
#include "io/stream.hpp"
#include "io/table_writer.hpp"

namespace ergon::io {
namespace {

constexpr std::string_view kColumn = "a column";

/// NaN becomes null.
std::shared_ptr<arrow::Array> number_cells(const Tensor& values) {
  arrow::DoubleBuilder builder;
  for (const double value : to_vector(values)) {
    check(std::isnan(value) ? builder.AppendNull() : builder.Append(value), kColumn);
  }
  return check(builder.Finish(), kColumn);
}

/// Fills one of the model's columns.
class ColumnFiller {
 public:
  ColumnFiller(const RowReader& reader, const RowReader::Block& block, const Imputation& imputation,
               std::int64_t column, const std::filesystem::path& output)
      : imputation_(&imputation),
        column_(column),
        cells_(block.cells->column(static_cast<int>(reader.positions()[column]))),
        was_there_(~block.rows.select(1, column).isnan()),
        levels_(&reader.levels()[column]),
        is_date_(reader.is_date(column)),
        keeps_type_(reader.heading().has_schema && !is_text_format(output) &&
                    !is_npy_name(output)) {
    const auto type = cells_->type_id();
    const auto& form = block.forms->at(column);
    shift_ = form.shift;
    is_spelt_ = arrow::is_string(type) || (is_date_ && !arrow::is_temporal(type));
    spell_ = spelling_of(form, is_date_, imputation.mean.select(1, column),
                         arrow::is_string(type) ? reader.heading().style.decimal : '.');
    // A double cannot hold every 64-bit integer or decimal.
    writes_text_ = is_date_ || (is_text_format(output) &&
                                (type == arrow::Type::STRING ||
                                 (reader.heading().has_schema && !arrow::is_floating(type))));
  }

  [[nodiscard]] std::shared_ptr<arrow::Array> filled() const {
    const auto fills = only_new(imputation_->mean);
    if (auto typed = keeps_type_ ? in_own_type(fills) : nullptr) return typed;
    if (!levels_->empty()) return level_cells(fills, *levels_, to_text(cells_).get());
    return writes_text_ ? text_cells(fills, spell_, to_text(cells_).get())
                        : number_cells(imputation_->mean.select(1, column_));
  }

  [[nodiscard]] bool passes_its_type() const {
    if (!keeps_type_ || !levels_->empty() || is_spelt_) return false;
    const auto [low, high] = range_of(*cells_->type());
    const auto fills = only_new(imputation_->mean);
    return ((fills < low) | (fills > high)).any().item<bool>();
  }

  /// The columns to add, by suffix.
  [[nodiscard]] std::vector<std::pair<std::string, std::shared_ptr<arrow::Array>>> spreads() const {
    const auto cells_of = [&](const Tensor& all) {
      return writes_text_ ? text_cells(only_new(all), spell_) : number_cells(only_new(all));
    };
    if (!levels_->empty()) return {{"_probability", cells_of(imputation_->probability)}};
    return {{"_low", cells_of(imputation_->low)}, {"_high", cells_of(imputation_->high)}};
  }

 private:
  [[nodiscard]] Tensor only_new(const Tensor& all) const {
    return all.select(1, column_).masked_fill(was_there_, NAN);
  }

  [[nodiscard]] std::shared_ptr<arrow::Array> in_own_type(const Tensor& fills) const {
    if (!levels_->empty()) return with_level_names(cells_, fills, *levels_);
    return is_spelt_ ? with_spelt(cells_, fills, spell_) : with_numbers(cells_, fills + shift_);
  }

  const Imputation* imputation_;
  std::int64_t column_;
  std::shared_ptr<arrow::Array> cells_;
  Tensor was_there_;
  const std::vector<std::string>* levels_;
  bool is_date_;
  bool keeps_type_;
  bool is_spelt_ = false;  // Whether the type holds values as they are written.
  double shift_ = 0;
  bool writes_text_ = false;
  Spelling spell_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatch> filled_batch(const RowReader& reader,
                                                 const RowReader::Block& block,
                                                 const Imputation& imputation,
                                                 const std::filesystem::path& output,
                                                 Notices& notices) {
  auto names = reader.heading().columns;
  auto columns = block.cells->columns();
  for (std::int64_t j = 0; const auto position : reader.positions()) {
    const ColumnFiller filler(reader, block, imputation, j++, output);
    if (filler.passes_its_type())
      notices.emplace_back(
          "type_too_narrow",
          fmt::format("The column {} is of type {}, which cannot hold some of its filled values. "
                      "They got the nearest that it can.",
                      in_quotes(names[position]), columns[position]->type()->ToString()));
    columns[position] = filler.filled();
    for (const auto& [suffix, cells] : filler.spreads()) {
      names.push_back(unused_name(names[position] + suffix, names));
      columns.push_back(cells);
    }
  }

  const auto& schema = *block.cells->schema();
  const bool keeps_schema = reader.heading().has_schema;
  arrow::FieldVector fields;
  for (int i = 0; i < std::ssize(names); ++i) {
    const bool is_same = keeps_schema && i < schema.num_fields() &&
                         schema.field(i)->type()->Equals(columns[i]->type());
    fields.push_back(is_same ? schema.field(i)->WithName(names[i])
                             : arrow::field(names[i], columns[i]->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields, keeps_schema ? schema.metadata() : nullptr),
                                  block.rows.size(0), columns);
}

}  // namespace ergon::io
