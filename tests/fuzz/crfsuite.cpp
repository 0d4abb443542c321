#include <cmath>

#include "sequence/notation/sequence_reader.hpp"
#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  // The same text must give the same sequences, whatever pieces it arrives in.
  std::size_t position = 0;
  const auto read_three = [&] {
    return text.substr(std::min(std::exchange(position, position + 3), text.size()), 3);
  };
  notation::SequenceReader whole(notation::Lines::of(text, "the file"), {});
  notation::SequenceReader pieces({read_three, "the file"}, {});
  for (Sequence sequence, twin; whole.next(sequence);) {
    require(pieces.next(twin) && twin.labels == sequence.labels);
    require(sequence.items.size() == sequence.labels.size() && sequence.weight >= 0);
    for (const auto& item : sequence.items) {
      for (const auto& attribute : item) require(std::isfinite(attribute.value));
    }
  }
}
