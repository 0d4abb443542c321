#include "sequence/lattice/scorecard.hpp"

#include <algorithm>
#include <set>
#include <tuple>

namespace ergon::chains {
namespace {

/// Its first item, its end and its type.
using Chunk = std::tuple<std::size_t, std::size_t, std::string_view>;

std::set<Chunk> chunks_in(std::span<const std::string> labels) {
  std::set<Chunk> chunks;
  for (std::size_t first = 0, end = 1; first < labels.size(); first = end++) {
    if (labels[first] == "O") continue;
    const auto type_of = [&](std::size_t t) {
      return std::string_view(labels[t]).substr(std::min<std::size_t>(2, labels[t].size()));
    };
    const auto is = [&](std::size_t t, const char* marks) {
      return labels[t].find_first_of(marks) == 0;
    };
    while (end < labels.size() && is(end - 1, "BI") && is(end, "IEL") &&
           type_of(end) == type_of(first))
      ++end;
    chunks.emplace(first, end, type_of(first));
  }
  return chunks;
}

}  // namespace

void Scorecard::add(std::span<const std::string> truth, std::span<const std::string> guesses,
                    double weight) {
  for (std::size_t t = 0; t < truth.size(); ++t) {
    items.add(truth[t] == guesses[t], weight);
    labels[truth[t]].actual += weight;
    labels[truth[t]].right += truth[t] == guesses[t] ? weight : 0;
    labels[guesses[t]].guessed += weight;
  }
  wholes.add(std::ranges::equal(truth, guesses), weight);
}

void Scorecard::add_chunks(std::span<const std::string> truth,
                           std::span<const std::string> guesses) {
  const auto actual = chunks_in(truth);
  chunks.actual += static_cast<double>(actual.size());
  for (const auto& chunk : chunks_in(guesses)) {
    ++chunks.guessed;
    chunks.right += actual.contains(chunk) ? 1 : 0;
  }
}

bool is_chunk_label(std::string_view label) {
  return label == "O" ||
         (label.find_first_of("BIESLU") == 0 && (label.size() == 1 || label[1] == '-'));
}

}  // namespace ergon::chains
