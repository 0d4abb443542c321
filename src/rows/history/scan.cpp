#include "rows/history/scan.hpp"

namespace ergon {

Tensor Scan::flagged_step(const Stage& stage, const Tensor& state, const Tensor& inputs) {
  const auto flag = inputs.slice(1, 0, 1) > 0;
  if (!stage.watches) return stage.step(at::where(flag, stage.start(), state), inputs.slice(1, 1));
  const auto result = stage.step(state, inputs.slice(1, 1));
  const auto size = state.size(1);
  return at::cat({at::where(flag, state, result.slice(1, 0, size)), result.slice(1, size)}, 1);
}

void SeriesScan::begin(std::vector<std::int64_t> series) {
  next_ = 0;
  series_ = std::move(series);
  for (const auto id : series_) series_count_ = std::max<std::size_t>(series_count_, id + 1);
}

Tensor SeriesScan::run(const Stage& stage, const Tensor& inputs) {
  if (next_ == parts_.size()) {
    const auto start = to_vector(stage.start());
    parts_.push_back(
        {.start = start,
         .recurrence = {std::bind_front(flagged_step, stage), std::ssize(start), inputs.size(1)},
         .states = {}});
  }
  auto& [start, recurrence, states] = parts_[next_++];
  while (states.size() < series_count_ * start.size())
    states.insert(states.end(), start.begin(), start.end());
  return recurrence.run(states, inputs, series_);
}

Tensor SeriesScan::start() const {
  std::vector<double> all;
  for (const auto& part : parts_) all.insert(all.end(), part.start.begin(), part.start.end());
  return at::tensor(all).unsqueeze(0);
}

Tensor SeriesScan::states() const {
  std::vector<Tensor> all;
  all.reserve(parts_.size());
  for (const auto& part : parts_)
    all.push_back(at::tensor(part.states).view({-1, std::ssize(part.start)}));
  return at::cat(all, 1);
}

void SeriesScan::set_states(const Tensor& states) {
  TORCH_CHECK(states.size(1) == start().size(1));
  series_count_ = states.size(0);
  for (std::int64_t first = 0; auto& part : parts_) {
    part.states = to_vector(states.narrow(1, first, std::ssize(part.start)));
    first += std::ssize(part.start);
  }
}

void SeriesScan::forget(std::int64_t series) {
  if (std::cmp_greater_equal(series, series_count_)) return;
  for (auto& part : parts_)
    std::ranges::copy(part.start, part.states.begin() + series * std::ssize(part.start));
}

Tensor StateScan::run(const Stage& stage, const Tensor& inputs) {
  const auto size = stage.start().size(1);
  const auto result = flagged_step(stage, rest_.slice(1, 0, size), inputs);
  rest_ = rest_.slice(1, size);
  next_.push_back(result.slice(1, 0, size));
  return result.slice(1, size);
}

}  // namespace ergon
