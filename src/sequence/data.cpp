#include "sequence/data.hpp"

#include <numeric>

#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "core/utf8.hpp"
#include "rows/model.hpp"
#include "sequence/lattice/kernel.hpp"

namespace ergon {

ChainData::ChainData(const SequenceSource& source) {
  std::size_t longest = 0;
  for (Sequence sequence; source(sequence);) {
    add(sequence);
    longest = std::max(longest, sequence.items.size());
  }
  if (std::reduce(corpus.weights().begin(), corpus.weights().end()) == 0)
    throw bad_input("there is no sequence with a weight above 0. Add the data.");
  if (attributes.size() == 0)
    throw bad_input(
        "no item has an attribute. A line is a label, then attributes after tabs; for a table, "
        "pass `labels`.");
  if (longest * (labels.size() + chains::kernel::kWidest) > kMostLatticeCells)
    throw bad_input(
        "a sequence of {} items is past the limit for {} labels. End each sequence with an empty "
        "line.",
        longest, labels.size());
  for (const auto& label : labels.names()) require_utf8("the label", label);
}

void ChainData::add(const Sequence& sequence) {
  const auto fault = [&](const std::string& cause) {
    return bad_input("sequence {}: {}.", corpus.size() + 1, cause);
  };
  if (sequence.labels.size() != sequence.items.size())
    throw fault(fmt::format("it has {} labels for {} items", sequence.labels.size(),
                            sequence.items.size()));
  if (sequence.weight < 0 || !std::isfinite(sequence.weight))
    throw fault(fmt::format("its weight is {}", sequence.weight));
  if (sequence.items.empty()) return;

  for (std::size_t t = 0; t < sequence.items.size(); ++t) {
    for (const auto& [name, value, is_on_transition] : sequence.items[t]) {
      if (!(std::abs(value) <= kLargestAttributeValue))
        throw fault(fmt::format("{} has the value {}", in_quotes(name), value));
      // The model would store it.
      if (has_email_address(name)) {
        ++addresses_;
        continue;
      }
      const auto attribute = attributes.add(name);
      on_transition.resize(attributes.size(), is_on_transition);
      if (on_transition[attribute] != is_on_transition)
        throw fault(fmt::format("{} is on both states and transitions", in_quotes(name)));
      corpus.add_attribute(attribute, value);
    }
    corpus.end_item(labels.add(sequence.labels[t]));
    if (labels.size() > kMostLabels) {
      throw bad_input(
          "there are more than the limit of {} labels, such as {}. The label is a line's first "
          "field, or with `feature_template` its last.",
          kMostLabels, in_quotes(sequence.labels[t]));
    }
  }
  corpus.end_sequence(sequence.weight);
  if (std::cmp_greater(corpus.attributes() + corpus.labels().size(), kMostCellsInMemory))
    throw bad_input(
        "the items have more than the limit of {} attributes in all. Use fewer sequences.",
        kMostCellsInMemory);
}

Notices ChainData::doubts() const {
  Notices all;
  if (addresses_ > 0)
    all.emplace_back("personal_left_out", fmt::format("Left out {} with an e-mail address.",
                                                      counted(addresses_, "attribute")));
  const auto items = corpus.labels().size();
  if (labels.size() > 30 && 20 * labels.size() > items)
    all.emplace_back(
        "many_labels",
        fmt::format("There are {} labels for {} items, such as {}. If the label is the last "
                    "column, pass `feature_template`.",
                    labels.size(), items, in_quotes(labels.names().back())));
  if (items == corpus.size() && items >= 10)
    all.emplace_back("single_items", "Every sequence has one item. An empty line ends a sequence.");
  std::vector<std::string> odd;
  std::ranges::copy_if(labels.names(), std::back_inserter(odd), [](const std::string& label) {
    return label.starts_with('#') || label.find(' ') != std::string::npos;
  });
  if (!odd.empty())
    all.emplace_back("odd_labels", fmt::format("These are taken as labels, since the format has no "
                                               "comments and separates with tabs: {}.",
                                               list_names(odd)));
  if (!std::ranges::all_of(attributes.names(), is_utf8))
    all.emplace_back(
        "not_utf8",
        "The attributes are not UTF-8. They will match only in files of the same encoding.");
  return all;
}

void ChainData::sort_attributes() {
  std::vector<std::int64_t> counts(attributes.size());
  for (const auto attribute : corpus.attribute_numbers()) ++counts[attribute];
  std::vector<std::int32_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int32_t attribute) { return counts[attribute]; });

  Vocabulary sorted;
  std::vector<bool> kinds;
  std::vector<std::int32_t> numbers(order.size());
  for (const auto attribute : order) {
    numbers[attribute] = sorted.add(attributes.names()[attribute]);
    kinds.push_back(on_transition[attribute]);
  }
  for (auto& attribute : corpus.attribute_numbers()) attribute = numbers[attribute];
  attributes = std::move(sorted);
  on_transition = std::move(kinds);
}

}  // namespace ergon
