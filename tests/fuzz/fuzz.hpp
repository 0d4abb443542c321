#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

#include "core/errors.hpp"

namespace ergon::test {

/// Each target defines this. It may refuse the text with an `Error`, and fail in no other way.
void parse(const std::string& text);

inline void require(bool holds) {
  if (!holds) std::abort();
}

}  // namespace ergon::test

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    ergon::test::parse({data, size});
  } catch (const ergon::Error& refusal) {
    ergon::test::require(*refusal.what() != '\0');
  }
  return 0;
}
