#include "evaluation/tagging_scores.hpp"

#include <fmt/format.h>

namespace ergon::report {

nlohmann::json to_json(const chains::Scorecard& card) {
  nlohmann::json json = {{"accuracy", card.items.recall()}, {"exact_match", card.wholes.recall()}};
  for (const auto& [label, tally] : card.labels)
    json["by_label"][label] = {{"precision", tally.precision()},
                               {"recall", tally.recall()},
                               {"f1", tally.f1()},
                               {"support", tally.actual}};
  if (card.chunks.actual > 0)
    json.update({{"chunk_precision", card.chunks.precision()},
                 {"chunk_recall", card.chunks.recall()},
                 {"chunk_f1", card.chunks.f1()}});
  return json;
}

std::string scores_text(const chains::Scorecard& card, bool by_label) {
  auto text = fmt::format("{:.3f}% of labels right, and {:.2f}% of whole sets",
                          100 * card.items.recall(), 100 * card.wholes.recall());
  if (const auto& chunks = card.chunks; chunks.actual > 0)
    text += fmt::format("; chunk F1 {:.2f} (precision {:.2f}, recall {:.2f})", 100 * chunks.f1(),
                        100 * chunks.precision(), 100 * chunks.recall());
  if (!by_label) return text;
  text += "\nPrecision   Recall       F1    Count  Label\n";
  for (const auto& [label, tally] : card.labels)
    text += fmt::format("{:9.2f}{:9.2f}{:9.2f}{:9.0f}  {}\n", 100 * tally.precision(),
                        100 * tally.recall(), 100 * tally.f1(), tally.actual, label);
  return text;
}

TaggingScores::TaggingScores(Tagger tagger)
    : tagger_(std::move(tagger)),
      has_chunks_(std::ranges::all_of(tagger_.labels(), chains::is_chunk_label)) {}

double TaggingScores::add(const Sequence& sequence) {
  const auto guesses = tagger_.tag(sequence.items);
  card.add(sequence.labels, guesses);
  if (has_chunks_) card.add_chunks(sequence.labels, guesses);
  const double log_prob = tagger_.log_prob(sequence.items, sequence.labels);
  if (std::isinf(log_prob)) {
    ++unscored_;
  } else {
    weight_ += sequence.weight;
    log_likelihood_ += sequence.weight * log_prob;
  }
  return log_prob;
}

nlohmann::json TaggingScores::json() const {
  auto all = to_json(card);
  all.update({{"rows", std::llround(card.wholes.actual)},
              {"items", std::llround(card.items.actual)},
              {"unscored_rows", unscored_},
              {"log_likelihood", log_likelihood_ / weight_},
              {"total_log_likelihood", log_likelihood_}});
  return all;
}

std::string TaggingScores::text(bool by_label) const {
  auto likelihood =
      weight_ > 0 ? fmt::format("mean log-likelihood {:.4f} nats each", log_likelihood_ / weight_)
                  : "no likelihood";
  const auto labels = tagger_.labels();
  if (const auto odd = std::ranges::find_if_not(labels, chains::is_chunk_label);
      odd != labels.end() &&
      std::ranges::any_of(labels, [](const auto& label) { return label.starts_with("B-"); }))
    likelihood += fmt::format(" (no chunks, since {:?} is no chunk's label)", *odd);
  if (unscored_ > 0)
    likelihood += fmt::format(" (without {} that have a label unknown to the model)", unscored_);
  return fmt::format("{:.0f} sequences, {}{}{}", card.wholes.actual, likelihood,
                     by_label ? "\n" : "; ", scores_text(card, by_label));
}

}  // namespace ergon::report
