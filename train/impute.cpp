#include "archive/parts.hpp"
#include "core/errors.hpp"
#include "graphical/crf_model.hpp"
#include "io/filled_batch.hpp"
#include "io/table_writer.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class ImputeCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.input("data", data_, "The table, whose columns are matched by name");
    arguments.output("-o,--output", output_,
                     "The filled table, with <column>_low and <column>_high added");
    arguments.option("--level", level_, "The probability that an interval holds");
    arguments.text_format(format_);
  }

  Outcome run(const Arguments& /*arguments*/, Console& console) override {
    const auto model = Model::load(model_);
    const auto* crf = dynamic_cast<const CrfModel*>(&Parts::of(model));
    io::RowReader reader(data_, model.columns(), format_, model.levels());
    Console::catch_interrupts();
    // Decimal commas need the semicolons that they came with.
    const auto writer = io::open_writer(output_, reader.heading().delimiter == ';' ? ';' : ',');

    std::int64_t rows = 0;
    std::int64_t cells = 0;
    std::int64_t impossible = 0;
    while (const auto block = reader.next()) {
      const auto imputation = model.impute(block->rows, level_);
      // A CRF fills its labels alone, and only a category can be ruled out.
      const auto filled =
          crf != nullptr ? imputation.mean.index_select(1, crf->labels) : imputation.mean;
      if (crf == nullptr && continuous_columns(model.levels()).numel() == 0) {
        impossible += filled.isnan().any(1).sum().item<std::int64_t>();
      } else {
        reader.require_finite(
            filled,
            "the model gives the row's cells no probability, or none that it can compute with");
      }
      writer->write(*io::filled_batch(reader, *block, imputation, io::is_text_format(output_)));
      rows += block->rows.size(0);
      cells += (block->rows.isnan() & imputation.mean.isfinite()).sum().item<std::int64_t>();
      console.step("filling rows", rows);
    }
    writer->commit();
    for (const auto& notice : reader.notices()) console.notice(notice);
    if (impossible > 0)
      console.notice(fmt::format(
          "{} rows are left unfilled, since the model rules out the cells that they have.",
          impossible));
    return {.text = fmt::format("Filled {} cells in {} rows, and wrote {}\n", cells, rows,
                                output_.string()),
            .json = {{"rows", rows},
                     {"filled", cells},
                     {"impossible_rows", impossible},
                     {"level", level_},
                     {"output", output_.string()}}};
  }

 private:
  std::filesystem::path model_;
  std::filesystem::path data_;
  std::filesystem::path output_;
  double level_ = 0.9;
  TextFormat format_;
};

}  // namespace

std::unique_ptr<Command> make_impute_command() { return std::make_unique<ImputeCommand>(); }

}  // namespace ergon::cli
