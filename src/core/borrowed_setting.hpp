#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace ergon {

/// One of LibTorch's settings for the whole process. The embedding program gets its own value
/// back when the last borrower on any thread has done.
class BorrowedSetting {
 public:
  using Undo = std::vector<std::function<void()>>;

  /// `change` sets what Ergon needs, and adds how to undo it.
  void borrow(const std::function<void(Undo&)>& change) {
    const std::scoped_lock lock(mutex_);
    if (borrowers_++ == 0) change(undo_);
  }

  void give_back() {
    const std::scoped_lock lock(mutex_);
    if (--borrowers_ > 0) return;
    for (const auto& step : std::exchange(undo_, {})) step();
  }

 private:
  std::mutex mutex_;
  std::int64_t borrowers_ = 0;
  Undo undo_;
};

}  // namespace ergon
