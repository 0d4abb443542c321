#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ergon {

/// Something observed of an item, such as "word=the", and how strongly.
struct Attribute {
  std::string name;
  double value = 1;
  bool on_transition = false;  ///< In a fit: its features are on pairs of labels.
};

/// What is observed at one place in a sequence. Attributes that repeat add up.
using Item = std::vector<Attribute>;

struct Sequence {
  std::vector<Item> items;
  std::vector<std::string> labels = {};  ///< One for each item.
  double weight = 1;                     ///< How many times it counts.
};

/// Overwrites its argument with the next sequence, or returns false at the end.
using SequenceSource = std::function<bool(Sequence&)>;

}  // namespace ergon
