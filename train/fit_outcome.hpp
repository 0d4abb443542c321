#pragma once

#include "core/deadline.hpp"
#include "report/parameters.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {

/// Times the two stages of a fit, from its construction.
class FitClock {
 public:
  void end_reading() { read_by_ = Deadline::now(); }

  [[nodiscard]] nlohmann::json seconds() const {
    return {{"reading", read_by_ - started_}, {"fitting", Deadline::now() - read_by_}};
  }

 private:
  double started_ = Deadline::now();
  double read_by_ = started_;
};

/// Saves a `Model` or a `Tagger`, and gives what every `fit` command prints.
template <class Fitted>
Outcome save_fit(const Fitted& model, const std::filesystem::path& path, const FitClock& clock) {
  if (!is_first_rank()) return {};
  const auto seconds = clock.seconds();
  model.save(path);
  auto json = nlohmann::json::parse(model.describe());
  const auto text = fmt::format("{}{}Wrote {}\n", report::parameters_text(json),
                                as_flags(report::verdict_text(model.summary())), path.string());
  const auto summary = json["summary"];
  json.update(summary["fit"]);
  if (json.contains("objective")) json["stop_reason"] = summary["stop_reason"];
  json["total_log_likelihood"] =
      static_cast<double>(json["log_likelihood"]) * static_cast<double>(json["rows"]);
  if (json["rows"] == 0) json["log_likelihood"] = json["total_log_likelihood"] = nullptr;
  json.update({{"output", path.string()}, {"seconds", seconds}});
  return {.text = text, .json = std::move(json), .interrupted = Console::interrupted()};
}

}  // namespace ergon::cli
