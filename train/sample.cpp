#include "ergon/model.hpp"
#include "io/batches.hpp"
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
    arguments.seed(seed_);
  }

  Outcome run(Console& console) override {
    const auto model = Model::load(model_);
    Console::catch_interrupts();
    const auto writer = io::open_writer(output_);
    auto generator = seeded_generator(seed_);
    for (std::int64_t done = 0; done < rows_; done += kBlockRows) {
      console.step("drawing rows", done, rows_);
      const auto draws = model.sample(std::min(kBlockRows, rows_ - done), next_seed(generator));
      writer->write(*io::to_batch(model.columns(), draws));
    }
    writer->commit();
    return {.text = fmt::format("Wrote {} rows to {}\n", rows_, output_.string()),
            .json = {{"rows", rows_}, {"columns", model.columns()}, {"output", output_.string()}}};
  }

 private:
  std::filesystem::path model_;
  std::filesystem::path output_;
  std::int64_t rows_ = 1000;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_sample_command() { return std::make_unique<SampleCommand>(); }

}  // namespace ergon::cli
