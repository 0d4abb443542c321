#include "io/sequences.hpp"

#include "io/stream.hpp"

namespace ergon::io {

notation::SequenceReader open_sequences(const std::filesystem::path& path,
                                        notation::SequenceReader::Format format,
                                        const std::string& encoding) {
  const Stream stream(path, nullptr, encoding);
  return {notation::Lines([stream] { return stream.read(1 << 20); }, stream.file),
          std::move(format)};
}

notation::SequenceReader open_sequences(const std::filesystem::path& path, const Tagger& tagger,
                                        bool needs_labels, const std::string& encoding) {
  const auto& model = tagger.stored();
  return open_sequences(path,
                        {.feature_template = model.patterns,
                         .columns = static_cast<std::size_t>(model.template_columns),
                         .needs_labels = needs_labels},
                        encoding);
}

}  // namespace ergon::io
