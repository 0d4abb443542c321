#pragma once

#include "core/ranks.hpp"
#include "ergon/options.hpp"

namespace ergon {

/// Passes on progress, and keeps the ranks agreed on whether to stop.
class ProgressReporter {
 public:
  ProgressReporter(ProgressCallback progress, Team* team)
      : progress_(std::move(progress)), ranks_(team) {}

  /// A request to stop holds, even if the callback does not repeat it.
  void report(const Progress& progress) {
    if (progress_ && !progress_(progress)) stopped_ = true;
  }

  /// Every rank must ask.
  [[nodiscard]] bool should_continue() { return !(stopped_ = ranks_.any(stopped_)); }
  [[nodiscard]] bool should_continue(const Progress& progress) {
    report(progress);
    return should_continue();
  }

  /// This rank's own view, for work that it does alone.
  [[nodiscard]] bool is_stopped() const { return stopped_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

 private:
  ProgressCallback progress_;
  Ranks ranks_;
  bool stopped_ = false;
};

}  // namespace ergon
