#include "rows/table/examples.hpp"
#include "core/device.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kCandidatesEach = 4;

}  // namespace

Batches::Batches(const LatentRows& rows, const Completer& completer, std::uint64_t seed,
                 at::Device device)
    : rows_(rows), completer_(&completer), seed_(seed) {
  rows_.z =
      rows.z.to(at::device(device), /*non_blocking=*/false, /*copy=*/rows.incomplete.numel() > 0);
  rows_.incomplete = rows.incomplete.to(device);
  if (rows.incomplete.numel() == 0) return;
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
    order_ = at::randperm(count, seeded_generator(seed_ + epoch), at::kLong).to(rows_.z.device());
  }
  const auto chosen = order_.narrow(0, step % steps_in_epoch * size, size);

  if (slots_.defined()) {
    const auto slots = slots_.index_select(0, chosen.cpu());
    const auto incomplete = chosen.masked_select((slots >= 0).to(chosen.device()));
    auto host = on_host(generator);
    const auto z =
        completer_->refresh(target, rows_.y.index_select(0, slots.masked_select(slots >= 0)),
                            rows_.z.index_select(0, incomplete).cpu(), kCandidatesEach, host);
    rows_.z.index_copy_(0, incomplete, z.to(chosen.device()));
  }
  return rows_.z.index_select(0, chosen);
}

void Batches::serialise(Serialiser& state) const {
  auto completed = rows_.z.index_select(0, rows_.incomplete);
  state.serialise_local("completed_rows", completed);
  rows_.z.index_copy_(0, rows_.incomplete, completed);
}

}  // namespace ergon
