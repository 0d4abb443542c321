#include "ergon/train.hpp"

#include "core/errors.hpp"
#include "learning/recipe.hpp"
#include "train/command.hpp"
#include "train/verdict.hpp"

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
    arguments.seed(options_.seed);
    arguments.text_format(reading_.format);
  }

  Outcome run(Console& console) override {
    const auto table = read_table(data_, reading_);
    for (const auto& notice : table.notices) console.notice(notice);
    options_.columns = table.columns;
    options_.progress = [&console](const Progress& progress) { return console.show(progress); };
    Console::catch_interrupts();
    const auto [model, summary] = train_on(table);
    model.save(output_);

    auto json = nlohmann::json::parse(model.describe());
    json["model"] = output_.string();
    return {.text = fmt::format("{}Wrote {}\n", verdict_text(summary), output_.string()),
            .json = json,
            .interrupted = summary.stop_reason == StopReason::interrupted};
  }

 private:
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
  ReadOptions reading_;
  TrainOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace ergon::cli
