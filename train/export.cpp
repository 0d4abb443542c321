#include "ergon/export.hpp"

#include "core/errors.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class ExportCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.output("-o,--output", output_, "The C++17 header to write; - is standard output");
    arguments.option("--namespace", namespace_,
                     "For its functions; each model in a program needs its own");
  }

  Outcome run(const Arguments& /*arguments*/, Console& console) override {
    const auto loaded = load_model(model_);
    const auto* model = std::get_if<Model>(&loaded);
    if (model == nullptr)
      throw bad_input(
          "{}, and only a model of a table's rows can be a header. The file is TorchScript: "
          "load it with torch::jit::load.",
          what_it_is(model_, loaded));
    write_file(output_, to_header(*model, namespace_));
    if (const auto& log_z = model->summary().log_z; !log_z.trusted)
      console.notice(fmt::format("The header has no log_prob: log Z cannot be trusted, because {}.",
                                 log_z.doubt));
    return {.text = fmt::format("Wrote {}, in the namespace {}\n", output_.string(), namespace_),
            .json = {{"output", output_.string()},
                     {"namespace", namespace_},
                     {"columns", model->columns()}}};
  }

 private:
  std::filesystem::path model_;
  std::filesystem::path output_;
  std::string namespace_ = "ergon_model";
};

}  // namespace

std::unique_ptr<Command> make_export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace ergon::cli
