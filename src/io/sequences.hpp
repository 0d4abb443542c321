#pragma once

#include <filesystem>

#include "core/utf8.hpp"
#include "sequence/model.hpp"
#include "sequence/notation/sequence_reader.hpp"

namespace ergon::io {

/// Gzipped or not; "-" is standard input.
notation::SequenceReader open_sequences(const std::filesystem::path& path,
                                        notation::SequenceReader::Format format,
                                        const std::string& encoding);

/// In the format that a model was fitted on.
notation::SequenceReader open_sequences(const std::filesystem::path& path, const Tagger& tagger,
                                        bool needs_labels, const std::string& encoding);

/// Looks for signs that a file is not laid out like the one that a tagger was fitted on. Any text
/// is a valid file, so nothing else would show it.
class SequenceCheck {
 public:
  explicit SequenceCheck(const Tagger& tagger) : model_(&tagger.stored()) {}

  /// `rows` are its cells, in the column format.
  void add(const Sequence& sequence, const std::vector<std::vector<std::string>>& rows) {
    for (std::size_t t = 0; t < sequence.items.size() && items_ < kMostItems; ++t, ++items_) {
      const auto& label = sequence.labels[t];
      labelled_ += label.empty() ? 0 : 1;
      known_labels_ += is_label(label) ? 1 : 0;
      labels_as_cells_ += label.empty() && !rows.empty() && is_label(rows[t].back()) ? 1 : 0;
      for (const auto& attribute : sequence.items[t]) {
        ++attributes_;
        known_attributes_ +=
            model_->attributes.find(attribute.name) != Vocabulary::kUnknown ? 1 : 0;
        is_utf8_ = is_utf8_ && is_utf8(attribute.name);
      }
    }
  }

  [[nodiscard]] Notices notices() const {
    Notices all;
    // An L1 penalty leaves most attributes out.
    const double expected = model_->settings.value("c1", 0.0) > 0 ? 0.05 : 0.2;
    if (known_attributes_ < expected * attributes_)
      all.emplace_back(
          "unknown_attributes",
          fmt::format("The model knows only {:.0f}% of the attributes. Check that the file is laid "
                      "out like its training data.",
                      100 * known_attributes_ / attributes_));
    if (labelled_ > 0 && known_labels_ == 0)
      all.emplace_back(
          "unknown_labels",
          "The model knows none of the file's labels. If the lines have none, start each with a "
          "tab, or leave out the last column.");
    if (labels_as_cells_ == items_)
      all.emplace_back(
          "labels_as_attributes",
          "The last column looks like labels, but is read as an observation. A column may be "
          "missing.");
    if (!is_utf8_)
      all.emplace_back(
          "not_utf8",
          "The file is not UTF-8. Its attributes match only if the training data had the same "
          "encoding.");
    return all;
  }

 private:
  static constexpr double kMostItems = 2000;

  [[nodiscard]] bool is_label(std::string_view text) const {
    return model_->labels.find(text) != Vocabulary::kUnknown;
  }

  const ChainModel* model_;
  double items_ = 0;
  double labelled_ = 0;
  double known_labels_ = 0;
  double labels_as_cells_ = 0;
  double attributes_ = 0;
  double known_attributes_ = 0;
  bool is_utf8_ = true;
};

}  // namespace ergon::io
