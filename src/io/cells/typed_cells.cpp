#include "io/cells/typed_cells.hpp"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>
#include <arrow/record_batch.h>

#include <charconv>

#include "io/cells/levels.hpp"
#include "io/stream.hpp"

namespace ergon::io {
namespace {

using Cells = std::shared_ptr<arrow::Array>;
using Type = std::shared_ptr<arrow::DataType>;

constexpr std::string_view kFilled = "a filled column";

Cells cast_or_null(const Cells& cells, const Type& type, bool is_exact) {
  if (!cells) return nullptr;
  return arrow::compute::Cast(*cells, type, arrow::compute::CastOptions(is_exact)).ValueOr(nullptr);
}

/// Null unless each is spelt as a UUID.
Cells uuids_in(const arrow::StringArray& text, const Type& type) {
  arrow::FixedSizeBinaryBuilder builder(arrow::fixed_size_binary(kUuidBytes));
  for (const auto cell : text) {
    std::string digits(cell.value_or(""));
    std::erase(digits, '-');
    std::array<std::uint8_t, kUuidBytes> bytes{};
    if (cell && digits.size() != 2 * bytes.size()) return nullptr;
    for (std::size_t i = 0; i < digits.size(); i += 2) {
      if (std::from_chars(&digits[i], &digits[i + 2], bytes[i / 2], 16).ptr != &digits[i + 2])
        return nullptr;
    }
    check(cell ? builder.Append(bytes.data()) : builder.AppendNull(), kFilled);
  }
  return cast_or_null(check(builder.Finish(), kFilled), type, /*is_exact=*/true);
}

Cells from_text(const Cells& text, const Type& type) {
  return is_uuid(*type) ? uuids_in(*to_text(text), type)
                        : cast_or_null(text, type, /*is_exact=*/true);
}

Cells spliced(const Cells& column, const Cells& others, const Tensor& fills) {
  if (!others) return nullptr;
  const auto values = to_vector(fills);
  arrow::ArrayVector runs{column->Slice(0, 0)};
  for (std::int64_t first = 0, end = 0; first < std::ssize(values); first = end) {
    const bool stays = std::isnan(values[first]);
    while (end < std::ssize(values) && std::isnan(values[end]) == stays) ++end;
    runs.push_back((stays ? column : others)->Slice(first, end - first));
  }
  return check(arrow::Concatenate(runs), kFilled);
}

Cells numbers_as(const Tensor& fills, const Type& type) {
  const auto doubles = [](const Tensor& values) {
    return to_batch({"x"}, values.nan_to_num(0).unsqueeze(1))->column(0);
  };
  if (arrow::is_floating(type->id()) || arrow::is_decimal(type->id()))
    return cast_or_null(doubles(fills), type, /*is_exact=*/false);
  if (type->id() == arrow::Type::DATE32 || type->id() == arrow::Type::DATE64)
    return cast_or_null(
        numbers_as((fills / 86400).round() * 86400, arrow::timestamp(arrow::TimeUnit::SECOND)),
        type, /*is_exact=*/false);
  const bool has_unit = type->id() == arrow::Type::DURATION || type->id() == arrow::Type::TIMESTAMP;
  if (!has_unit && !arrow::is_integer(type->id())) return nullptr;
  const auto whole = doubles((fills * ticks_a_second(*type)).round());
  return cast_or_null(has_unit ? cast_or_null(whole, arrow::int64(), /*is_exact=*/false) : whole,
                      type, /*is_exact=*/false);
}

/// A categorical column keeps its categories and their order, and gains any level that it lacks.
Cells with_categories(const arrow::DictionaryArray& column, const Tensor& fills,
                      const std::vector<std::string>& levels) {
  const auto known = to_text(column.dictionary());
  std::map<std::size_t, double> places;
  for (std::int64_t i = 0; i < known->length(); ++i) {
    if (const auto level = find_level(levels, trim(known->GetView(i)))) places.emplace(*level, i);
  }
  std::vector<double> added;
  auto indices = to_vector(fills);
  for (auto& index : indices) {
    if (std::isnan(index)) continue;
    const auto [place, is_new] =
        places.emplace(static_cast<std::size_t>(index), known->length() + std::ssize(added));
    if (is_new) added.push_back(index);
    index = place->second;
  }
  const auto more = check(
      arrow::compute::Cast(*level_cells(at::tensor(added), levels), column.dictionary()->type()),
      kFilled);
  const auto wanted = check(arrow::compute::Cast(*numbers_as(at::tensor(indices), arrow::int64()),
                                                 column.indices()->type()),
                            kFilled);
  return check(arrow::DictionaryArray::FromArrays(
                   column.type(), spliced(column.indices(), wanted, fills),
                   check(arrow::Concatenate({column.dictionary(), more}), kFilled)),
               kFilled);
}

}  // namespace

std::pair<double, double> range_of(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    const double top = std::min(std::pow(10, decimal.precision()) - 1,
                                std::pow(10, decimal.precision()) * (1 - 1e-15)) /
                       std::pow(10, decimal.scale());
    return {-top, top};
  }
  if (!arrow::is_integer(type.id()) && ticks_a_second(type) == 1) return {-HUGE_VAL, HUGE_VAL};
  const bool is_signed = !arrow::is_unsigned_integer(type.id());
  const double top = std::floor(std::ldexp(1 - 1e-15, type.bit_width() - (is_signed ? 1 : 0))) /
                     ticks_a_second(type);
  return {is_signed ? -top : 0, top};
}

Cells with_numbers(const Cells& column, const Tensor& fills) {
  const auto [low, high] = range_of(*column->type());
  return spliced(column, numbers_as(fills.clamp(low, high), column->type()), fills);
}

Cells with_spelt(const Cells& column, const Tensor& fills, const Spelling& spell) {
  return spliced(column, from_text(text_cells(fills, spell), column->type()), fills);
}

Cells with_level_names(const Cells& column, const Tensor& fills,
                       const std::vector<std::string>& levels) {
  if (column->type_id() == arrow::Type::DICTIONARY)
    return with_categories(static_cast<const arrow::DictionaryArray&>(*column), fills, levels);
  // Every batch must come to the same type, so all of the levels decide.
  if (column->type_id() == arrow::Type::DURATION ||
      !from_text(level_cells(at::arange(std::ssize(levels)), levels), column->type()))
    return nullptr;
  return spliced(column, from_text(level_cells(fills, levels), column->type()), fills);
}

}  // namespace ergon::io
