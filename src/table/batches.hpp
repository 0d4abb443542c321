#pragma once

#include "inference/completion.hpp"
#include "table/prepared_data.hpp"
#include "training/serialiser.hpp"

namespace ergon {

/// The training rows in shuffled batches. Each incomplete row carries a chain over its missing
/// cells, which moves whenever the row is used.
class Batches {
 public:
  /// `completer` must outlive this. The rows move to `device`, but missing cells are drawn on the
  /// CPU.
  Batches(const LatentRows& rows, const Completer& completer, std::uint64_t seed,
          at::Device device);

  /// The batch for one step. Which rows it has depends on the step and the seed alone.
  Tensor at_step(std::int64_t step, std::int64_t size, const Target& target, Generator& generator);

  [[nodiscard]] const Tensor& rows() const { return rows_.z; }

  void serialise(Serialiser& state) const;

 private:
  LatentRows rows_;
  Tensor slots_;  // Each row's place among the incomplete ones, or −1.
  const Completer* completer_;
  std::uint64_t seed_;
  std::int64_t epoch_ = -1;
  Tensor order_;  // On the device.
};

}  // namespace ergon
