#include "ergon/model.hpp"
#include "report/parameters.hpp"
#include "report/verdict.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

std::string list_settings(const nlohmann::json& settings) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : settings.items()) {
    if (value.is_null() || value.empty()) continue;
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
    const auto model = Model::load(model_);
    const auto json = nlohmann::json::parse(model.describe());
    auto text = fmt::format("Columns      {}\n", fmt::join(model.columns(), ", "));
    if (json["kind"] == "table")
      text += fmt::format("Model        {}\n", list_settings(json["architecture"]));
    if (!json["settings"].empty())
      text += fmt::format("Settings     {}\n", list_settings(json["settings"]));
    text += report::parameters_text(json);
    for (const auto& notice : model.summary().notices)
      text += fmt::format("Note         {}\n", notice);
    return {.text = text + report::verdict_text(model.summary()), .json = json};
  }

 private:
  std::filesystem::path model_;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace ergon::cli
