#pragma once

#include <filesystem>

#include "ergon/tagger.hpp"
#include "sequence/notation/sequence_reader.hpp"

namespace ergon::io {

/// Gzipped or not; "-" is standard input.
notation::SequenceReader open_sequences(const std::filesystem::path& path,
                                        notation::SequenceReader::Format format);

/// In the format that a model was fitted on.
notation::SequenceReader open_sequences(const std::filesystem::path& path, const Tagger& tagger,
                                        bool needs_labels);

}  // namespace ergon::io
