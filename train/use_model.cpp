#include "io/parquet_folder.hpp"
#include "train/command.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {
namespace {

Option incidents_option(std::string& column) {
  return {"incidents", &column,
          "Score a log's episodes against the incidents that this column marks"};
}

/// Under a launcher, the ranks share a folder's files. With any other data each works by itself.
void share_among_ranks(io::Input& data, const std::filesystem::path& model) {
  if (io::parquet_parts(data.path).empty()) return;
  data.team = join_team(data.path);
  if (data.team != nullptr)
    Ranks(data.team).require_same(read_file(model, kLargestModelBytes), "model");
}

/// A command that reads a model, and hands it to one job.
class ModelCommand : public Command {
 public:
  void declare(Arguments& arguments) final {
    arguments.input("model", path_, "The model file");
    declare_job(arguments);
  }

  Outcome run(const Arguments& arguments, Console& console) final {
    check(arguments);
    const auto model = load_model(path_, device_);
    if (!std::holds_alternative<Model>(model))
      arguments.refuse({"--score", "--slice", "--weights", "--rate", "--explain", "--keep",
                        "--episodes", "--state", "--incidents", "Reading"},
                       "is for tables, but " + what_it_is(model));
    if (!std::holds_alternative<ImagePrior>(model))
      arguments.refuse({"--map"}, "is for images, but " + what_it_is(model));
    Console::catch_interrupts();
    return run_job(model, console);
  }

 protected:
  std::filesystem::path path_;
  std::string device_ = "cpu";

 private:
  virtual void declare_job(Arguments& arguments) = 0;
  virtual void check(const Arguments& /*arguments*/) const {}
  virtual Outcome run_job(const AnyModel& model, Console& console) = 0;
};

class EvalCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", job_.data.path,
                    "A table, whose columns are matched by name; or images, or sequences");
    arguments.output(
        "-o,--output", job_.output,
        "Write each row's energy, log_density, p_value and anomaly; from a pipe, as each arrives",
        /*required=*/false);
    arguments.add(
        {"score", &job_.score, "Also write the log-density's gradient, as score_<column>"});
    auto rate = rate_option(job_.rate);
    rate.help += ". Setting it adds the column alarm";
    arguments.add(rate);
    arguments.add({"explain", &job_.explain,
                   "For each alarm, add the culprit column, its value and what was expected"});
    arguments.add({"keep", &job_.keep, "Columns of the data to copy into the rows file"});
    arguments.output("--episodes", job_.episodes,
                     "Write a row for each event in a log, or each run of alarms in a table",
                     /*required=*/false);
    arguments.output("--state", job_.state,
                     "Keep a log's state in this file, and go on from it if it is there",
                     /*required=*/false);
    arguments.output("--map", job_.map,
                     "Write where each image is strange: a .npy or .tif stack, or a .png grid",
                     /*required=*/false);
    arguments.add(incidents_option(job_.incidents));
    arguments.add(weights_option(job_.weights));
    arguments.add(device_option(device_));
    arguments.text_format(job_.format);
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    for (const auto& [flag, is_set] :
         {std::pair("--score", job_.score), std::pair("--explain", job_.explain),
          std::pair("--keep", !job_.keep.empty())}) {
      if (is_set && job_.output.empty())
        throw bad_input("{} adds columns to the rows file. Name one with -o.", flag);
    }
    share_among_ranks(job_.data, path_);
    return evaluate(model, job_, console.reporter());
  }

  EvaluateJob job_;
};

class SampleCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", job_.data.path, "For a model with a target: the rows to draw it for",
                    /*required=*/false);
    arguments.row_count(
        job_.rows,
        fmt::format(
            "How many rows; by default {}. With data, how many for each of its rows; by default 1",
            SampleJob::kRows));
    arguments.output("-o,--output", job_.output,
                     "The table to write, where - is standard output; for images a .png or .jpg "
                     "grid, or a .npy or .tif stack");
    arguments.add({"given", &job_.given,
                   "Draw from the conditional density: column=value,...; for images, label=CLASS"});
    arguments.add({"keep", &job_.keep, "Columns of the data to copy beside each draw"});
    arguments.add({"sampler", &job_.sampler,
                   "Draw a table's rows by these chains, and say how they mixed",
                   "the model's own way, which is quicker"});
    arguments.add(seed_option(job_.seed));
    arguments.add(device_option(device_));
    arguments.text_format(job_.format);
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    return sample(model, job_, console.reporter());
  }

  SampleJob job_;
};

class ImputeCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", job_.data.path, "The table, whose columns are matched by name");
    arguments.output("-o,--output", job_.output,
                     "The filled table, with <column>_low and <column>_high added");
    arguments.add(level_option(job_.level));
    arguments.text_format(job_.format);
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    return impute(model, job_, console.reporter());
  }

  ImputeJob job_;
};

class PredictCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", job_.data.path,
                    "A table with the model's inputs, which are matched by name");
    arguments.output("-o,--output", job_.output = "-",
                     "The table to write; by default standard output",
                     /*required=*/false);
    arguments.add(level_option(job_.level));
    arguments.add(
        {"quantiles", &job_.quantiles, "To write in place of the interval, such as 0.1,0.5,0.9"});
    arguments.add(estimate_option(job_.estimate));
    arguments.add({"explain", &job_.explain, "Also give the inputs that moved each estimate most"});
    arguments.add({"keep", &job_.keep, "Columns of the data to copy into the output"});
    arguments.text_format(job_.format);
  }

  void check(const Arguments& arguments) const override {
    if (!job_.quantiles.empty()) arguments.refuse({"--level"}, "has no use with --quantiles");
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    share_among_ranks(job_.data, path_);
    return predict(model, job_, console.reporter());
  }

  PredictJob job_;
};

class TagCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", job_.data.path,
                    "In the format that it was fitted on; its own labels are not used");
    arguments.output("-o,--output", job_.output = "-",
                     "Where to write; by default standard output. For sequences, .csv, .tsv and "
                     ".parquet give a table",
                     /*required=*/false);
    arguments.add(
        {"marginals", &job_.marginals, "Also give each label's probability at each place"});
    arguments.add({"probability", &job_.probability,
                   "Also give the probability of the best labels as a whole"});
    arguments.text_format(job_.format);
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    return tag(model, job_, console.reporter());
  }

  TagJob job_;
};

class ReportCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.input("data", options_.data.path, "A table, or images, to compare the model with",
                    /*required=*/false);
    arguments.output("-o,--output", output_, "The HTML file to write");
    arguments.add({"slice", &options_.slice, "The two columns to map, or the one input to follow",
                   "the most dependent pair, or the input that matters most"});
    arguments.add(rate_option(options_.rate));
    arguments.add(incidents_option(options_.incidents));
    arguments.add(weights_option(options_.weights));
    arguments.add(seed_option(options_.seed));
    arguments.text_format(options_.format);
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    options_.title = path_.filename().string();
    options_.progress = console.callback();
    return write_report(model, output_, options_);
  }

  std::filesystem::path output_;
  report::Options options_{.phrase = as_flags};
};

class ExportCommand final : public ModelCommand {
  void declare_job(Arguments& arguments) override {
    arguments.output("-o,--output", job_.output,
                     "ONNX if it ends in .onnx, a C99 header if in .h, and else a C++17 one; - is "
                     "standard output");
    arguments.add(
        {"namespace", &job_.name_space,
         "For a header's functions, or in C their prefix; each model in a program needs its own"});
    arguments.add({"size", &job_.size, "For an image prior: the images' height and width",
                   "those of its training crops"});
  }

  Outcome run_job(const AnyModel& model, Console& console) override {
    return export_model(model, job_, console.reporter());
  }

  ExportJob job_;
};

class InfoCommand final : public ModelCommand {
  void declare_job(Arguments& /*arguments*/) override {}

  Outcome run_job(const AnyModel& model, Console& /*console*/) override {
    return describe(model, {.phrase = as_flags});
  }
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<EvalCommand>(); }
std::unique_ptr<Command> make_sample_command() { return std::make_unique<SampleCommand>(); }
std::unique_ptr<Command> make_impute_command() { return std::make_unique<ImputeCommand>(); }
std::unique_ptr<Command> make_predict_command() { return std::make_unique<PredictCommand>(); }
std::unique_ptr<Command> make_tag_command() { return std::make_unique<TagCommand>(); }
std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }
std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }
std::unique_ptr<Command> make_info_command() { return std::make_unique<InfoCommand>(); }

}  // namespace ergon::cli
