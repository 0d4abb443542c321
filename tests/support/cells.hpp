#pragma once

#include <nlohmann/json.hpp>

#include "ergon/io.hpp"
#include "io/cells/form.hpp"
#include "tests/support/support.hpp"

namespace ergon::test {

/// A file with the one column v.
inline std::string column_text(const std::vector<std::string>& cells) {
  return fmt::format("v\n\"{}\"\n", fmt::join(cells, "\"\n\""));
}

/// As `train` reads it, however short it is.
inline Table column_of(const std::vector<std::string>& cells, ReadOptions options = {}) {
  const Scratch folder;
  options.columns = {"v"};
  options.all_columns = true;
  options.format.header = true;
  options.format.delimiter = options.format.delimiter.value_or(',');
  return read_table(folder.write("t.csv", column_text(cells)), options);
}

inline std::vector<double> values_in(const std::vector<std::string>& cells,
                                     const ReadOptions& options = {}) {
  return to_vector(column_of(cells, options).rows.flatten());
}

/// Its values in the form that a model would store.
inline std::vector<std::string> spelt_again(const Table& table, char decimal = '.') {
  const auto form = io::Forms::parse(table.forms).of("v");
  std::vector<std::string> cells;
  for (const double value : to_vector(table.rows.flatten()))
    cells.push_back(form.spell(value, decimal));
  return cells;
}

}  // namespace ergon::test
