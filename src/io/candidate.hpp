#pragma once

#include "io/clock.hpp"
#include "io/levels.hpp"
#include "io/source.hpp"

namespace ergon::io {

/// A column that is read whole before it is judged.
struct Candidate {
  std::size_t position = 0;
  ColumnKinds kind = ColumnKinds::continuous;
  bool is_target = false;
  bool is_named = false;         ///< By the user, so that it is not left out as useless.
  bool has_stated_kind = false;  ///< Likewise, so that it is not left out as personal.
  bool numbers_may_be_levels = true;
  std::vector<double> values = {};
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  std::string fault = {};
  std::optional<Spellings> spellings = std::nullopt;  ///< While it may be categorical.
  std::vector<std::int32_t> codes = {};
  std::vector<std::string> examples = {};  ///< Some of its spellings, once those are dropped.
  std::vector<double> seconds = {};        ///< While it may be dates.
  std::int64_t dates = 0;
  std::int64_t not_dates = 0;
  std::string date_fault = {};
  std::optional<Clock> clock = std::nullopt;  ///< If it is a log's time.

  void read(const Source& source, const arrow::RecordBatch& batch, std::span<const double> missing);
  void read_dates(const Source& source, const arrow::RecordBatch& batch);

  /// As with numbers, a bad cell does not make dates text.
  [[nodiscard]] bool is_date() const { return dates > 10 * not_dates; }
  /// Such as 09/03/2024 or 9.3.24 17:30.
  [[nodiscard]] bool has_local_dates() const;
  /// The odd number, such as a code, does not make text numeric; nor does a bad cell make it text.
  [[nodiscard]] bool is_text() const { return words > 1 && 10 * numbers < words; }
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] bool is_personal(std::string_view name) const;
  [[nodiscard]] std::size_t level_count() const {
    return spellings ? spellings->all().size() : SIZE_MAX;
  }
};

}  // namespace ergon::io
