#pragma once

#include "chains/features.hpp"
#include "ergon/sequence.hpp"
#include "notation/vocabulary.hpp"

namespace ergon {

/// Training sequences, read once and numbered.
struct ChainData {
  explicit ChainData(const SequenceSource& source);

  /// Renumbers the attributes so that the commonest come first, as a network wants them.
  void sort_attributes();

  chains::Corpus corpus;
  Vocabulary labels;
  Vocabulary attributes;
  std::vector<bool> on_transition;  ///< For each attribute.

 private:
  void add(const Sequence& sequence);
};

}  // namespace ergon
