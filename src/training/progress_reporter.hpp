#pragma once

#include <set>

#include "core/limits.hpp"
#include "core/ranks.hpp"
#include "ergon/error.hpp"
#include "ergon/options.hpp"

namespace ergon {

class Trainer;

/// Something that follows `Trainer::run`.
class TrainingHook {
 public:
  virtual ~TrainingHook() = default;

  virtual void on_start(Trainer& /*trainer*/) {}
  /// Returns false to stop. Every rank must give the same answer.
  virtual bool before_update(Trainer& /*trainer*/) { return true; }
  virtual void after_update(const Progress& /*progress*/) {}
  virtual void on_end(Trainer& /*trainer*/) {}
};

/// Passes on progress, and keeps the ranks agreed on whether to stop.
class ProgressReporter final : public TrainingHook {
 public:
  ProgressReporter(ProgressCallback progress, Team* team)
      : progress_(std::move(progress)), ranks_(team) {}

  /// A request to stop holds, even if the callback does not repeat it.
  void report(const Progress& progress) {
    if (!progress.stage.empty()) stage_ = progress.stage;
    if (!progress.notice.empty() && reported_.size() < kMostNotices)
      reported_.emplace(progress.notice);
    if (progress_ && !progress_(progress)) stopped_ = true;
  }

  void notice(std::string_view code, std::string_view text, std::string_view stage = {}) {
    report({.stage = stage, .notice = text, .notice_code = code});
  }

  /// For work that has no partial result: throws once the user has asked to stop.
  void step(std::string_view stage, std::int64_t done, std::int64_t total = 0) {
    report({.stage = stage, .done = done, .total = total});
    if (stopped_) throw Error(Error::Kind::interrupted, "interrupted; nothing was written.");
  }

  /// Those that have not been reported yet.
  void report_notices(const Notices& notices, std::string_view stage = {}) {
    for (const auto& notice : notices) {
      if (!reported_.contains(notice)) this->notice(notice.code, notice, stage);
    }
  }

  bool before_update(Trainer& /*trainer*/) override { return should_continue(); }
  void after_update(const Progress& progress) override { report(progress); }

  /// Every rank must ask.
  [[nodiscard]] bool should_continue() { return !(stopped_ = ranks_.any(stopped_)); }
  [[nodiscard]] bool should_continue(const Progress& progress) {
    report(progress);
    return should_continue();
  }

  /// For long work that a rank does alone: asks again, and says whether to stop.
  bool poll() {
    if (!stopped_ && progress_) stopped_ = !progress_({.stage = stage_});
    return stopped_;
  }

  /// For a live stream, which this must outlive.
  [[nodiscard]] std::function<bool()> keeps_waiting() {
    return [this] { return !poll(); };
  }

  /// This rank's own view, for work that it does alone.
  [[nodiscard]] bool is_stopped() const { return stopped_; }
  [[nodiscard]] const Ranks& ranks() const { return ranks_; }

 private:
  ProgressCallback progress_;
  Ranks ranks_;
  std::set<std::string> reported_;
  std::string stage_;
  bool stopped_ = false;
};

}  // namespace ergon
