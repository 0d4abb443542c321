#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>

namespace ergon {

/// Numbers strings in the order that they first come.
class Vocabulary {
 public:
  static constexpr std::int32_t kUnknown = -1;

  Vocabulary() = default;
  Vocabulary(const Vocabulary&) = delete;
  Vocabulary(Vocabulary&&) = default;
  Vocabulary& operator=(const Vocabulary&) = delete;
  Vocabulary& operator=(Vocabulary&&) = default;
  ~Vocabulary() = default;

  [[nodiscard]] std::int32_t find(std::string_view name) const {
    const auto known = numbers_.find(name);
    return known == numbers_.end() ? kUnknown : known->second;
  }

  std::int32_t add(std::string_view name) {
    if (const auto known = find(name); known != kUnknown) return known;
    const auto number = static_cast<std::int32_t>(names_.size());
    return numbers_[names_.emplace_back(name)] = number;
  }

  [[nodiscard]] const std::deque<std::string>& names() const { return names_; }
  [[nodiscard]] std::size_t size() const { return names_.size(); }

 private:
  std::deque<std::string> names_;
  std::unordered_map<std::string_view, std::int32_t> numbers_;  // Views of `names_`.
};

}  // namespace ergon
