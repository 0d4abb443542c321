#include "core/lanes.hpp"

#include <numeric>

namespace ergon {

Lanes::Lanes(const std::vector<std::int64_t>& lane_of_row) {
  const auto lengths = at::tensor(lane_of_row).bincount();
  by_length_ = lengths.argsort(/*stable=*/true, 0, /*descending=*/true);
  active_.resize(lengths.max().item<std::int64_t>());
  for (const auto length : values_of<std::int64_t>(lengths)) {
    for (auto& count : std::span(active_).first(length)) ++count;
  }
  std::vector<std::int64_t> firsts(active_.size());
  std::exclusive_scan(active_.begin(), active_.end(), firsts.begin(), std::int64_t{0});

  const auto ranks = by_length_.argsort();
  const auto rank_of = values_of<std::int64_t>(ranks);
  std::vector<std::int64_t> steps(count());
  std::vector<std::int64_t> latest(count());
  std::iota(latest.begin(), latest.end(), 0);
  std::vector<std::int64_t> places(lane_of_row.size());
  std::vector<std::int64_t> previous(lane_of_row.size());
  for (std::int64_t row = 0; const auto lane : lane_of_row) {
    places[row] = firsts[steps[lane]++] + rank_of[lane];
    previous[row] = std::exchange(latest[lane], count() + row);
    ++row;
  }
  places_ = at::tensor(places);
  previous_ = at::tensor(previous);
}

Lanes::States Lanes::scan(const Tensor& starts, const Tensor& inputs,
                          const std::function<Tensor(const Tensor&, const Tensor&)>& step) const {
  const auto first = starts.expand({count(), starts.size(-1)});
  auto states = first.index_select(0, by_length_);
  const auto ordered = at::empty_like(inputs).index_copy_(0, places_, inputs);
  const auto results = at::empty({inputs.size(0), states.size(1)}, states.options());
  {
    // The steps are tiny, so autograd's bookkeeping would be most of their cost.
    const at::AutoDispatchBelowADInplaceOrView untracked;
    for (std::int64_t done = 0; const auto active : active_) {
      if (active < states.size(0)) states = states.narrow(0, 0, active);
      states = step(states, ordered.narrow(0, done, active));
      results.narrow(0, done, active).copy_(states);
      done += active;
    }
  }
  const auto after = results.index_select(0, places_);
  return {.before = at::cat({first, after}).index_select(0, previous_), .after = after};
}

}  // namespace ergon
