#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "services/jobs.hpp"
#include "train/arguments.hpp"
#include "train/console.hpp"

namespace ergon::cli {

class Command {
 public:
  virtual ~Command() = default;

  /// Binds the command's options to its members.
  virtual void declare(Arguments& arguments) = 0;
  virtual Outcome run(const Arguments& arguments, Console& console) = 0;
};

std::unique_ptr<Command> make_train_command();
std::unique_ptr<Command> make_fit_command(std::string_view family);
std::unique_ptr<Command> make_fit_crf_command();
std::unique_ptr<Command> make_eval_command();
std::unique_ptr<Command> make_predict_command();
std::unique_ptr<Command> make_tag_command();
std::unique_ptr<Command> make_sample_command();
std::unique_ptr<Command> make_impute_command();
std::unique_ptr<Command> make_solve_command();
std::unique_ptr<Command> make_report_command();
std::unique_ptr<Command> make_export_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_toy_command();

/// Completes the commands, options and choices that `program` has by the time that it runs.
std::unique_ptr<Command> make_completion_command(const CLI::App& program);

}  // namespace ergon::cli
