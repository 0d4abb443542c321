#pragma once

#include "io/cells/amounts.hpp"
#include "io/cells/date_column.hpp"
#include "io/cells/levels.hpp"

namespace ergon::io {

/// A column that is read whole before it is judged.
struct Candidate {
  std::size_t position = 0;
  ColumnKinds kind = ColumnKinds::continuous;
  bool is_target = false;
  bool is_named = false;         ///< By the user, so that it is not left out as useless.
  bool has_stated_kind = false;  ///< Likewise, so that it is not left out as personal.
  bool numbers_may_be_levels = true;
  bool takes_forms = true;  ///< Whether it may be amounts or codes.
  std::vector<double> values = {};
  std::int64_t numbers = 0;
  std::int64_t words = 0;
  std::string fault = {};
  std::optional<Spellings> spellings = std::nullopt;  ///< While it may be categorical.
  std::vector<std::int32_t> codes = {};
  std::vector<std::string> examples = {};  ///< Some of its spellings, once those are dropped.
  std::optional<DateColumn> dates = std::nullopt;  ///< If it may be dates.

  AmountSurvey amounts = {};
  std::int64_t amounts_among_words = 0;
  std::string fault_as_amounts = {};
  std::vector<std::pair<std::size_t, std::size_t>> padded =
      {};  ///< Rows such as 007, and their widths.

  // Set by `settle_form`.
  Form form = {};
  bool is_date = false;
  bool is_code = false;

  void read(const Cells& cells, std::span<const double> missing);
  /// Once all is read: whether it is dates, amounts or codes. `unused` has no cells yet.
  void settle_form(const Spellings& unused);

  /// The odd number, such as a code, does not make text numeric; nor does a bad cell make it text.
  [[nodiscard]] bool is_text() const { return is_code || 10 * numbers < words; }
  [[nodiscard]] bool is_whole() const;
  [[nodiscard]] bool is_personal(std::string_view name) const;
  [[nodiscard]] std::size_t level_count() const {
    return spellings ? spellings->all().size() : SIZE_MAX;
  }
};

}  // namespace ergon::io
