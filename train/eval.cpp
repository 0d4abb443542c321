#include <cmath>

#include "core/errors.hpp"
#include "ergon/model.hpp"
#include "io/batches.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class EvalCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.input("data", data_, "The table, whose columns are matched by name");
    arguments.output("-o,--output", output_, "Write each row's energy, log_density and p_value",
                     /*required=*/false);
    arguments.flag("--score", score_, "Also write the log-density's gradient, as score_<column>");
    arguments.text_format(format_);
  }

  Outcome run(Console& console) override {
    if (score_ && output_.empty())
      throw bad_input("--score adds columns to the rows file. Name one with -o.");
    const auto model = Model::load(model_);
    const auto& log_z = model.summary().log_z;
    io::RowReader reader(data_, model.columns(), format_);
    Console::catch_interrupts();
    const auto writer = output_.empty() ? nullptr : io::open_writer(output_);

    std::int64_t rows = 0;
    double total = 0;
    while (const auto block = reader.next()) {
      const auto energy = model.energy(block->rows);
      reader.require_finite(energy);
      const auto log_density = -energy - (log_z.trusted ? log_z.value : NAN);
      if (writer) {
        auto values = at::stack({energy, log_density, model.p_value(block->rows)}, 1);
        if (score_) values = at::cat({values, model.score(block->rows)}, 1);
        writer->write(*io::to_batch(output_columns(model), values));
      }
      rows += energy.size(0);
      total += scalar(log_density.sum());
      console.step("scoring rows", rows);
    }
    if (writer) writer->commit();
    for (const auto& notice : reader.notices()) console.notice(notice);

    const double mean = total / static_cast<double>(rows);
    return {
        .text = log_z.trusted
                    ? fmt::format("{} rows, mean log-likelihood {:.4f} nats a row (log Z is good "
                                  "to ± {:.4f})\n",
                                  rows, mean, log_z.error)
                    : fmt::format(
                          "{} rows. There is no likelihood: log Z cannot be trusted, because {}.\n",
                          rows, log_z.doubt),
        .json = {{"rows", rows},
                 {"log_likelihood", log_z.trusted ? nlohmann::json(mean) : nlohmann::json()},
                 {"log_z", log_z.value},
                 {"log_z_error", log_z.error}}};
  }

 private:
  [[nodiscard]] std::vector<std::string> output_columns(const Model& model) const {
    std::vector<std::string> names{"energy", "log_density", "p_value"};
    if (!score_) return names;
    for (const auto& column : model.columns()) names.push_back("score_" + column);
    return names;
  }

  std::filesystem::path model_;
  std::filesystem::path data_;
  std::filesystem::path output_;
  bool score_ = false;
  TextFormat format_;
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace ergon::cli
