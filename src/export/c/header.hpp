#pragma once

#include "export/graph/program.hpp"

namespace ergon::traced {

enum class Language : std::uint8_t { cpp, c };  ///< A C header serves C++ too.

/// The whole text, with the runtime. Throws for a `name_space` that cannot be one.
std::string header_of(const Program& program, std::string_view name_space, Language language);

}  // namespace ergon::traced
