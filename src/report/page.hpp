#pragma once

#include <nlohmann/json.hpp>

#include "report/report.hpp"

// Users' text reaches a page only through a template, which escapes it. The script gets numbers
// alone.
namespace ergon::report {

/// A whole page: the title, the verdict and any graph, then the template `body` filled in from
/// `text`, then `script`.
std::string make_page(const Options& options, const Summary& summary, std::string_view body,
                      nlohmann::json text, std::string_view script = {});

}  // namespace ergon::report
