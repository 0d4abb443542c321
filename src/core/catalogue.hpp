#pragma once

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/errors.hpp"

// A catalogue is a range of entries that each have a `name`: potentials, samplers, toy data sets.
namespace ergon {

/// An entry that another file defines, as `Kind function()`. This declares the function too, so
/// that registering takes one line. Use it in a function of the namespace `ergon` itself.
#define ERGON_ENTRY(Kind, function) \
  [] {                              \
    extern Kind function();         \
    return function();              \
  }()

template <class Catalogue>
std::vector<std::string> names_in(const Catalogue& catalogue) {
  std::vector<std::string> names;
  names.reserve(catalogue.size());
  for (const auto& entry : catalogue) names.emplace_back(entry.name);
  return names;
}

/// The entry called `name`. The error for an unknown name calls the entries `what` and lists them.
template <class Catalogue>
auto find_in(const Catalogue& catalogue, std::string_view name, std::string_view what) {
  const auto entry = std::ranges::find_if(catalogue, [&](const auto& e) { return e.name == name; });
  if (entry == catalogue.end()) {
    throw bad_input("there is no {} called \"{}\". Choose one of: {}.", what, name,
                    fmt::join(names_in(catalogue), ", "));
  }
  return *entry;
}

/// The `make` of a kind that takes no arguments.
template <class Interface, class Made>
std::shared_ptr<Interface> make_as() {
  return std::make_shared<Made>();
}

}  // namespace ergon
