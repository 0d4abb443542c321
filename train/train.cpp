#include "ergon/train.hpp"

#include <ctime>
#include <fstream>

#include "archive/script_potential.hpp"
#include "core/deadline.hpp"
#include "core/descriptors.hpp"
#include "core/device.hpp"
#include "io/cells/form.hpp"
#include "io/columns.hpp"
#include "io/images/arrays.hpp"
#include "io/training_rows.hpp"
#include "legacy/checkpoints.hpp"
#include "rows/table/resolved_options.hpp"
#include "services/load.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {
namespace {

class TrainCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.inputs("data", files_,
                     "Tables (CSV, .xlsx, Parquet or a folder of it, .npy; - is standard input), "
                     "or images (a folder, .npy, IDX)");
    arguments.output("-o,--output", output_, "The model file to write");
    arguments.add_from(reading_);
    arguments.input("--validation", validation_,
                    "With a target, a table to validate and calibrate on, and not to learn from",
                    /*required=*/false);
    arguments.input("--labels", labels_,
                    "A class for each image: IDX, .npy, or a table in their order or with "
                    "the files' names",
                    /*required=*/false);
    arguments.add({"rows", &most_rows_, "Of a longer table, train on this many rows at random",
                   "1,000,000, or fewer if they are wide"});
    arguments.add_from(options_);
    arguments.output("--log", log_, "Write each check's metrics as a line of JSON",
                     /*required=*/false);
    arguments.config();
    arguments.text_format(reading_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    const auto& data = files_.front();
    options_.team = join_team(std::ranges::count(files_, "-") > 0 ? "-" : data);
    if (!is_first_rank()) log_.clear();
    std::ignore = find_device(options_.device);
    auto& limit = options_.time_limit;
    if (limit && limit->count() == 0) throw bad_input("--time-limit must be above 0 seconds.");
    // Loading LibTorch took time too, all of it on the CPU.
    const Deadline deadline((limit ? limit->count() : 0) -
                            static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    name_checkpoint(console);
    const auto named = options_.potential.value_or("");
    const auto own = take_own_potential(options_);
    if (own) require_apart(named, output_);
    has_images_ = io::holds_images(data);
    if (has_images_) refuse_table_options(arguments);
    if (!has_images_) {
      arguments.refuse(
          {"--labels"},
          fmt::format("is for images, and {} is a table. To predict a column, use --target",
                      data.string()));
      choose_columns(own != nullptr);
    }
    const auto images = has_images_ ? read_images(data) : Images();
    if (!labels_.empty()) options_.labels = read_labels(labels_, images);
    const auto table = has_images_ ? Table() : read_rows();
    console.notice(has_images_ ? images.notices : table.notices);
    describe_columns(table);
    if (limit) limit.emplace(std::max(0.0, deadline.seconds_left()));
    options_.progress = [&](const Progress& progress) {
      if (progress.check && !log_.empty()) write_log(*progress.check);
      return console.show(progress);
    };
    open_log();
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
      throw Error(error.kind(),
                  fmt::format("training on {}{}: {}", data.string(),
                              files_.size() > 1 ? " and the other files" : "", error.what()));
    }
  }

 private:
  void choose_columns(bool has_own_potential) {
    if (!options_.init.empty()) take_columns_from(Model::load(options_.init));
    options_.targets = reading_.targets;
    options_.time = reading_.time;
    options_.series = reading_.series;
    options_.order = reading_.order;
    options_.group = reading_.group;
    reading_.all_columns = takes_levels(options_, has_own_potential);
    const auto earlier = earlier_columns(options_);
    is_earlier_run_ = !earlier.empty();
    if (reading_.columns.empty()) reading_.columns = earlier;
  }

  Table read_rows() {
    if (!validation_.empty()) {
      if (is_pipe(validation_))
        throw bad_input("--validation must be a file, and {} is not.", validation_.string());
      options_.validation_rows = io::count_rows(validation_, reading_.format);
      if (options_.validation_rows == 0)
        throw io::no_rows({.file = validation_.string(), .columns = {}});
    }
    if (most_rows_ && *most_rows_ < 1) throw bad_input("--rows must be 1 or more.");
    return io::TrainingRows{.files = files_,
                            .validation = validation_,
                            .most_rows = most_rows_,
                            .as_format_2 = is_earlier_run_}
        .read(reading_);
  }

  void describe_columns(const Table& table) {
    options_.columns = table.columns;
    options_.levels = table.levels;
    options_.dates = table.dates;
    options_.forms = table.forms;
    if (!table.group.empty())
      std::tie(options_.group, options_.groups) = std::tie(table.group, table.groups);
    io::Forms::parse(table.forms).require_like(old_forms_, options_.init);
    if (options_.init.empty()) options_.continuous = reading_.continuous;
    if (table.weights.defined()) options_.weights = to_vector(table.weights);
  }

  void refuse_table_options(const Arguments& arguments) const {
    arguments.refuse(
        {"--columns", "--ignore", "--categorical", "--continuous", "--weights", "--target",
         "--order", "--group", "--validation", "--rows", "--time", "--series", "Reading"},
        fmt::format("is for tables, and {} is images", files_.front().string()));
    if (files_.size() > 1)
      throw bad_input("{} is images, which come from one folder or file. Put them in one folder.",
                      files_.front().string());
  }

  /// Reads the columns that `old` has, as the kinds that it has them.
  void take_columns_from(const Model& old) {
    if (!reading_.targets.empty()) return;  // Training refuses the two together.
    if (!reading_.columns.empty() || !reading_.categorical.empty() || !reading_.continuous.empty())
      throw bad_input(
          "--init keeps its model's columns. Leave out --columns, --categorical and --continuous.");
    reading_.columns = old.columns();
    const auto description = nlohmann::json::parse(old.describe());
    old_forms_ = io::Forms::from(description.value("forms", nlohmann::json()));
    for (std::size_t j = 0; const auto& name : old.columns()) {
      if (!old.levels()[j++].empty()) {
        reading_.categorical.push_back(name);
      } else if (std::ranges::count(old.dates(), name) == 0 &&
                 old_forms_.of(name).pattern.empty()) {
        reading_.continuous.push_back(name);
      }
    }
    if (reading_.format.missing.empty()) reading_.format.missing = old_forms_.missing;
    if (!old.is_log()) return;
    if (reading_.time.empty()) reading_.time = old.columns()[0];
    if (reading_.series.empty()) reading_.series = description.at("series");
  }

  void open_log() {
    if (descriptor_of(log_)) {
      log_descriptor_.emplace(log_);
    } else if (!log_.empty()) {
      log_stream_.open(log_, options_.resume ? std::ios::app : std::ios::trunc);
    }
  }

  void name_checkpoint(Console& console) {
    if (!descriptor_of(output_) && !std::filesystem::is_other(output_)) {
      options_.checkpoint = output_.string() + ".checkpoint";
    }
    if (!options_.resume && std::filesystem::exists(options_.checkpoint)) {
      console.notice("checkpoint_unused",
                     fmt::format("Starting afresh. To continue from {}, pass --resume.",
                                 options_.checkpoint.string()));
    }
  }

  /// An unfinished model replaces nothing but another, and never the one that it started from.
  [[nodiscard]] bool is_worth_keeping(const std::filesystem::path& path) const {
    if (options_.checkpoint.empty() || !std::filesystem::exists(path)) return false;
    std::error_code ignored;
    return std::filesystem::equivalent(path, options_.init, ignored) || !is_unfinished_model(path);
  }

  Outcome save(const auto& model, Console& console) const {
    // A signal may reach only some of the ranks.
    const bool interrupted = Ranks(options_.team).any(Console::interrupted());
    if (!is_first_rank()) return {.text = {}, .json = {}, .interrupted = interrupted};
    const std::filesystem::path aside = output_.string() + ".partial";
    const auto path = interrupted && is_worth_keeping(output_) ? aside : output_;
    model.save(path);
    if (interrupted) {
      console.notice(
          "interrupted",
          fmt::format("Interrupted{}. Run the same command with --resume to go on.",
                      path == aside ? fmt::format(", so {} is as it was", output_.string()) : ""));
    } else if (!options_.checkpoint.empty()) {
      for (const auto& done : {options_.checkpoint, aside}) std::filesystem::remove(done);
    }

    auto json = with_verdict(nlohmann::json::parse(model.describe()), model.summary());
    json["output"] = path.string();
    return {.text = fmt::format("{}Wrote {}\n", as_flags(report::verdict_text(model.summary())),
                                path.string()),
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
    if (check.data_energy)
      line.update({{"data_energy", or_null(check.data_energy)},
                   {"sample_energy", or_null(check.sample_energy)}});
    if (log_descriptor_) log_descriptor_->write(line.dump() + '\n');
    if (!log_descriptor_ && !(log_stream_ << line << '\n' << std::flush))
      throw bad_input("cannot write {}. Free some space, and pass --resume.", log_.string());
  }

  std::vector<std::filesystem::path> files_;
  std::filesystem::path validation_;
  std::optional<std::int64_t> most_rows_;
  std::filesystem::path labels_;
  std::filesystem::path output_;
  std::filesystem::path log_;
  std::ofstream log_stream_;
  std::optional<AtomicFile> log_descriptor_;
  bool has_images_ = false;
  bool is_earlier_run_ = false;  // Whether it resumes a checkpoint of format 1 or 2.
  io::Forms old_forms_;          // Of the model that it starts from.
  ReadOptions reading_;
  TrainOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace ergon::cli
