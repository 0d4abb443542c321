#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include "train/command.hpp"

namespace ergon::cli {
namespace {

/// Bash's own, which zsh can run too. `words` are offered if any fit, and otherwise file names.
constexpr std::string_view kScript = R"script({}_ergon() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command= offers= word
  for word in "${{COMP_WORDS[@]:1:$((COMP_CWORD - 1))}}"; do
    case "$command $word" in {}) command="$command $word" ;; esac
  done
  case "$command/$previous/$current" in
{}  esac
  COMPREPLY=($(compgen -W "$offers" -- "$current"))
}}
complete -o default -F _ergon ergon
)script";

constexpr std::string_view kZshPreamble =
    R"script((( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
autoload -Uz bashcompinit && bashcompinit
)script";

/// CLI11 shows an option's choices as TEXT:{a,b}.
std::string choices_of(const CLI::Option& option) {
  const auto type = option.get_type_name();
  const auto first = type.find('{');
  if (first == std::string::npos) return {};
  auto choices = CLI::detail::split(type.substr(first + 1, type.rfind('}') - first - 1), ',');
  std::erase_if(choices, [](const std::string& choice) {
    return !CLI::detail::isalpha(choice.substr(0, 1)) || choice.empty();
  });
  return fmt::format("{}", fmt::join(choices, " "));
}

void add_cases(const CLI::App& command, const std::string& path, std::vector<std::string>& paths,
               std::string& cases) {
  std::vector<std::string> names;
  std::vector<std::string> words;
  for (const auto* option : command.get_options()) {
    const auto choices = choices_of(*option);
    if (option->get_positional() && !choices.empty()) words.push_back(choices);
    for (const auto& name : option->get_snames()) names.push_back("-" + name);
    for (const auto& name : option->get_lnames()) {
      names.push_back("--" + name);
      if (!choices.empty())
        cases += fmt::format("    '{}/--{}/'*) offers='{}' ;;\n", path, name, choices);
    }
  }
  for (const auto* child : command.get_subcommands({})) {
    const auto child_path = path + " " + words.emplace_back(child->get_name());
    paths.push_back("'" + child_path + "'");
    add_cases(*child, child_path, paths, cases);
  }
  cases += fmt::format("    '{}/'*/-*) offers='{}' ;;\n", path, fmt::join(names, " "));
  if (words.empty()) return;
  const auto previous = path.empty() ? "*" : command.get_name();
  cases += fmt::format("    '{}/'{}/*) offers='{}' ;;\n", path, previous, fmt::join(words, " "));
}

class CompletionCommand final : public Command {
 public:
  explicit CompletionCommand(const CLI::App& program) : program_(&program) {}

  void declare(Arguments& arguments) override {
    arguments.positional("shell", shell_, {"bash", "zsh"}, "The shell");
  }

  Outcome run(const Arguments& /*arguments*/, Console& /*console*/) override {
    std::vector<std::string> paths;
    std::string cases;
    add_cases(*program_, "", paths, cases);
    const auto script =
        fmt::format(kScript, shell_ == "zsh" ? kZshPreamble : "", fmt::join(paths, " | "), cases);
    return {.text = script, .json = {{"script", script}}};
  }

 private:
  const CLI::App* program_;
  std::string shell_;
};

}  // namespace

std::unique_ptr<Command> make_completion_command(const CLI::App& program) {
  return std::make_unique<CompletionCommand>(program);
}

}  // namespace ergon::cli
