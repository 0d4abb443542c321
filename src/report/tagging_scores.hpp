#pragma once

#include <nlohmann/json.hpp>

#include "ergon/tagger.hpp"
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

}  // namespace ergon::report
