#pragma once

#include <list>
#include <nlohmann/json.hpp>
#include <unordered_map>

namespace ergon::report {

/// Numbers a log's series from 0. Past a limit, a new one takes the number of the one that has been
/// idle for longest.
class SeriesNumbers {
 public:
  explicit SeriesNumbers(std::size_t most) : most_(most) {}

  [[nodiscard]] bool has_room_for(const std::string& name) const {
    return by_use_.size() < most_ || places_.contains(name);
  }
  /// The name and the number that would give way.
  [[nodiscard]] const std::pair<std::string, std::int64_t>& idlest() const {
    return by_use_.front();
  }

  std::int64_t use(const std::string& name) {
    if (const auto known = places_.find(name); known != places_.end()) {
      by_use_.splice(by_use_.end(), by_use_, known->second);
      return known->second->second;
    }
    auto number = std::ssize(by_use_);
    if (!has_room_for(name)) {
      number = idlest().second;
      places_.erase(idlest().first);
      by_use_.pop_front();
    }
    places_[name] = by_use_.emplace(by_use_.end(), name, number);
    return number;
  }

  [[nodiscard]] nlohmann::json save() const { return by_use_; }
  void restore(const nlohmann::json& saved) {
    by_use_.clear();
    places_.clear();
    for (const auto& entry : saved) {
      const std::string name = entry.at(0);
      places_[name] = by_use_.emplace(by_use_.end(), name, entry.at(1).get<std::int64_t>());
    }
  }

 private:
  using Entries = std::list<std::pair<std::string, std::int64_t>>;

  std::size_t most_;
  Entries by_use_;
  std::unordered_map<std::string, Entries::iterator> places_;
};

}  // namespace ergon::report
