#include "report/report.hpp"

#include <inja/inja.hpp>

namespace ergon::report {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
)";
constexpr std::string_view kVerdict =
#include "verdict.html.inc"
    ;
constexpr std::string_view kGraph =
#include "graph.html.inc"
    ;
constexpr std::string_view kSlice =
#include "slice.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kPlot =
#include "plot.js.inc"
    ;

}  // namespace

nlohmann::json rounded(const Tensor& values) {
  if (values.dim() == 1) return to_vector((values * 1000).round() / 1000);
  auto list = nlohmann::json::array();
  for (const auto& part : values.unbind()) list.push_back(rounded(part));
  return list;
}

std::string script_with(const nlohmann::json& plots, std::string_view script) {
  return fmt::format("const plots = {};\n{}\n{}", plots.dump(), kPlot, script);
}

std::string make_page(const Options& options, const Summary& summary, std::string_view body,
                      nlohmann::json text, std::string_view script) {
  text.update({{"title", options.title},
               {"conclusion", options.phrase(conclusion(summary))},
               {"sound", is_sound(summary)},
               {"findings", nlohmann::json::array()},
               {"notices", nlohmann::json::array()}});
  for (const auto& notice : summary.notices) text["notices"].push_back(options.phrase(notice));

  for (const auto& [topic, finding] : findings(summary))
    text["findings"].push_back({{"topic", topic}, {"text", finding}});
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_search_included_templates_in_files(false);
  environment.include_template("slice", environment.parse(kSlice));
  return fmt::format("{}<style>\n{}</style>\n{}{}{}", kHead, kStyle,
                     environment.render(std::string(kVerdict).append(kGraph), text),
                     environment.render(body, text),
                     script.empty() ? "" : fmt::format("<script>\n{}</script>\n", script));
}

}  // namespace ergon::report
