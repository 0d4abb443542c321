#pragma once

#include "report/parameters.hpp"
#include "report/verdict.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {

/// Saves a `Model` or a `Tagger`, and gives what every `fit` command prints.
template <class Fitted>
Outcome save_fit(const Fitted& model, const std::filesystem::path& path) {
  if (!is_first_rank()) return {};
  model.save(path);
  auto json = nlohmann::json::parse(model.describe());
  const auto text = fmt::format("{}{}Wrote {}\n", report::parameters_text(json),
                                report::verdict_text(model.summary()), path.string());
  const auto summary = json["summary"];
  json.update(summary["fit"]);
  if (json.contains("objective")) json["stop_reason"] = summary["stop_reason"];
  json["total_log_likelihood"] =
      static_cast<double>(json["log_likelihood"]) * static_cast<double>(json["rows"]);
  if (json["rows"] == 0) json["log_likelihood"] = json["total_log_likelihood"] = nullptr;
  json["model"] = path.string();
  return {.text = text, .json = std::move(json), .interrupted = Console::interrupted()};
}

}  // namespace ergon::cli
