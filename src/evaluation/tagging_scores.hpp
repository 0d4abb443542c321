#pragma once

#include <nlohmann/json.hpp>

#include "ergon/tagger.hpp"
#include "io/table_reader.hpp"
#include "rows/model.hpp"
#include "sequence/lattice/scorecard.hpp"

namespace ergon::report {

/// `accuracy`, `exact_match` and `labels`; with chunks, `chunk_precision`, `chunk_recall` and
/// `chunk_f1`.
nlohmann::json to_json(const chains::Scorecard& card);

/// A line, and with `by_label` a table, for a terminal.
std::string scores_text(const chains::Scorecard& card, bool by_label);

/// How a tagger does on labelled sequences. Their weights count in the likelihood alone.
class TaggingScores {
 public:
  explicit TaggingScores(Tagger tagger);

  /// Gives the sequence's log-probability.
  double add(const Sequence& sequence);

  [[nodiscard]] nlohmann::json json() const;
  [[nodiscard]] std::string text(bool by_label) const;

  chains::Scorecard card;

 private:
  Tagger tagger_;
  bool has_chunks_;
  std::int64_t unscored_ = 0;
  double weight_ = 0;
  double log_likelihood_ = 0;
};

/// Adds a table CRF's best labels for a block, named as `column = level`. A missing label is not
/// scored, and one that training did not see is wrong.
inline void score_labels(const RowModel& model, const io::RowReader::Block& block,
                         chains::Scorecard& card) {
  const auto best = model.to<Labelling>("give labels").best(block.rows);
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
