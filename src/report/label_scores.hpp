#pragma once

#include "archive/row_model.hpp"
#include "io/table_reader.hpp"
#include "report/tagging_scores.hpp"

namespace ergon::report {

/// Adds a table CRF's best labels for a block, named as `column = level`. A missing label is not
/// scored, and one that training did not see is wrong.
inline void score_labels(const RowModel& model, const io::RowReader::Block& block,
                         chains::Scorecard& card) {
  const auto best = model.best(block.rows);
  const auto guessed = best.accessor<double, 2>();
  const auto given = block.rows.accessor<double, 2>();
  const auto unseen = block.unseen.accessor<bool, 2>();
  for (std::int64_t i = 0; i < best.size(0); ++i) {
    std::vector<std::string> truth;
    std::vector<std::string> guesses;
    for (const auto j : values_of<std::int64_t>(model.targets)) {
      if (std::isnan(given[i][j]) && !unseen[i][j]) continue;
      const auto name = [&](double level) {
        return fmt::format(
            "{} = {}", model.columns[j],
            std::isnan(level) ? "(unknown)" : model.levels[j][static_cast<std::size_t>(level)]);
      };
      truth.push_back(name(given[i][j]));
      guesses.push_back(name(guessed[i][j]));
    }
    if (!truth.empty()) card.add(truth, guesses, values_of(block.weights)[i]);
  }
}

}  // namespace ergon::report
