#include "io/table_reader.hpp"

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>

#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/stream.hpp"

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

}  // namespace

std::shared_ptr<arrow::RecordBatch> filled_batch(const RowReader& reader,
                                                 const RowReader::Block& block,
                                                 const Imputation& imputation, bool as_text) {
  const auto& heading = reader.heading();
  auto names = heading.columns;
  auto columns = block.cells->columns();
  const auto spell = [&](double value) {
    auto text = fmt::format("{}", value);
    std::ranges::replace(text, '.', heading.style.decimal);
    return text;
  };
  for (std::int64_t j = 0; j < block.rows.size(1); ++j) {
    const auto position = reader.positions()[j];
    const auto was_there = block.rows.select(1, j).isnan().logical_not();
    const auto only_new = [&](const Tensor& all) {
      return all.select(1, j).masked_fill(was_there, NAN);
    };
    const auto text =
        as_text ? std::dynamic_pointer_cast<arrow::StringArray>(columns[position]) : nullptr;
    const auto add = [&](const std::string& suffix, const Tensor& all) {
      names.push_back(unused_name(heading.columns[position] + suffix, names));
      columns.push_back(text ? text_cells(only_new(all), spell) : number_cells(only_new(all)));
    };
    if (const auto& levels = reader.levels()[j]; !levels.empty()) {
      columns[position] =
          level_cells(only_new(imputation.mean), levels, to_text(columns[position]).get());
      add("_probability", imputation.probability);
      continue;
    }
    if (reader.is_date(j)) {
      const auto spell_dates = date_spelling(imputation.mean.select(1, j));
      columns[position] =
          text_cells(only_new(imputation.mean), spell_dates, to_text(columns[position]).get());
      for (const auto& [suffix, ends] :
           {std::pair("_low", imputation.low), std::pair("_high", imputation.high)}) {
        names.push_back(unused_name(heading.columns[position] + suffix, names));
        columns.push_back(text_cells(only_new(ends), spell_dates));
      }
      continue;
    }
    columns[position] = text ? text_cells(only_new(imputation.mean), spell, text.get())
                             : number_cells(imputation.mean.select(1, j));
    add("_low", imputation.low);
    add("_high", imputation.high);
  }

  arrow::FieldVector fields;
  for (std::size_t i = 0; i < names.size(); ++i)
    fields.push_back(arrow::field(names[i], columns[i]->type()));
  return arrow::RecordBatch::Make(arrow::schema(fields), block.rows.size(0), columns);
}

}  // namespace ergon::io
