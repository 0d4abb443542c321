#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ergon/summary.hpp"

// How a run went and how far to trust it, in plain words.
namespace ergon::report {

/// A topic, and what was found about it.
using Finding = std::pair<std::string, std::string>;

std::vector<Finding> findings(const Summary& summary);
std::string conclusion(const Summary& summary);

std::string chains_line(const ChainDiagnostics& chains);

/// Whether the conclusion has no reservation.
bool is_sound(const Summary& summary);

/// For a terminal.
std::string as_lines(const std::vector<Finding>& lines);

/// The findings and the conclusion, likewise. A conclusion with a reservation comes first.
std::string verdict_text(const Summary& summary);

}  // namespace ergon::report
