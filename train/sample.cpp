#include <cmath>

#include "archive/parts.hpp"
#include "core/device.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "core/text/names.hpp"
#include "ergon/io.hpp"
#include "ergon/model.hpp"
#include "image/model.hpp"
#include "io/batches.hpp"
#include "io/images.hpp"
#include "io/levels.hpp"
#include "io/table_writer.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

constexpr std::int64_t kBlockRows = 1 << 14;

double given_value(std::string_view column, std::string_view cell,
                   const std::vector<std::string>& levels) {
  if (levels.empty()) {
    if (const auto value = io::parse_number(cell, {}); value && std::isfinite(*value))
      return *value;
    throw bad_input("--given takes column=number, with a decimal point, but {} got {}.",
                    in_quotes(column), in_quotes(cell));
  }
  if (const auto level = io::find_level(levels, cell)) return static_cast<double>(*level);
  throw bad_input("--given: {} has no level {}. The model knows {}.", in_quotes(column),
                  in_quotes(cell), list_names(levels));
}

class SampleCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.row_count(rows_);
    arguments.output("-o,--output", output_,
                     "The table to write, where - is standard output; for images a .png or .jpg "
                     "grid, or a .npy stack");
    arguments.option("--given", given_, "Draw from the conditional density: column=value,...");
    arguments.seed(seed_);
    arguments.device(device_);
  }

  Outcome run(const Arguments& /*arguments*/, Console& console) override {
    const auto loaded = load_model(model_, find_device(device_));
    if (const auto* prior = std::get_if<ImagePrior>(&loaded)) return draw_images(*prior, console);
    if (std::holds_alternative<Tagger>(loaded))
      throw bad_input(
          "{} is a chain CRF, which draws nothing. It works with tag, eval, info and report.",
          model_.string());
    const auto& model = std::get<Model>(loaded);
    const auto given = given_row(model);
    Console::catch_interrupts();
    const auto writer = io::open_writer(output_);
    auto generator = seeded_generator(seed_);
    for (std::int64_t done = 0; done < rows_; done += kBlockRows) {
      console.step("drawing rows", done, rows_);
      const auto count = std::min(kBlockRows, rows_ - done);
      const auto seed = next_seed(generator);
      const auto draws =
          given_.empty() ? model.sample(count, seed) : model.sample(count, given, seed);
      writer->write(*io::to_batch(model.columns(), draws, model.levels()));
    }
    writer->commit();
    return {.text = fmt::format("Wrote {} rows to {}\n", rows_, output_.string()),
            .json = {{"rows", rows_}, {"columns", model.columns()}, {"output", output_.string()}}};
  }

 private:
  Outcome draw_images(const ImagePrior& prior, Console& console) const {
    io::require_image_name(output_);
    if (!given_.empty())
      throw bad_input(
          "--given is for tables. To draw an image given part of it, use solve --posterior.");
    const auto& pool = Parts::of(prior).pool;
    if (rows_ > kMostPixels / pool[0].numel())
      throw bad_input("{} images would be past the limit of {} values. Draw fewer.", rows_,
                      kMostPixels);
    Console::catch_interrupts();
    auto generator = seeded_generator(seed_);
    std::vector<Tensor> blocks;
    for (std::int64_t done = 0; done < rows_; done += pool.size(0)) {
      console.step("drawing images", done, rows_);
      blocks.push_back(prior.sample(std::min(pool.size(0), rows_ - done), next_seed(generator)));
    }
    const auto images = at::cat(blocks);
    io::is_npy_name(output_) ? io::write_npy(output_, images.permute({0, 2, 3, 1}).squeeze(3))
                             : write_image(output_, io::tile(images));
    return {.text = fmt::format("Wrote {} images to {}\n", rows_, output_.string()),
            .json = {{"rows", rows_}, {"output", output_.string()}}};
  }

  [[nodiscard]] Tensor given_row(const Model& model) const {
    std::vector<std::string> names;
    std::vector<std::string_view> cells;
    for (const std::string_view pair : given_) {
      // A name or a level may have a = of its own.
      auto sign = pair.find('=');
      while (sign != pair.rfind('=') &&
             !find_column(model.columns(), pair.substr(0, sign), "the model"))
        sign = pair.find('=', sign + 1);
      if (sign == std::string_view::npos)
        throw bad_input("--given takes column=value, but got {}.", in_quotes(pair));
      names.emplace_back(pair.substr(0, sign));
      cells.push_back(trim(pair.substr(sign + 1)));
    }
    std::vector<double> row(model.columns().size(), NAN);
    const auto positions = require_columns(model.columns(), names, "the model");
    for (std::size_t i = 0; i < positions.size(); ++i)
      row[positions[i]] = given_value(names[i], cells[i], model.levels()[positions[i]]);
    return at::tensor(row);
  }

  std::vector<std::string> given_;
  std::string device_ = "cpu";
  std::filesystem::path model_;
  std::filesystem::path output_;
  std::int64_t rows_ = 1000;
  std::uint64_t seed_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_sample_command() { return std::make_unique<SampleCommand>(); }

}  // namespace ergon::cli
