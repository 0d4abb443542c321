#pragma once

#include "core/text/vocabulary.hpp"
#include "ergon/notice.hpp"
#include "ergon/sequence.hpp"
#include "sequence/lattice/features.hpp"

namespace ergon {

/// Training sequences, read once and numbered.
struct ChainData {
  explicit ChainData(const SequenceSource& source);

  /// Renumbers the attributes so that the commonest come first, as a network wants them.
  void sort_attributes();

  /// Signs that a file was not read as its writer meant.
  [[nodiscard]] Notices doubts() const;

  chains::Corpus corpus;
  Vocabulary labels;
  Vocabulary attributes;
  std::vector<bool> on_transition;  ///< For each attribute.

 private:
  void add(const Sequence& sequence);

  std::int64_t addresses_ = 0;  // Attributes that were left out for having one.
};

}  // namespace ergon
