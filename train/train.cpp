#include "ergon/train.hpp"

#include <ctime>
#include <fstream>

#include "core/device.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "ergon/image.hpp"
#include "ergon/potential.hpp"
#include "io/arrays.hpp"
#include "models/image_registry.hpp"
#include "report/verdict.hpp"
#include "table/prepared_data.hpp"
#include "table/resolved_options.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"
#include "training/losses.hpp"

namespace ergon::cli {
namespace {

class TrainCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input(
        "data", data_,
        "A table (CSV, TSV, Parquet, .npy; - is standard input), or images (a folder, .npy, IDX)");
    arguments.output("-o,--output", output_, "The model file to write");
    arguments.option("--columns", reading_.columns,
                     "The columns to model; by default, all that are measurements");
    arguments.option("--ignore", reading_.ignore, "Columns to leave out");
    arguments.option(
        "--potential", options_.potential,
        fmt::format("For a table {}; for images {}; or your own TorchScript module, FILE.pt. By "
                    "default the first",
                    fmt::join(names_in(potential_kinds()), ", "),
                    fmt::join(names_in(image_potential_kinds()), ", ")));
    arguments.choice("--objective", options_.objective, loss_names(),
                     "What to descend; by default contrastive, or map for experts");
    arguments.option("--noise", options_.noise,
                     "That denoising and map remove, or that other objectives add to images; by "
                     "default the potential's own");
    arguments.option(
        "--crop", options_.crop,
        "The side of the squares that are cut from images; by default the potential's own");
    arguments.choice("--base", options_.base, names_in(base_kinds()),
                     "What the network corrects and chains jump from; by default mixture");
    arguments.choice(
        "--preprocess", options_.preprocess, preprocess_names(),
        "How columns are mapped; by default auto, or whiten for the gaussian potential");
    arguments.option("--hidden", options_.hidden,
                     "The widths of the network's layers; by default 128,128");
    arguments.choice("--sampler", options_.sampler, names_in(sampler_kinds()),
                     "By default mala for a table, and underdamped for images");
    arguments.option("--chain-steps", options_.chain_steps,
                     "The sampler's steps in each update: the k of CD-k");
    arguments.option("--step-size", options_.step_size,
                     "A fixed step; by default all samplers but ula adapt their own");
    arguments.option("--jumps", options_.jumps,
                     "Jumps from the base in each update; by default none without a base");
    arguments.option("--batch", options_.batch,
                     "Rows or crops in each update, over all ranks; by default 256 rows");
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
    arguments.device(options_.device);
    arguments.text_format(reading_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    options_.team = join_team(data_);
    if (!is_first_rank()) log_.clear();
    std::ignore = find_device(options_.device);
    if (time_limit_ && !(*time_limit_ > 0))
      throw bad_input("--time-limit must be above 0 seconds.");
    // Loading LibTorch took time too, all of it on the CPU.
    const Deadline deadline(time_limit_.value_or(0) -
                            static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    name_checkpoint(console);
    const auto own = own_potential();
    has_images_ = io::holds_images(data_);
    if (has_images_)
      arguments.refuse({"--columns", "--ignore", "Reading"},
                       fmt::format("is for tables, and {} is images", data_.string()));
    const auto images = has_images_ ? read_images(data_) : Images();
    const auto table = has_images_ ? Table() : read_table(data_, reading_);
    for (const auto& notice : has_images_ ? images.notices : table.notices) console.notice(notice);
    options_.columns = table.columns;
    if (time_limit_)
      options_.time_limit = std::chrono::duration<double>(std::max(0.0, deadline.seconds_left()));
    options_.progress = [&](const Progress& progress) {
      if (progress.check && !log_.empty()) write_log(*progress.check);
      return console.show(progress);
    };
    if (!log_.empty())
      log_stream_.open(
          is_standard_output(log_) ? "/dev/stdout" : log_,
          options_.resume || is_standard_output(log_) ? std::ios::app : std::ios::trunc);
    Console::catch_interrupts();
    try {
      if (has_images_)
        return save(own ? train_on_images(images.images, own, options_)
                        : train_on_images(images.images, options_),
                    console);
      return save((own ? train(table.rows, own, options_) : train(table.rows, options_)).model,
                  console);
    } catch (const Error& error) {
      // The library does not know which file its rows came from.
      throw Error(error.kind(), fmt::format("training on {}: {}", data_.string(), error.what()));
    }
  }

 private:
  void name_checkpoint(Console& console) {
    if (!is_standard_output(output_) && !std::filesystem::is_other(output_)) {
      options_.checkpoint = output_.string() + ".checkpoint";
    }
    if (!options_.resume && std::filesystem::exists(options_.checkpoint)) {
      console.notice(fmt::format("Starting afresh. To continue from {}, pass --resume.",
                                 options_.checkpoint.string()));
    }
  }

  std::shared_ptr<Potential> own_potential() {
    const std::filesystem::path path = options_.potential.value_or("");
    if (!path.has_extension() && !path.has_parent_path()) return nullptr;
    require_apart(path, output_);
    options_.potential.reset();
    return load_potential(path);
  }

  Outcome save(const auto& model, Console& console) const {
    // A signal may reach only some of the ranks.
    const bool interrupted = Ranks(options_.team).any(Console::interrupted());
    if (!is_first_rank()) return {.text = {}, .json = {}, .interrupted = interrupted};
    model.save(output_);
    if (interrupted) {
      console.notice("Interrupted. Run the same command with --resume to go on.");
    } else {
      std::filesystem::remove(options_.checkpoint);
    }

    auto json = nlohmann::json::parse(model.describe());
    json["output"] = output_.string();
    return {.text = fmt::format("{}Wrote {}\n", report::verdict_text(model.summary()),
                                output_.string()),
            .json = json,
            .interrupted = interrupted};
  }

  /// The log is for watching a run, so it is written in place, line by line.
  void write_log(const Check& check) {
    const auto& [step, training, validation] = check.likelihoods;
    nlohmann::json line = {{"step", step},
                           {"learning_rate", check.learning_rate},
                           {"step_size", check.step_size},
                           {"acceptance", check.acceptance},
                           {"jump_acceptance", check.jump_acceptance}};
    line.update(has_images_ ? nlohmann::json{{"psnr", validation}}
                            : nlohmann::json{{"training_log_likelihood", training},
                                             {"validation_log_likelihood", validation}});
    if (!(log_stream_ << line << '\n' << std::flush))
      throw bad_input("cannot write {}. Free some space, and pass --resume.", log_.string());
  }

  std::filesystem::path data_;
  std::filesystem::path output_;
  std::filesystem::path log_;
  std::ofstream log_stream_;
  std::optional<double> time_limit_;
  bool has_images_ = false;
  ReadOptions reading_;
  TrainOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace ergon::cli
