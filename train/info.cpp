#include "ergon/model.hpp"
#include "report/parameters.hpp"
#include "report/verdict.hpp"
#include "store/model_file.hpp"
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

  Outcome run(Console& /*console*/) override {
    const auto [description, summary] =
        std::visit([](const auto& model) { return std::pair(model.describe(), model.summary()); },
                   load_model(model_));
    const auto json = nlohmann::json::parse(description);
    std::string text;
    for (const auto& [key, topic] :
         {std::pair("columns", "Columns"), std::pair("labels", "Labels")}) {
      if (json.contains(key))
        text += fmt::format("{:<13}{}\n", topic,
                            fmt::join(json[key].get<std::vector<std::string>>(), ", "));
    }
    if (json["kind"] != "graph" && json["kind"] != "crf")
      text += fmt::format("Model        {}\n", list_settings(json["architecture"]));
    if (!json["settings"].empty())
      text += fmt::format("Settings     {}\n", list_settings(json["settings"]));
    for (const auto& level : json.value("map_weights", nlohmann::json::array()))
      text += fmt::format("MAP weight   {:.3g} at a noise of {:.3g}\n",
                          level["weight"].get<double>(), level["noise"].get<double>());
    text += report::parameters_text(json);
    for (const auto& notice : summary.notices) text += fmt::format("Note         {}\n", notice);
    return {.text = text + report::verdict_text(summary), .json = json};
  }

 private:
  std::filesystem::path model_;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace ergon::cli
