#include "train/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/text/names.hpp"

namespace ergon::cli {
namespace fs = std::filesystem;

namespace {

/// CLI11's TOML, with step_size as good as step-size, and keys under [command] as good as bare
/// ones.
class OptionKeys final : public CLI::ConfigTOML {
 public:
  explicit OptionKeys(std::string command) : command_(std::move(command)) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    auto items = CLI::ConfigTOML::from_config(input);
    std::erase_if(items, [](const auto& item) { return item.name == "++" || item.name == "--"; });
    for (auto& item : items) {
      std::erase(item.parents, command_);
      std::ranges::replace(item.name, '_', '-');
    }
    return items;
  }

 private:
  std::string command_;
};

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

}  // namespace

void require_apart(const fs::path& input, const fs::path& output) {
  if (std::error_code ignored;
      fs::is_regular_file(input, ignored) && fs::equivalent(input, output, ignored))
    throw bad_input("{} is also an input, and would be lost. Choose another name for the output.",
                    output.string());
}

void Arguments::input(const std::string& name, fs::path& path, const std::string& help,
                      bool required) {
  command_->add_option(name, path, help)->required(required)->type_name("FILE");
  inputs_.push_back(&path);
}

void Arguments::output(const std::string& name, fs::path& path, const std::string& help,
                       bool required) {
  const auto named = [](const std::string& value) {
    return value.empty() ? "the name is empty" : "";
  };
  command_->add_option(name, path, help)->required(required)->type_name("FILE")->check(named);
  outputs_.push_back(&path);
}

template <class Value>
void Arguments::option(const std::string& name, Value& value, const std::string& help) {
  command_->add_option(name, value, help)->capture_default_str();
}

void Arguments::option(const std::string& name, std::vector<std::int64_t>& values,
                       const std::string& help) {
  as_list(command_->add_option(name, values, help))
      ->delimiter(',')
      ->default_str(fmt::format("{}", fmt::join(values, ",")));
}

void Arguments::option(const std::string& name, std::vector<std::string>& values,
                       const std::string& help) {
  as_list(command_->add_option_function<std::vector<std::string>>(
      name, [&values](const auto& lists) { values = split_at_commas(lists); }, help));
}

void Arguments::option(const std::string& name, std::vector<double>& values,
                       const std::string& help) {
  as_list(command_->add_option(name, values, help))->delimiter(',');
}

template void Arguments::option(const std::string&, std::string&, const std::string&);
template void Arguments::option(const std::string&, std::optional<std::string>&,
                                const std::string&);
template void Arguments::option(const std::string&, double&, const std::string&);
template void Arguments::option(const std::string&, std::int64_t&, const std::string&);
template void Arguments::option(const std::string&, std::optional<double>&, const std::string&);
template void Arguments::option(const std::string&, std::optional<std::int64_t>&,
                                const std::string&);

template <class Value>
void Arguments::choice(const std::string& name, Value& value,
                       const std::vector<std::string>& choices, const std::string& help) {
  command_->add_option(name, value, help)
      ->check(CLI::IsMember(choices))
      ->required(!name.starts_with('-'))
      ->capture_default_str();
}

template void Arguments::choice(const std::string&, std::string&, const std::vector<std::string>&,
                                const std::string&);
template void Arguments::choice(const std::string&, std::optional<std::string>&,
                                const std::vector<std::string>&, const std::string&);

void Arguments::flag(const std::string& name, bool& value, const std::string& help) {
  command_->add_flag(name, value, help);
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
      ->check(CLI::Range(std::int64_t{1}, std::int64_t{1'000'000'000}))
      ->capture_default_str();
}

void Arguments::seed(std::uint64_t& seed) {
  // LibTorch's generator uses 32 bits of a seed.
  command_->add_option("--seed", seed, "Seeds every random choice")
      ->check(CLI::Range(std::uint64_t{0}, std::uint64_t{UINT32_MAX}))
      ->capture_default_str();
}

void Arguments::device(std::string& device) {
  command_->add_option("--device", device, "Where to compute: cpu, cuda or cuda:N")
      ->capture_default_str()
      ->group("Common");
}

void Arguments::text_format(TextFormat& format) {
  const auto mark = [this](const std::string& name, std::optional<char>& value,
                           const std::map<std::string, char>& marks, const std::string& help) {
    command_
        ->add_option_function<std::string>(
            name, [&value, marks](const std::string& key) { value = marks.at(key); }, help)
        ->check(CLI::IsMember(marks))
        ->group("Reading");
  };
  mark("--delimiter", format.delimiter,
       {{",", ','}, {";", ';'}, {"|", '|'}, {"tab", '\t'}, {"space", ' '}},
       "What separates cells, if the file leaves doubt");
  mark("--decimal", format.decimal, {{"point", '.'}, {"comma", ','}},
       "The decimal mark; the other may group thousands");
  command_
      ->add_flag("--header,!--no-header", format.header, "Whether the first row names the columns")
      ->group("Reading");
  as_list(command_->add_option("--missing", format.missing,
                               "Numbers that stand for a missing cell, such as -9999"))
      ->delimiter(',')
      ->group("Reading");
  command_->add_option("--skip-lines", format.skip_lines, "Lines to skip at the top")
      ->check(CLI::Range(0, 1'000'000))
      ->group("Reading");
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
  std::istringstream stream(text.starts_with(kByteOrderMark) ? text.substr(3) : text);
  try {
    command_->config_formatter(std::make_shared<OptionKeys>(command_->get_name()))
        ->parse_from_stream(stream);
  } catch (const CLI::ParseError& error) {
    const auto cause =
        CLI::detail::find_and_replace(error.what(), "INI was not able to parse", "unknown key");
    throw bad_input("{}: {}. Its keys are the options in ergon {} --help.", config_.string(), cause,
                    command_->get_name());
  }
}

void Arguments::check_files() const {
  for (const auto* output : outputs_) {
    if (output->empty()) continue;
    for (const auto* input : inputs_) require_apart(*input, *output);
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
