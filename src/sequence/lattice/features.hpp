#pragma once

#include "sequence/lattice/corpus.hpp"

namespace ergon::chains {

/// Which pairs of an attribute and a slot have a weight. With L labels, slot k is label k, and slot
/// L + jL + k is the transition from j to k. One more attribute, the last, is on every transition.
struct Features {
  std::size_t labels = 0;
  std::vector<std::int64_t> starts = {0};  ///< Of each attribute's features, and then their end.
  std::vector<std::int32_t> slots = {};    ///< Rising within an attribute.

  [[nodiscard]] std::size_t attributes() const { return starts.size() - 2; }
};

struct FeatureRules {
  std::vector<bool> on_transition;  ///< For each attribute.
  bool plain_transitions = true;
  bool all_states = false;
  bool all_transitions = false;
  double min_frequency = 0;
};

struct FoundFeatures {
  Features features;
  std::vector<double> counts = {};  ///< How much weight of items each is seen on.
  std::vector<double> sizes = {};   ///< The root mean square of each one's attribute.
  std::size_t negative = 0;         ///< How many were left out for values that sum below zero.
};

/// The features that CRFsuite would make.
FoundFeatures find_features(const Corpus& corpus, std::size_t labels, const FeatureRules& rules);

}  // namespace ergon::chains
