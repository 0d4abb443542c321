#include "sequence/lattice/weights.hpp"

#include <algorithm>
#include <cmath>

#include <utility>
#include "sequence/lattice/kernel.hpp"

namespace ergon::chains {

void Moves::exponentiate(std::size_t labels, std::size_t stride) {
  shift = -HUGE_VAL;
  for (std::size_t j = 0; j < labels; ++j)
    shift = std::max(shift, std::ranges::max(std::span(logs).subspan(j * stride, labels)));
  odds = logs;
  for (auto& value : odds) value -= shift;
  kernel::exponentiate(odds);
  reversed.assign(odds.size(), 0);
  for (std::size_t j = 0; j < labels; ++j) {
    std::ranges::fill(std::span(odds).subspan(j * stride + labels, stride - labels), 0);
    for (std::size_t k = 0; k < labels; ++k) reversed[k * stride + j] = odds[j * stride + k];
  }
}

Weights::Weights(const Features& features)
    : labels(features.labels),
      stride((labels + kernel::kWidest - 1) / kernel::kWidest * kernel::kWidest),
      states(features.attributes()),
      cells(labels * stride) {
  const auto cell_of = [this](std::size_t slot) {
    return static_cast<std::uint32_t>(slot < labels ? slot
                                                    : (slot / labels - 1) * stride + slot % labels);
  };
  for (std::size_t a = 0; a < features.attributes(); ++a) {
    const auto slots =
        std::span(features.slots)
            .subspan(features.starts[a], features.starts[a + 1] - features.starts[a]);
    if (slots.empty()) continue;
    const bool is_state = std::cmp_less(slots[0], labels);
    const bool is_row = is_state && 8 * slots.size() >= stride;
    if (is_row)
      cells.resize((cells.size() + kernel::kWidest - 1) / kernel::kWidest * kernel::kWidest);
    const auto first = static_cast<std::uint32_t>(cells.size());
    if (is_row) cells.resize(first + stride);
    for (const auto slot : slots) {
      places.push_back(is_row ? first + cell_of(slot) : static_cast<std::uint32_t>(cells.size()));
      if (!is_row) cells.push_back(cell_of(slot));
    }
    if (!is_state) transitions.resize(states.size());
    (is_state ? states : transitions)[a] = {
        .first = first, .count = static_cast<std::uint32_t>(cells.size()) - first};
  }
  for (const auto slot : std::span(features.slots).subspan(features.starts[features.attributes()]))
    places.push_back(cell_of(slot));
  values.resize(cells.size());
}

void Weights::set(std::span<const double> by_feature) {
#pragma omp parallel for if (places.size() > 100000)
  for (std::size_t i = 0; i < places.size(); ++i) values[places[i]] = by_feature[i];
  moves.logs.assign(values.data(), values.data() + labels * stride);
  moves.exponentiate(labels, stride);
}

void Weights::gather(std::span<const double> laid_out, std::span<double> by_feature) const {
  for (std::size_t i = 0; i < places.size(); ++i) by_feature[i] += laid_out[places[i]];
}

}  // namespace ergon::chains
