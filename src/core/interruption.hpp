#pragma once

#include <functional>

#include "core/deadline.hpp"

namespace ergon {

/// While this lives, long work on its thread calls `check` now and then, which may throw.
class Interruption {
 public:
  explicit Interruption(std::function<void()> check);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static void check();

 private:
  std::function<void()> check_;
  Interruption* outer_;
  Deadline next_;
};

}  // namespace ergon
