#pragma once

#include "core/tensor.hpp"
#include "ergon/team.hpp"

namespace ergon {

/// What training asks of a team, or of one process alone.
class Ranks {
 public:
  Ranks() = default;

  /// `team` may be null, and must outlive this.
  explicit Ranks(Team* team) : team_(team != nullptr && team->size() > 1 ? team : nullptr) {}

  [[nodiscard]] std::int64_t rank() const { return team_ != nullptr ? team_->rank() : 0; }
  [[nodiscard]] std::int64_t size() const { return team_ != nullptr ? team_->size() : 1; }

  /// This rank's run of `count` things: its first, and its end.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> share(std::int64_t count) const {
    return {count * rank() / size(), count * (rank() + 1) / size()};
  }
  [[nodiscard]] Tensor part(const Tensor& rows) const;

  /// An equal share of `count`, rounded up.
  [[nodiscard]] std::int64_t each(std::int64_t count) const {
    return (count + size() - 1) / size();
  }

  /// Throws if some rank would have none of `count` things.
  void require_enough(std::int64_t count, std::string_view things) const;

  /// A stream for this rank alone. One process on a CPU goes on with `shared` itself.
  [[nodiscard]] Generator own_generator(Generator& shared, at::Device device = at::kCPU) const;

  // Every rank must make these calls, in the same order.
  void sum(const Tensor& values) const;
  [[nodiscard]] double sum(double value) const;
  [[nodiscard]] double sum(double value, std::span<double> values) const;
  [[nodiscard]] std::int64_t count(std::int64_t own) const {
    return std::llround(sum(static_cast<double>(own)));
  }
  void average(std::vector<Tensor>& tensors) const;
  [[nodiscard]] double mean(double value) const { return sum(value) / static_cast<double>(size()); }
  [[nodiscard]] bool any(bool value) const { return sum(value ? 1 : 0) > 0; }
  [[nodiscard]] double first(double value) const { return sum(rank() == 0 ? value : 0); }

  /// Every rank's rows, in order. `own_first` gives where this rank's start.
  [[nodiscard]] Tensor concatenate(const Tensor& rows) const;
  [[nodiscard]] std::int64_t own_first(std::int64_t own) const;
  /// Every rank's, with each text once and after the number of its rank.
  [[nodiscard]] Notices gather(const Notices& own) const;

  /// Throws unless every rank has the same `text`.
  void require_same(const std::string& text, std::string_view what) const;

 private:
  Team* team_ = nullptr;
};

}  // namespace ergon
