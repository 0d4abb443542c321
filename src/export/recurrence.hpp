#pragma once

#include <functional>

#include "core/tensor.hpp"
#include "export/graph/graph.hpp"

namespace ergon::traced {

/// Runs a traced step down the rows of a log. Its operators are tiny, so to call LibTorch for each
/// would cost many times their work. It is for one thread at a time.
class Recurrence {
 public:
  /// From a `[1, W]` state and a row's `[1, I]` inputs, to the next state and then any outputs.
  using Step = std::function<Tensor(const Tensor& state, const Tensor& inputs)>;

  /// Throws `Unsupported` for a step with more than arithmetic, reductions and indexing.
  Recurrence(const Step& step, std::int64_t state_size, std::int64_t input_size);

  /// The outputs for `[N, I]` inputs. `states` has one state after another, and each row takes the
  /// one that `lanes` names a step further.
  Tensor run(std::span<double> states, const Tensor& inputs, std::span<const std::int64_t> lanes);

 private:
  /// Every value is in one array.
  struct Instruction {
    Op op = Op::copy;
    std::size_t result = 0;
    std::size_t count = 0;
    std::vector<Sizes> operands;  ///< The places of their values.
  };

  void execute(const Instruction& instruction);

  std::vector<double> values_;  // The state, the inputs, and then each node's.
  std::vector<Instruction> instructions_;
  Sizes results_;
  std::size_t state_size_;
};

}  // namespace ergon::traced
