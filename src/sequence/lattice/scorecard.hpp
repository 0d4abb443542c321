#pragma once

#include <map>
#include <span>
#include <string>

namespace ergon::chains {

struct Tally {
  double right = 0;
  double guessed = 0;
  double actual = 0;

  [[nodiscard]] double precision() const { return guessed > 0 ? right / guessed : 0; }
  [[nodiscard]] double recall() const { return actual > 0 ? right / actual : 0; }
  [[nodiscard]] double f1() const { return right > 0 ? 2 * right / (guessed + actual) : 0; }

  void add(bool is_right, double weight) {
    right += is_right ? weight : 0;
    guessed += weight;
    actual += weight;
  }
};

/// Guessed labels against true ones.
struct Scorecard {
  void add(std::span<const std::string> truth, std::span<const std::string> guesses,
           double weight = 1);

  /// Counts chunks too, as conlleval does.
  void add_chunks(std::span<const std::string> truth, std::span<const std::string> guesses);

  Tally items;
  Tally wholes;  ///< Sequences or rows with every label right.
  Tally chunks;
  std::map<std::string, Tally> labels;
};

/// Whether a label is O, or B, I, E, S, L or U with or without `-TYPE`.
bool is_chunk_label(std::string_view label);

}  // namespace ergon::chains
