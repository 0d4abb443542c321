#include "sequence/lattice/features.hpp"

#include <algorithm>
#include <cmath>

#include <utility>
#include "core/errors.hpp"
#include "core/limits.hpp"

namespace ergon::chains {
namespace {

struct Seen {
  std::int32_t slot = 0;
  double count = 0;
  double sum = 0;
};

/// Where one attribute has been seen.
struct Sightings {
  std::vector<Seen> slots;  ///< Rising.
  double count = 0;
  double squares = 0;

  void add(std::size_t slot, double weight, double value) {
    auto place = std::ranges::lower_bound(slots, static_cast<std::int32_t>(slot), {}, &Seen::slot);
    if (place == slots.end() || std::cmp_not_equal(place->slot, slot))
      place = slots.insert(place, {.slot = static_cast<std::int32_t>(slot)});
    place->count += weight;
    place->sum += weight * value;
    count += weight;
    squares += weight * value * value;
  }
};

std::vector<Sightings> sight(const Corpus& corpus, std::size_t labels, const FeatureRules& rules) {
  std::vector<Sightings> all(rules.on_transition.size() + 1);
  for (std::size_t i = 0; i < corpus.size(); ++i) {
    const auto sequence = corpus[i];
    for (std::size_t t = 0; t < sequence.length(); ++t) {
      const std::size_t label = sequence.labels[t];
      const auto move = t > 0 ? labels * (1 + sequence.labels[t - 1]) + label : 0;
      if (t > 0 && rules.plain_transitions) all.back().add(move, sequence.weight, 1);
      sequence.each(t, [&](std::int32_t attribute, double value) {
        const bool is_move = rules.on_transition[attribute];
        if (t > 0 || !is_move) all[attribute].add(is_move ? move : label, sequence.weight, value);
      });
    }
  }
  return all;
}

/// The range of slots that an attribute has whether or not they were seen.
std::pair<std::size_t, std::size_t> forced_slots(std::size_t attribute, std::size_t labels,
                                                 const FeatureRules& rules) {
  const bool is_plain = attribute == rules.on_transition.size();
  if (!is_plain && !rules.on_transition[attribute]) return {0, rules.all_states ? labels : 0};
  return {labels, rules.all_transitions && (rules.plain_transitions || !is_plain)
                      ? labels * (labels + 1)
                      : labels};
}

}  // namespace

FoundFeatures find_features(const Corpus& corpus, std::size_t labels, const FeatureRules& rules) {
  auto all = sight(corpus, labels, rules);
  std::size_t most = 0;
  for (std::size_t a = 0; a < all.size(); ++a) {
    const auto [first, last] = forced_slots(a, labels, rules);
    most += std::max(last - first, all[a].slots.size());
  }
  if (most > kMostFeatures)
    throw bad_input(
        "there would be {} features, and the limit is {}. Use fewer attributes, or only the pairs "
        "that occur.",
        most, kMostFeatures);

  FoundFeatures found{.features = {.labels = labels}};
  for (std::size_t a = 0; a < all.size(); ++a) {
    auto sightings = std::move(all[a]);
    const auto [first, last] = forced_slots(a, labels, rules);
    for (auto slot = first; slot < last; ++slot) sightings.add(slot, 0, 0);
    for (const auto& [slot, count, sum] : sightings.slots) {
      if (sum < rules.min_frequency) {
        found.negative += sum < 0 ? 1 : 0;
        continue;
      }
      found.features.slots.push_back(slot);
      found.counts.push_back(count);
      found.sizes.push_back(sightings.squares > 0 ? std::sqrt(sightings.squares / sightings.count)
                                                  : 1);
    }
    found.features.starts.push_back(std::ssize(found.features.slots));
  }
  return found;
}

}  // namespace ergon::chains
