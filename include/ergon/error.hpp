#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace ergon {

/// What Ergon throws. The message names the place, the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    bad_input,    ///< The caller's data, options or files.
    run_failed,   ///< The input was fine, but the work could not be finished.
    interrupted,  ///< The user asked to stop, and the work has no partial result.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace ergon
