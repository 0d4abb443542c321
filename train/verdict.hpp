#pragma once

#include <string>

#include "ergon/summary.hpp"

namespace ergon::cli {

/// How a run went and how far to trust it, in plain lines.
std::string verdict_text(const Summary& summary);

}  // namespace ergon::cli
