#pragma once

#include <fmt/format.h>

#include <utility>

#include "ergon/error.hpp"
#include "ergon/notice.hpp"

namespace ergon {

template <class... Args>
[[nodiscard]] Error bad_input(fmt::format_string<Args...> message, Args&&... args) {
  return {Error::Kind::bad_input, fmt::format(message, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] Error run_failed(fmt::format_string<Args...> message, Args&&... args) {
  return {Error::Kind::run_failed, fmt::format(message, std::forward<Args>(args)...)};
}

}  // namespace ergon
