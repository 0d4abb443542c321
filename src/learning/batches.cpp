#include "learning/batches.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kRivals = 4;

}  // namespace

Batches::Batches(const LatentRows& rows, const Completer& completer, std::uint64_t seed)
    : rows_(rows), completer_(&completer), seed_(seed) {
  if (rows.incomplete.numel() == 0) return;
  rows_.z = rows.z.clone();
  slots_ = at::full({rows.z.size(0)}, -1, at::kLong)
               .index_copy_(0, rows.incomplete, at::arange(rows.incomplete.size(0)));
}

Tensor Batches::at_step(std::int64_t step, std::int64_t size, const Target& target,
                        Generator& generator) {
  const auto count = rows_.z.size(0);
  size = std::min(size, count);
  const auto steps_in_epoch = count / size;
  if (const auto epoch = step / steps_in_epoch; epoch != epoch_) {
    epoch_ = epoch;
    order_ = at::randperm(count, seeded_generator(seed_ + epoch), at::kLong);
  }
  const auto chosen = order_.narrow(0, step % steps_in_epoch * size, size);

  if (slots_.defined()) {
    const auto incomplete = chosen.masked_select(slots_.index_select(0, chosen) >= 0);
    const auto y = rows_.y.index_select(0, slots_.index_select(0, incomplete));
    rows_.z.index_copy_(
        0, incomplete,
        completer_->refresh(target, y, rows_.z.index_select(0, incomplete), kRivals, generator));
  }
  return rows_.z.index_select(0, chosen);
}

void Batches::exchange(State& state) const {
  auto completed = rows_.z.index_select(0, rows_.incomplete);
  state.exchange("completed_rows", completed);
  rows_.z.index_copy_(0, rows_.incomplete, completed);
}

}  // namespace ergon
