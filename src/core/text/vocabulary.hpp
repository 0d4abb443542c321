#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ergon {

/// Numbers strings in the order that they first come.
class Vocabulary {
 public:
  static constexpr std::int32_t kUnknown = -1;

  [[nodiscard]] std::int32_t find(std::string_view name) const {
    return slots_[place_of(name, hash(name))].number;
  }

  std::int32_t add(std::string_view name) {
    if (2 * names_.size() >= slots_.size()) grow();
    const auto code = hash(name);
    auto& slot = slots_[place_of(name, code)];
    if (slot.number == kUnknown) {
      slot = {.code = code, .number = static_cast<std::int32_t>(names_.size())};
      names_.emplace_back(name);
    }
    return slot.number;
  }

  [[nodiscard]] const std::deque<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t size() const { return names_.size(); }

 private:
  // Open addressing: looking attributes up is most of tagging, and a map's nodes miss the cache.
  struct Slot {
    std::uint32_t code = 0;
    std::int32_t number = kUnknown;
  };

  static std::uint32_t hash(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
  }

  [[nodiscard]] std::size_t place_of(std::string_view name, std::uint32_t code) const {
    for (std::size_t place = code;; ++place) {
      const auto& slot = slots_[place &= slots_.size() - 1];
      if (slot.number == kUnknown || (slot.code == code && names_[slot.number] == name))
        return place;
    }
  }

  void grow() {
    for (const auto& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number != kUnknown) slots_[place_of(names_[slot.number], slot.code)] = slot;
    }
  }

  std::deque<std::string> names_;
  std::vector<Slot> slots_ = std::vector<Slot>(8);
};

}  // namespace ergon
