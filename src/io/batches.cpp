#include "io/batches.hpp"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/stl_iterator.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/cells/dates.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
constexpr std::string_view kColumn = "a column";

CellCounts parse_cells(const arrow::StringArray& cells, NumberStyle style,
                       std::span<double> values) {
  CellCounts counts;
  for (std::int64_t i = 0; i < cells.length(); ++i) {
    const auto cell = cell_at(cells, i);
    const auto number = parse_number(cell, style);
    values[i] = number && std::isfinite(*number) ? *number : kMissing;
    if (!number && is_missing(cell)) continue;
    counts.has_padded |= number && is_padded(cell);
    ++(number || is_number_in_any_style(cell) ? counts.numbers : counts.words);
    if (std::isnan(values[i]) && !counts.first_bad) counts.first_bad = i;
  }
  return counts;
}

/// A duration in any unit becomes seconds.
std::shared_ptr<arrow::Array> without_unit(const std::shared_ptr<arrow::Array>& column) {
  if (column->type_id() != arrow::Type::DURATION) return column;
  const auto& durations = static_cast<const arrow::DurationArray&>(*column);
  const double ticks = ticks_a_second(*column->type());
  arrow::DoubleBuilder builder;
  for (const auto count : durations)
    check(count ? builder.Append(static_cast<double>(*count) / ticks) : builder.AppendNull(),
          kColumn);
  return check(builder.Finish(), kColumn);
}

CellCounts cast_cells(const arrow::Array& column, std::span<double> values) {
  const auto cast =
      check(arrow::compute::Cast(column, arrow::float64(), arrow::compute::CastOptions::Unsafe()),
            kColumn);
  const auto& numbers = static_cast<const arrow::DoubleArray&>(*cast);
  CellCounts counts;
  for (std::int64_t i = 0; i < numbers.length(); ++i) {
    values[i] = numbers.IsNull(i) ? kMissing : numbers.Value(i);
    if (!std::isnan(values[i])) ++counts.numbers;
    if (std::isinf(values[i]) && !counts.first_bad) counts.first_bad = i;
  }
  return counts;
}

/// Sixteen bytes are a UUID.
std::string spell_bytes(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) text += fmt::format("{:02x}", byte);
  if (std::ssize(bytes) != kUuidBytes) return text;
  for (const std::size_t dash : {8, 13, 18, 23}) text.insert(dash, "-");
  return text;
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> to_batch(const std::vector<std::string>& columns,
                                             const Tensor& rows, const Levels& levels,
                                             const std::vector<std::string>& dates,
                                             const Forms& forms) {
  const auto by_column = rows.detach().to(at::kCPU, at::kDouble).t().contiguous();
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (std::int64_t j = 0; j < rows.size(1); ++j) {
    if (j < std::ssize(levels) && !levels[j].empty()) {
      arrays.push_back(level_cells(by_column[j], levels[j]));
      fields.push_back(arrow::field(columns[j], arrow::utf8()));
      continue;
    }
    const bool is_date = std::ranges::count(dates, columns[j]) > 0;
    if (const auto form = forms.of(columns[j]); is_date || form.is_marked()) {
      arrays.push_back(text_cells(by_column[j], spelling_of(form, is_date, by_column[j])));
      fields.push_back(arrow::field(columns[j], arrow::utf8()));
      continue;
    }
    arrow::DoubleBuilder builder;
    check(builder.AppendValues(by_column[j].const_data_ptr<double>(), rows.size(0)), kColumn);
    arrays.push_back(check(builder.Finish(), kColumn));
    fields.push_back(arrow::field(columns[j], arrow::float64()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), rows.size(0), arrays);
}

std::shared_ptr<arrow::Array> text_cells(const Tensor& values, const Spelling& spell,
                                         const arrow::StringArray* original) {
  arrow::StringBuilder builder;
  for (const double value : to_vector(values)) {
    if (!std::isnan(value)) {
      check(builder.Append(spell(value)), kColumn);
    } else {
      check(original != nullptr ? builder.Append(original->GetView(builder.length()))
                                : builder.AppendNull(),
            kColumn);
    }
  }
  return check(builder.Finish(), kColumn);
}

Spelling spelling_of(const Form& form, bool is_date, const Tensor& values, char decimal) {
  if (!is_date || !form.pattern.empty())
    return [=](double value) { return form.spell(value, decimal); };
  const bool with_time = (values.nan_to_num(0).remainder(86400) != 0).any().item<bool>();
  return [with_time](double value) { return spell_iso(value, with_time); };
}

std::shared_ptr<arrow::Array> level_cells(const Tensor& indices,
                                          const std::vector<std::string>& levels,
                                          const arrow::StringArray* original) {
  return text_cells(
      indices, [&](double index) { return levels.at(static_cast<std::size_t>(index)); }, original);
}

double ticks_a_second(const arrow::DataType& type) {
  auto unit = arrow::TimeUnit::SECOND;
  if (type.id() == arrow::Type::DURATION)
    unit = static_cast<const arrow::DurationType&>(type).unit();
  if (type.id() == arrow::Type::TIMESTAMP)
    unit = static_cast<const arrow::TimestampType&>(type).unit();
  return std::array{1.0, 1e3, 1e6, 1e9}.at(unit);
}

CellCounts to_numbers(const std::shared_ptr<arrow::Array>& cells, NumberStyle style,
                      std::span<double> values, std::span<const double> missing) {
  const auto column = without_unit(cells);
  const auto type = column->type_id();
  const auto counts = arrow::is_numeric(type) || arrow::is_decimal(type)
                          ? cast_cells(*column, values)
                          : parse_cells(*to_text(column), style, values);
  for (const double marker : missing) {
    std::ranges::replace(values, marker, kMissing);
    if (arrow::is_floating(type))
      std::ranges::replace(values, static_cast<double>(static_cast<float>(marker)), kMissing);
  }
  return counts;
}

bool is_uuid(const arrow::DataType& type) {
  if (type.id() == arrow::Type::EXTENSION)
    return is_uuid(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  return type.id() == arrow::Type::FIXED_SIZE_BINARY && type.byte_width() == kUuidBytes;
}

std::string_view cell_at(const arrow::StringArray& cells, std::int64_t row) {
  return cells.IsNull(row) ? std::string_view() : trim(cells.GetView(row));
}

std::shared_ptr<arrow::StringArray> to_text(const std::shared_ptr<arrow::Array>& column) {
  if (column->type_id() == arrow::Type::EXTENSION)
    return to_text(static_cast<const arrow::ExtensionArray&>(*column).storage());
  const bool has_uuids = is_uuid(*column->type());
  if (const auto cast = arrow::compute::Cast(*without_unit(column), arrow::utf8());
      cast.ok() && !has_uuids)
    return std::static_pointer_cast<arrow::StringArray>(*cast);
  // Lists, structures and raw bytes have no cast.
  arrow::StringBuilder builder;
  for (std::int64_t i = 0; i < column->length(); ++i) {
    const auto cell = check(column->GetScalar(i), kColumn);
    const auto* bytes = dynamic_cast<const arrow::BaseBinaryScalar*>(cell.get());
    if (!cell->is_valid) {
      check(builder.AppendNull(), kColumn);
    } else if (bytes != nullptr) {
      const auto own = bytes->view();
      check(builder.Append(has_uuids || !normalised(own) ? spell_bytes(own) : std::string(own)),
            kColumn);
    } else {
      check(builder.Append(cell->ToString()), kColumn);
    }
  }
  return std::static_pointer_cast<arrow::StringArray>(check(builder.Finish(), kColumn));
}

}  // namespace ergon::io
