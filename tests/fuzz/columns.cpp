#include "sequence/notation/sequence_reader.hpp"
#include "tests/fuzz/fuzz.hpp"

void ergon::test::parse(const std::string& text) {
  const notation::FeatureTemplate patterns("U:%x[-2,0]/%x[1,1]\nB:%x[0,1]\n", "the template");
  const bool is_training = text.size() % 2 == 0;
  notation::SequenceReader reader(notation::Lines::of(text, "the file"),
                                  {.feature_template = patterns,
                                   .columns = is_training ? 0U : 2U,
                                   .needs_labels = is_training});
  for (Sequence sequence; reader.next(sequence);)
    require(sequence.items.size() == sequence.labels.size());
}
