#include "report/report.hpp"

#include "core/files.hpp"
#include "report/crf_report.hpp"
#include "report/image_report.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class ReportCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.input("data", options_.data,
                    "A table to compare with; by default rows that the model keeps",
                    /*required=*/false);
    arguments.output("-o,--output", output_, "The HTML file to write");
    arguments.option("--slice", options_.slice,
                     "The two columns to map; by default the most dependent pair");
    arguments.option("--weights", options_.weights,
                     "A column that says how many times each row counts");
    arguments.seed(options_.seed);
    arguments.text_format(options_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    const auto model = load_model(model_);
    if (!std::holds_alternative<Model>(model))
      arguments.refuse({"--slice", "--weights", "Reading"},
                       "is for tables, but " + what_it_is(model_, model));
    options_.title = model_.filename().string();
    options_.on_rows = [&console](std::int64_t rows) { console.step("scoring rows", rows); };
    options_.on_notice = [&console](const std::string& notice) { console.notice(notice); };
    write_file(
        output_,
        std::visit([&](const auto& loaded) { return report::render(loaded, options_); }, model));
    return {.text = fmt::format("Wrote {}\n", output_.string()),
            .json = {{"output", output_.string()}}};
  }

 private:
  std::filesystem::path model_;
  std::filesystem::path output_;
  report::Options options_;
};

}  // namespace

std::unique_ptr<Command> make_report_command() { return std::make_unique<ReportCommand>(); }

}  // namespace ergon::cli
