#include "core/interruption.hpp"

#include <utility>

namespace ergon {
namespace {

constexpr double kSecondsBetween = 0.2;

thread_local Interruption* innermost = nullptr;

}  // namespace

Interruption::Interruption(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost, this)), next_(kSecondsBetween) {}

Interruption::~Interruption() { innermost = outer_; }

void Interruption::check() {
  if (innermost == nullptr || !innermost->next_.has_passed()) return;
  innermost->next_ = Deadline(kSecondsBetween);
  innermost->check_();
}

}  // namespace ergon
