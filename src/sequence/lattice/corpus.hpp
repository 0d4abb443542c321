#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Linear-chain CRFs on plain arrays.
namespace ergon::chains {

/// One sequence of a corpus.
struct SequenceView {
  std::span<const std::size_t> starts;  ///< Of each item's attributes, and then their end.
  const std::int32_t* attributes = nullptr;
  const double* values = nullptr;  ///< Null if all are 1.
  std::span<const std::int32_t> labels;
  double weight = 1;

  [[nodiscard]] std::size_t length() const { return labels.size(); }

  /// Calls `visit(attribute, value)` for item `t`.
  template <class Visit>
  void each(std::size_t t, const Visit& visit) const {
    for (auto i = starts[t]; i < starts[t + 1]; ++i)
      visit(attributes[i], values != nullptr ? values[i] : 1.0);
  }
};

/// Sequences whose attributes and labels are numbers.
class Corpus {
 public:
  void add_attribute(std::int32_t attribute, double value) {
    if (value != 1 || has_values()) {
      values_.resize(attributes_.size(), 1);
      values_.push_back(value);
    }
    attributes_.push_back(attribute);
  }

  void end_item(std::int32_t label) {
    item_starts_.push_back(attributes_.size());
    labels_.push_back(label);
  }

  void end_sequence(double weight) {
    sequence_starts_.push_back(labels_.size());
    weights_.push_back(weight);
  }

  [[nodiscard]] std::size_t size() const { return weights_.size(); }
  [[nodiscard]] std::size_t attributes() const { return attributes_.size(); }
  [[nodiscard]] bool has_values() const { return !values_.empty(); }
  [[nodiscard]] const std::vector<std::int32_t>& labels() const { return labels_; }
  [[nodiscard]] std::span<std::int32_t> attribute_numbers() { return attributes_; }
  [[nodiscard]] const std::vector<double>& weights() const { return weights_; }

  /// How many items come before a sequence.
  [[nodiscard]] std::size_t first_item(std::size_t sequence) const {
    return sequence_starts_[sequence];
  }

  [[nodiscard]] SequenceView operator[](std::size_t i) const {
    const auto length = first_item(i + 1) - first_item(i);
    return {.starts = std::span(item_starts_).subspan(first_item(i), length + 1),
            .attributes = attributes_.data(),
            .values = has_values() ? values_.data() : nullptr,
            .labels = std::span(labels_).subspan(first_item(i), length),
            .weight = weights_[i]};
  }

  [[nodiscard]] Corpus select(std::span<const std::int64_t> sequences) const {
    Corpus chosen;
    for (const auto i : sequences) {
      const auto sequence = (*this)[i];
      for (std::size_t t = 0; t < sequence.length(); ++t) {
        sequence.each(t, [&](std::int32_t attribute, double value) {
          chosen.add_attribute(attribute, value);
        });
        chosen.end_item(sequence.labels[t]);
      }
      chosen.end_sequence(sequence.weight);
    }
    return chosen;
  }

  /// Where to cut it into `parts` runs of about as many items: each one's start, and then the end.
  [[nodiscard]] std::vector<std::size_t> cuts(std::size_t parts) const {
    std::vector<std::size_t> result{0};
    for (std::size_t i = 1; i < size(); ++i) {
      if (first_item(i) * parts >= result.size() * labels_.size()) result.push_back(i);
    }
    result.push_back(size());
    return result;
  }

 private:
  std::vector<std::size_t> sequence_starts_{0};
  std::vector<std::size_t> item_starts_{0};
  std::vector<std::int32_t> attributes_;
  std::vector<double> values_;
  std::vector<std::int32_t> labels_;
  std::vector<double> weights_;
};

}  // namespace ergon::chains
