#include "ergon/model.hpp"
#include "report/parameters.hpp"
#include "report/verdict.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"

namespace ergon::cli {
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

class InfoCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
  }

  Outcome run(const Arguments& /*arguments*/, Console& /*console*/) override {
    const auto [description, summary] =
        std::visit([](const auto& model) { return std::pair(model.describe(), model.summary()); },
                   load_model(model_));
    const auto json = nlohmann::json::parse(description);
    std::vector<report::Finding> lines;
    for (const auto& [key, topic] :
         {std::pair("columns", "Columns"), std::pair("labels", "Labels")}) {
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
    for (const auto& notice : summary.notices) lines.emplace_back("Note", notice);
    return {.text = report::as_lines(lines) + report::parameters_text(json) +
                    report::verdict_text(summary),
            .json = json};
  }

 private:
  std::filesystem::path model_;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace ergon::cli
