#include "io/sequences.hpp"

#include <arrow/buffer.h>

#include "io/stream.hpp"

namespace ergon::io {

notation::SequenceReader open_sequences(const std::filesystem::path& path,
                                        notation::SequenceReader::Format format) {
  const Stream stream(path);
  const auto read = [stream] {
    return check(stream.bytes->Read(1 << 20), stream.file)->ToString();
  };
  return {notation::Lines(read, stream.file), std::move(format)};
}

notation::SequenceReader open_sequences(const std::filesystem::path& path, const Tagger& tagger,
                                        bool needs_labels) {
  const auto& model = tagger.stored();
  return open_sequences(path, {.feature_template = model.patterns,
                               .columns = static_cast<std::size_t>(model.template_columns),
                               .needs_labels = needs_labels});
}

}  // namespace ergon::io
