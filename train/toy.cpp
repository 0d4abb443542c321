#include "io/toy.hpp"

#include "io/batches.hpp"
#include "io/table_writer.hpp"
#include "io/toy_logs.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

constexpr std::int64_t kBlockRows = 1 << 16;

class ToyCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    auto names = io::toy_names();
    std::ranges::copy(io::toy_log_names(), std::back_inserter(names));
    arguments.positional("name", name_, names, "A distribution of points, or a machine's log");
    arguments.row_count(rows_);
    arguments.output("-o,--output", output_, "The table to write; - is standard output");
    arguments.add(seed_option(seed_));
  }

  Outcome run(const Arguments& /*arguments*/, Console& console) override {
    const auto log = io::find_toy_log(name_);
    const auto draw = [&](std::int64_t count, Generator& generator) {
      if (log) return log->draw(count, generator);
      const auto toy = io::find_toy(name_);
      const auto points = toy.draw(count, generator);
      return std::pair(points, toy.log_density(points));
    };
    auto columns = log ? log->columns : std::vector<std::string>{"x", "y", "z", "height"};
    if (!log) columns.resize(io::find_toy(name_).columns);
    Console::catch_interrupts();
    const auto writer = io::open_writer(output_);
    // Not the stream that the other commands would use on this data.
    auto generator = seeded_generator(seed_ ^ UINT32_MAX);
    double likelihood = 0;
    for (std::int64_t done = 0; done < rows_; done += kBlockRows) {
      if (done > 0) console.reporter().step("drawing rows", done, rows_);
      const auto [rows, log_densities] = draw(std::min(kBlockRows, rows_ - done), generator);
      likelihood += scalar(log_densities.sum()) / static_cast<double>(rows_);
      writer->write(*io::to_batch(columns, rows, {}, {"time"}));
    }

    writer->commit();
    return {
        .text = fmt::format("Wrote {} rows to {}; their true mean log-likelihood is {:.4f}\n",
                            rows_, output_.string(), likelihood),
        .json = {{"rows", rows_}, {"log_likelihood", likelihood}, {"output", output_.string()}}};
  }

 private:
  std::string name_;
  std::filesystem::path output_;
  std::int64_t rows_ = 10000;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_toy_command() { return std::make_unique<ToyCommand>(); }

}  // namespace ergon::cli
