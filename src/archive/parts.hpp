#pragma once

#include <utility>

namespace ergon {

/// The way between a `Model`, `Tagger` or `ImagePrior` and what it holds.
struct Parts {
  template <class Whole>
  static const auto& of(const Whole& whole) {
    return *whole.parts_;
  }

  template <class Whole, class Pointer>
  static Whole into(Pointer parts) {
    return Whole(std::move(parts));
  }
};

}  // namespace ergon
