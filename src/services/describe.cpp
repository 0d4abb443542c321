#include "core/text/names.hpp"
#include "report/parameters.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

std::string list_settings(const nlohmann::json& settings) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : settings.items()) {
    if (value.is_null() || value.empty() || name == "template") continue;
    pairs.push_back(
        fmt::format("{} {}", name, value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return fmt::format("{}", fmt::join(pairs, ", "));
}

}  // namespace

std::string rows_notice(const AnyModel& model, std::string_view aside) {
  return fmt::format(
      "This model is of format {}, and holds {} of its training data{}. Train it again before you "
      "share it.",
      stored_in(model).format_version,
      std::holds_alternative<ImagePrior>(model) ? "traces of crops" : "rows", aside);
}

nlohmann::json with_verdict(nlohmann::json description, const Summary& summary) {
  description["verdict"] = {{"text", report::conclusion(summary)},
                            {"sound", report::is_sound(summary)}};
  return description;
}

Outcome describe(const AnyModel& model, const report::Options& options) {
  const auto& summary = stored_in(model).summary;
  auto json = stored_in(model).describe();
  json["holds_rows"] = stored_in(model).holds_rows;
  std::vector<report::Finding> lines;
  for (const auto& [key, topic] : {std::pair("columns", "Columns"), std::pair("targets", "Targets"),
                                   std::pair("labels", "Labels")}) {
    if (json.contains(key))
      lines.emplace_back(
          topic, fmt::to_string(fmt::join(json[key].get<std::vector<std::string>>(), ", ")));
  }
  if (json["kind"] != "graph" && json["kind"] != "crf")
    lines.emplace_back("Model", list_settings(json["architecture"]));
  if (!json["settings"].empty()) lines.emplace_back("Settings", list_settings(json["settings"]));
  for (const auto& level : json.value("map_weights", nlohmann::json::array()))
    lines.emplace_back("MAP weight",
                       fmt::format("{:.3g} at a noise of {:.3g}", level["weight"].get<double>(),
                                   level["noise"].get<double>()));
  if (stored_in(model).holds_rows) lines.emplace_back("Warning", rows_notice(model, ""));
  for (const auto& notice : summary.notices) lines.emplace_back("Note", options.phrase(notice));
  return {.text = report::as_lines(lines) + report::parameters_text(json) +
                  options.phrase(report::verdict_text(summary)),
          .json = with_verdict(json, summary)};
}

std::string render_report(const AnyModel& model, const report::Options& options) {
  auto reporter = options.reporter();
  const auto interruption = stopping_with(reporter);
  return std::visit([&](const auto& loaded) { return report::render(loaded, options); }, model);
}

Outcome write_report(const AnyModel& model, const std::filesystem::path& output,
                     const report::Options& options) {
  write_file(output, render_report(model, options));
  return {.text = fmt::format("Wrote {}\n", output.string()),
          .json = {{"output", output.string()}}};
}

}  // namespace ergon
