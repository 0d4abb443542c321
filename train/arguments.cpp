#include "train/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text/names.hpp"
#include "io/parquet_folder.hpp"
#include "services/choices.hpp"
#include "train/config_file.hpp"

namespace ergon::cli {
namespace fs = std::filesystem;

namespace {

CLI::Option* as_list(CLI::Option* option) {
  return option->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("A,B");
}

/// A backslash keeps a comma in a name.
std::vector<std::string> split_at_commas(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const auto& list : lists) {
    items.emplace_back();
    for (const char c : list) {
      if (c != ',') {
        items.back() += c;
      } else if (items.back().ends_with('\\')) {
        items.back().back() = c;
      } else {
        items.emplace_back();
      }
    }
  }
  return items;
}

std::string flag_of(std::string_view field) {
  for (const std::string_view whole :
       {"prior.dirichlet", "penalty.c1", "penalty.c2", "feature_template"}) {
    if (field == whole) field.remove_prefix(field.find_first_of("._") + 1);
  }
  auto flag = fmt::format("--{}", field);
  std::ranges::replace_if(flag, [](char c) { return c == '.' || c == '_'; }, '-');
  return flag;
}

/// Settings that were read already. A key may have _ for -, and may lie in the command's own table.
/// Any other table is the start of its name, as in [prior] variance.
class OptionKeys final : public CLI::ConfigTOML {
 public:
  OptionKeys(const CLI::App& command, const std::vector<Setting>& settings) {
    for (auto [path, values] : settings) {
      const auto key = path.back();
      path.pop_back();
      for (const auto* app = &command; app != nullptr; app = app->get_parent())
        std::erase(path, app->get_name());
      path.push_back(key);
      if (!values.empty())
        items_.push_back({.parents = {},
                          .name = flag_of(fmt::to_string(fmt::join(path, "."))).substr(2),
                          .inputs = values});
    }
  }

  std::vector<CLI::ConfigItem> from_config(std::istream& /*input*/) const override {
    return items_;
  }

 private:
  std::vector<CLI::ConfigItem> items_;
};

/// Of all commands, since a message may name another's.
std::set<std::string>& declared_flags() {
  static std::set<std::string> flags;
  return flags;
}

/// Gives CLI11 a field of any type.
struct Binder {
  CLI::App* command;
  std::string flag;
  std::string help;

  template <class Value>
  CLI::Option* operator()(Value* field) const {
    return command->add_option(flag, *field, help)->capture_default_str();
  }
  template <class Number>
  CLI::Option* operator()(std::vector<Number>* field) const {
    return as_list(command->add_option(flag, *field, help))->delimiter(',');
  }
  CLI::Option* operator()(std::vector<std::string>* field) const {
    return as_list(command->add_option_function<std::vector<std::string>>(
        flag, [field](const auto& lists) { *field = split_at_commas(lists); }, help));
  }
  CLI::Option* operator()(std::uint64_t* field) const {
    return command->add_option(flag, *field, help)
        ->capture_default_str()
        ->check([](const std::string& text) {
          std::uint64_t value = 0;
          return CLI::detail::integral_conversion(text, value)
                     ? ""
                     : "it must be a whole number from 0 to 2^64 - 1";
        });
  }
  CLI::Option* operator()(bool* field) const { return command->add_flag(flag, *field, help); }
  CLI::Option* operator()(std::optional<bool>* field) const {
    return command->add_flag(fmt::format("{},!--no-{}", flag, flag.substr(2)), *field, help);
  }
  CLI::Option* operator()(std::optional<std::chrono::duration<double>>* field) const {
    return command->add_option_function<double>(
        flag, [field](double seconds) { field->emplace(seconds); }, help);
  }
  CLI::Option* operator()(std::optional<char>* field) const {
    const std::map<std::string, char> marks{
        {"tab", '\t'}, {"space", ' '}, {"point", '.'}, {"comma", ','}};
    return command->add_option_function<std::string>(
        flag,
        [=](const std::string& name) { *field = marks.contains(name) ? marks.at(name) : name[0]; },
        help);
  }
};

CLI::Range row_range() { return {std::int64_t{1}, std::int64_t{1'000'000'000}}; }

}  // namespace

std::string as_flags(std::string_view text) {
  std::string result;
  for (;;) {
    const auto open = next_backtick(text, 0);
    const auto close = next_backtick(text, open + 1);
    if (close == text.size()) return result.append(text);
    const auto inside = text.substr(open + 1, close - open - 1);
    const auto sign = std::min(inside.find(" = "), inside.size());
    const auto flag = flag_of(inside.substr(0, sign));
    const auto value = inside.substr(std::min(sign + 3, inside.size()));
    const bool is_field = declared_flags().contains(flag);
    result += text.substr(0, is_field ? open : open + 1);
    if (is_field) result += value == "false" ? "--no-" + flag.substr(2) : flag;
    if (is_field && !value.empty() && value != "true" && value != "false")
      result += fmt::format(" {}", value);
    text.remove_prefix((is_field ? close : open) + 1);
  }
}

void require_apart(const fs::path& input, const fs::path& output) {
  const auto is_output = [&](const fs::path& file) {
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) && fs::equivalent(file, output, ignored);
  };
  if (io::would_join(output, input))
    throw bad_input("{} is inside {}, which is also an input. Write it elsewhere.", output.string(),
                    input.string());
  if (std::error_code ignored; !fs::exists(output, ignored)) return;
  if (is_output(input) || std::ranges::any_of(io::parquet_parts(input), is_output))
    throw bad_input("{} is also an input, and would be lost. Choose another name for the output.",
                    output.string());
}

void Arguments::input(const std::string& name, fs::path& path, const std::string& help,
                      bool required) {
  command_->add_option(name, path, help)->required(required)->type_name("FILE");
  inputs_.push_back(&path);
  declared_flags().insert(name);
}

void Arguments::inputs(const std::string& name, std::vector<fs::path>& paths,
                       const std::string& help) {
  command_->add_option(name, paths, help)->required()->type_name("FILE");
  more_inputs_ = &paths;
}

void Arguments::output(const std::string& name, fs::path& path, const std::string& help,
                       bool required) {
  const auto named = [](const std::string& value) {
    return value.empty() ? "the name is empty" : "";
  };
  command_->add_option(name, path, help)->required(required)->type_name("FILE")->check(named);
  outputs_.push_back(&path);
  declared_flags().insert(name);
}

void Arguments::add(const Option& option) {
  const auto full = with_choices(option);
  const auto flag = *declared_flags().insert(flag_of(full.name)).first;
  auto* added =
      std::visit(Binder{.command = command_, .flag = flag, .help = full.help}, full.field);
  if (!full.choices.empty()) added->check(CLI::IsMember(full.choices));
  if (full.name == "device") added->group("Common");
  options_.push_back(full);
}

void Arguments::positional(const std::string& name, std::string& value,
                           const std::vector<std::string>& choices, const std::string& help) {
  command_->add_option(name, value, help)->check(CLI::IsMember(choices))->required();
}

void Arguments::group(const std::string& name) { command_->option_defaults()->group(name); }

void Arguments::refuse(std::initializer_list<std::string_view> names,
                       std::string_view cause) const {
  for (const auto* option : command_->get_options()) {
    const auto is_named = [&](auto name) {
      return name == option->get_group() || name == option->get_name();
    };
    if (option->count() > 0 && std::ranges::any_of(names, is_named))
      throw bad_input("{} {}.", option->get_name(), cause);
  }
}

void Arguments::row_count(std::int64_t& count) {
  command_->add_option("-n,--rows", count, "How many rows")
      ->check(row_range())
      ->capture_default_str();
}

void Arguments::row_count(std::optional<std::int64_t>& count, const std::string& help) {
  command_->add_option("-n,--rows", count, help)->check(row_range());
}

void Arguments::text_format(TextFormat& format) {
  group("Reading");
  add_from(format);
}

void Arguments::config() {
  command_->add_option("--config", config_, "Read options from a TOML file; the command line wins")
      ->type_name("FILE")
      ->configurable(false);
  command_->allow_config_extras(CLI::config_extras_mode::error);
  inputs_.push_back(&config_);
}

void Arguments::read_config() const {
  if (config_.empty()) return;
  auto text = read_file(config_, 1 << 20);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  const auto settings = parse_toml(text, config_.string());
  try {
    std::istringstream unused;
    command_->config_formatter(std::make_shared<OptionKeys>(*command_, settings))
        ->parse_from_stream(unused);
  } catch (const CLI::ParseError& error) {
    const auto cause =
        CLI::detail::find_and_replace(error.what(), "INI was not able to parse", "unknown key");
    throw bad_input("{}: {}. Its keys are the options in ergon {} --help.", config_.string(), cause,
                    command_->get_name());
  }
}

void Arguments::check() const {
  std::ranges::for_each(options_, check_option);
  for (const auto* output : outputs_) {
    if (output->empty()) continue;
    for (const auto* input : inputs_) require_apart(*input, *output);
    for (const auto& input : more_inputs_ != nullptr ? *more_inputs_ : std::vector<fs::path>())
      require_apart(input, *output);
    const auto is_same = [&](const auto* other) {
      return other != output && !other->empty() &&
             fs::absolute(*other).lexically_normal() == fs::absolute(*output).lexically_normal();
    };
    if (std::ranges::any_of(outputs_, is_same))
      throw bad_input("{} is named for two outputs. Choose another name for one.",
                      output->string());
    require_writable(*output);
  }
}

bool Arguments::writes_to_standard_output() const {
  return std::ranges::any_of(outputs_, [](const auto* path) { return is_standard_output(*path); });
}

}  // namespace ergon::cli
