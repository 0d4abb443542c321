#pragma once

#include "core/text/lines.hpp"
#include "sequence/notation/feature_template.hpp"

namespace ergon::notation {

/// Streams sequences in CRFsuite's format or, given a template, in CRF++'s columns.
class SequenceReader {
 public:
  struct Format {
    std::optional<FeatureTemplate> feature_template = std::nullopt;
    std::size_t columns = 0;  ///< That a model expects before the label; 0 for what the file has.
    bool needs_labels = true;
  };

  SequenceReader(Lines lines, Format format)
      : lines_(std::move(lines)), format_(std::move(format)) {}

  /// Returns false at the end. A file without sequences is an error.
  bool next(Sequence& sequence);

  [[nodiscard]] std::size_t columns() const { return format_.columns; }

  /// The latest sequence's cells, in the column format.
  [[nodiscard]] const std::vector<std::vector<std::string>>& rows() const { return rows_; }

 private:
  /// An item with neither a label nor attributes is a lone tab. Among labelled items, that is a
  /// spreadsheet's empty row.
  [[nodiscard]] bool is_bare_item() const {
    return lines_.was_one_tab() && !format_.feature_template && !format_.needs_labels &&
           !has_labels_;
  }

  void read_attributes(std::string_view line, Sequence& sequence);
  void read_columns(std::string_view line, const FeatureTemplate& feature_template,
                    Sequence& sequence);
  [[nodiscard]] Attribute parse_attribute(std::string_view field) const;
  [[nodiscard]] double parse_weight(std::string_view text, std::string_view field) const;

  Lines lines_;
  Format format_;
  std::vector<std::vector<std::string>> rows_;
  std::size_t width_ = 0;  // Of the file's first row.
  bool any_sequence_ = false;
  bool has_labels_ = false;
};

}  // namespace ergon::notation
