#include <cmath>

#include "core/errors.hpp"
#include "ergon/model.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/table_writer.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

constexpr std::int64_t kBlockRows = 1 << 14;

class SampleCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.row_count(rows_);
    arguments.output("-o,--output", output_, "The table to write; - is standard output");
    arguments.option("--given", given_, "Draw from the conditional density: column=value,...");
    arguments.seed(seed_);
  }

  Outcome run(Console& console) override {
    const auto model = Model::load(model_);
    const auto given = given_row(model.columns());
    Console::catch_interrupts();
    const auto writer = io::open_writer(output_);
    auto generator = seeded_generator(seed_);
    for (std::int64_t done = 0; done < rows_; done += kBlockRows) {
      console.step("drawing rows", done, rows_);
      const auto count = std::min(kBlockRows, rows_ - done);
      const auto seed = next_seed(generator);
      const auto draws =
          given_.empty() ? model.sample(count, seed) : model.sample(count, given, seed);
      writer->write(*io::to_batch(model.columns(), draws));
    }
    writer->commit();
    return {.text = fmt::format("Wrote {} rows to {}\n", rows_, output_.string()),
            .json = {{"rows", rows_}, {"columns", model.columns()}, {"output", output_.string()}}};
  }

 private:
  [[nodiscard]] Tensor given_row(const std::vector<std::string>& columns) const {
    std::vector<std::string> names;
    std::vector<double> values;
    for (const std::string_view pair : given_) {
      const auto sign = pair.rfind('=');
      const auto value = sign == std::string_view::npos
                             ? std::nullopt
                             : io::parse_number(io::trim(pair.substr(sign + 1)), {});
      if (!value || !std::isfinite(*value)) {
        throw bad_input("--given takes column=number, with a decimal point, but got {}.",
                        io::in_quotes(pair));
      }
      names.emplace_back(pair.substr(0, sign));
      values.push_back(*value);
    }
    std::vector<double> row(columns.size(), NAN);
    const auto positions = io::require_columns(columns, names, "the model");
    for (std::size_t i = 0; i < positions.size(); ++i) row[positions[i]] = values[i];
    return at::tensor(row);
  }

  std::vector<std::string> given_;
  std::filesystem::path model_;
  std::filesystem::path output_;
  std::int64_t rows_ = 1000;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_sample_command() { return std::make_unique<SampleCommand>(); }

}  // namespace ergon::cli
