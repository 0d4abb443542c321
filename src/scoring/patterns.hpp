#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>

#include "core/limits.hpp"
#include "core/tensor.hpp"

namespace ergon {

/// An incomplete row is judged beside reference rows that miss the same cells. This keeps a summary
/// of those for each pattern of missing cells, in bounded memory.
///
/// In a wide table nearly every row has a pattern of its own. So there, each reference's statistics
/// are estimated by adding up what each hidden cell does to them alone. A few references, which are
/// worked out in full, correct the level of that sum. If they disagree about it, more are taken,
/// and at last all. A summary depends on its pattern alone.
class PatternReferences {
 public:
  static constexpr std::int64_t kBlockRows = 512;

  struct Recipe {
    /// Complete rows, for a `[D]` mask of hidden cells.
    std::function<Tensor(const Tensor& hidden)> rows;
    /// `[N, S]` of rows that may miss cells. It should be about a sum over the cells.
    std::function<Tensor(const Tensor&)> statistics;
    /// Of one pattern's `[R, S]` statistics.
    std::function<Tensor(const Tensor&)> summarise;
    std::function<bool()> may_estimate = [] { return true; };
  };

  explicit PatternReferences(Recipe recipe) : recipe_(std::move(recipe)) {}

  /// The summary for each row of `x`, which should have at most `kBlockRows`.
  [[nodiscard]] std::vector<Tensor> summaries(const Tensor& x) const;

 private:
  /// These take `[P, D]` masks. Where an estimate fails, its place is left undefined.
  [[nodiscard]] std::vector<Tensor> summarise(const Tensor& patterns) const;
  [[nodiscard]] std::vector<Tensor> estimate(const Tensor& patterns) const;
  /// `[P, R, S]`
  [[nodiscard]] Tensor added_up(const Tensor& patterns) const;

  Recipe recipe_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, Tensor> cache_;
  // Each is made when it is first needed.
  mutable Tensor rows_;
  mutable Tensor whole_;    // `[R, S]`
  mutable Tensor effects_;  // `[D, R · S]`, of hiding each cell alone.
  mutable std::vector<bool> has_effects_;
};

}  // namespace ergon
