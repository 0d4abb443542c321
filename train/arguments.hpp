#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "ergon/io.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ergon::cli {

/// Throws if writing `output` would replace `input`.
void require_apart(const std::filesystem::path& input, const std::filesystem::path& output);

/// `text` with each `field` or `field = value` that the library names turned into its flag.
std::string as_flags(std::string_view text);

/// Declares one command's arguments. A variable's present value is its option's default.
/// It keeps CLI11, which takes ten seconds a file to compile, out of the commands.
class Arguments {
 public:
  explicit Arguments(CLI::App& command) : command_(&command) {}

  /// A file that the command reads, as a positional argument or an option.
  void input(const std::string& name, std::filesystem::path& path, const std::string& help,
             bool required = true);

  /// One or more of them, as positional arguments.
  void inputs(const std::string& name, std::vector<std::filesystem::path>& paths,
              const std::string& help);
  /// A file that the command writes.
  void output(const std::string& name, std::filesystem::path& path, const std::string& help,
              bool required = true);

  /// As a flag, whose lists are separated by commas.
  void add(const Option& option);

  /// Those rows of the table that `names` lists, or else all of them.
  template <class Options>
  void add_from(Options& options, std::initializer_list<std::string_view> names = {}) {
    for (const auto& option : options_of(options)) {
      if (names.size() == 0 || std::ranges::count(names, option.name) > 0) add(option);
    }
  }

  void positional(const std::string& name, std::string& value,
                  const std::vector<std::string>& choices, const std::string& help);

  /// Lists the options that follow under a heading.
  void group(const std::string& name);

  /// Throws "OPTION cause." if the user set one of these options, or one under these headings.
  void refuse(std::initializer_list<std::string_view> names, std::string_view cause) const;

  void row_count(std::int64_t& count);
  void row_count(std::optional<std::int64_t>& count, const std::string& help);

  void text_format(TextFormat& format);

  /// Adds --config, a TOML file whose keys are the command's options.
  void config();

  /// Takes from that file whatever the command line did not set.
  void read_config() const;

  /// Before any work: fails if a value is out of range, or an output cannot be written or would
  /// replace an input or another output.
  void check() const;

  [[nodiscard]] bool writes_to_standard_output() const;

 private:
  CLI::App* command_;
  std::filesystem::path config_;
  std::vector<Option> options_;
  std::vector<const std::filesystem::path*> inputs_;
  const std::vector<std::filesystem::path>* more_inputs_ = nullptr;
  std::vector<const std::filesystem::path*> outputs_;
};

}  // namespace ergon::cli
