#include "ergon/train.hpp"

#include <ctime>
#include <fstream>

#include "core/errors.hpp"
#include "core/files.hpp"
#include "learning/prepared_data.hpp"
#include "learning/recipe.hpp"
#include "report/verdict.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class TrainCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("data", data_, "The table: CSV, TSV, Parquet or .npy; - is standard input");
    arguments.output("-o,--output", output_, "The model file to write");
    arguments.option("--columns", reading_.columns,
                     "The columns to model; by default, all that are measurements");
    arguments.option("--ignore", reading_.ignore, "Columns to leave out");
    arguments.choice("--potential", options_.potential, potential_names(),
                     "The form of the energy");
    arguments.choice("--base", options_.base, base_names(),
                     "What the network corrects and chains jump from");
    arguments.choice(
        "--preprocess", options_.preprocess, preprocess_names(),
        "How columns are mapped; by default warp, or whiten for the gaussian potential");
    arguments.option("--hidden", options_.hidden, "The widths of the network's layers");
    arguments.choice("--sampler", options_.sampler, sampler_names(),
                     "Langevin steps with or without a Metropolis test");
    arguments.option("--step-size", options_.step_size,
                     "A fixed Langevin step; by default mala adapts its own");
    arguments.option("--jumps", options_.jumps,
                     "Jumps from the base in each update; by default none without a base");
    arguments.option("--learning-rate", options_.learning_rate,
                     "AdamW's peak rate; by default the potential's own");
    arguments.option("--steps", options_.steps,
                     "Exactly this many updates; by default training stops by itself");
    arguments.option("--time-limit", time_limit_,
                     "Seconds for the whole run; the schedule is planned to fit");
    arguments.flag("--resume", options_.resume, "Continue from OUTPUT.checkpoint, if it exists");
    arguments.output("--log", log_, "Write each check's metrics as a line of JSON",
                     /*required=*/false);
    arguments.config();
    arguments.seed(options_.seed);
    arguments.text_format(reading_.format);
  }

  Outcome run(Console& console) override {
    if (time_limit_ && !(*time_limit_ > 0))
      throw bad_input("--time-limit must be above 0 seconds.");
    // Loading LibTorch took time too, all of it on the CPU.
    const Deadline deadline(time_limit_.value_or(0) -
                            static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    if (!is_standard_output(output_) && !std::filesystem::is_other(output_)) {
      options_.checkpoint = output_.string() + ".checkpoint";
    }
    if (!options_.resume && std::filesystem::exists(options_.checkpoint)) {
      console.notice(fmt::format("Starting afresh. To continue from {}, pass --resume.",
                                 options_.checkpoint.string()));
    }
    const auto table = read_table(data_, reading_);
    for (const auto& notice : table.notices) console.notice(notice);

    options_.columns = table.columns;
    if (time_limit_)
      options_.time_limit = std::chrono::duration<double>(std::max(0.0, deadline.seconds_left()));
    options_.progress = [&](const Progress& progress) {
      if (progress.check && !log_.empty()) write_log(*progress.check);
      return console.show(progress);
    };
    if (!log_.empty()) log_stream_.open(log_, options_.resume ? std::ios::app : std::ios::trunc);
    Console::catch_interrupts();
    const auto [model, summary] = train_on(table);
    model.save(output_);
    const bool interrupted = Console::interrupted();
    if (interrupted) {
      console.notice("Interrupted. Run the same command with --resume to go on.");
    } else {
      std::filesystem::remove(options_.checkpoint);
    }

    auto json = nlohmann::json::parse(model.describe());
    json["model"] = output_.string();
    json["file_notices"] = table.notices;
    return {.text = fmt::format("{}Wrote {}\n", report::verdict_text(summary), output_.string()),
            .json = json,
            .interrupted = interrupted};
  }

 private:
  /// The log is for watching a run, so it is written in place, line by line.
  void write_log(const Check& check) {
    const nlohmann::json line = {{"step", check.likelihoods.step},
                                 {"training_log_likelihood", check.likelihoods.training},
                                 {"validation_log_likelihood", check.likelihoods.validation},
                                 {"learning_rate", check.learning_rate},
                                 {"step_size", check.step_size},
                                 {"acceptance", check.acceptance},
                                 {"jump_acceptance", check.jump_acceptance}};
    if (!(log_stream_ << line << '\n' << std::flush))
      throw bad_input("cannot write {}. Free some space, and pass --resume.", log_.string());
  }

  /// The library does not know which file its rows came from.
  [[nodiscard]] TrainResult train_on(const Table& table) const {
    try {
      return train(table.rows, options_);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("training on {}: {}", data_.string(), error.what()));
    }
  }

  std::filesystem::path data_;
  std::filesystem::path output_;
  std::filesystem::path log_;
  std::ofstream log_stream_;
  std::optional<double> time_limit_;
  ReadOptions reading_;
  TrainOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace ergon::cli
