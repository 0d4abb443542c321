#include <cmath>

#include "archive/parts.hpp"
#include "archive/stored_model.hpp"
#include "core/device.hpp"
#include "core/errors.hpp"
#include "core/rows.hpp"
#include "ergon/model.hpp"
#include "io/batches.hpp"
#include "io/sequence_check.hpp"
#include "io/sequences.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "report/label_scores.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"
#include "train/eval_images.hpp"

namespace ergon::cli {
namespace {

struct Totals {
  std::int64_t rows = 0;
  std::int64_t impossible = 0;
  std::int64_t incomplete = 0;
  std::int64_t empty = 0;
  double weight = 0;
  double log_likelihood = 0;
};

/// A row's likelihood is of the cells that it has, so gaps shift the mean.
void tell_of_gaps(const Totals& totals, Console& console) {
  if (totals.empty > 0)
    console.notice(fmt::format("The mean leaves out {} of {} rows, which have no values.",
                               totals.empty, totals.rows));
  if (totals.incomplete > totals.empty)
    console.notice(fmt::format(
        "{} of {} rows have missing cells, so the mean is not comparable with that of whole rows.",
        totals.incomplete - totals.empty, totals.rows));
}

Outcome summarise(const Totals& totals, const LogZ& log_z) {
  const double mean = totals.log_likelihood / totals.weight;
  auto text = fmt::format("{} rows, mean log-likelihood {:.4f} nats a row", totals.rows, mean);
  if (log_z.error > 0) text += fmt::format(" (log Z is good to ± {:.4f})", log_z.error);
  if (totals.impossible > 0)
    text = fmt::format(
        "{} rows. The likelihood is zero: the model rules out {} of them. Fitting with a prior "
        "prevents that.",
        totals.rows, totals.impossible);
  if (!log_z.trusted)
    text = fmt::format("{} rows. There is no likelihood: log Z cannot be trusted, because {}.",
                       totals.rows, log_z.doubt);
  return {.text = text + "\n",
          .json = {{"rows", totals.rows},
                   {"impossible_rows", totals.impossible},
                   {"log_likelihood", log_z.trusted && totals.impossible == 0 ? nlohmann::json(mean)
                                                                              : nlohmann::json()},
                   {"log_z", log_z.value},
                   {"log_z_error", log_z.error},
                   {"log_z_trusted", log_z.trusted}}};
}

class EvalCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "The model file");
    arguments.input("data", data_,
                    "A table, whose columns are matched by name; or images, or sequences");
    arguments.output("-o,--output", output_, "Write each row's energy, log_density and p_value",
                     /*required=*/false);
    arguments.flag("--score", score_, "Also write the log-density's gradient, as score_<column>");
    arguments.option("--weights", weights_, "A column that says how many times each row counts");
    arguments.device(device_);
    arguments.text_format(format_);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    if (score_ && output_.empty())
      throw bad_input("--score adds columns to the rows file. Name one with -o.");
    const auto loaded = load_model(model_, find_device(device_));
    if (!output_.empty()) io::require_table_name(output_);
    if (const auto* model = std::get_if<Model>(&loaded)) return evaluate(*model, console);
    arguments.refuse({"--score", "--weights", "Reading"},
                     "is for tables, but " + what_it_is(model_, loaded));
    if (const auto* tagger = std::get_if<Tagger>(&loaded)) return evaluate(*tagger, console);
    return evaluate_images(std::get<ImagePrior>(loaded), data_, output_, console);
  }

 private:
  Outcome evaluate(const Tagger& tagger, Console& console) const {
    io::SequenceCheck check(tagger);
    auto reader = io::open_sequences(data_, tagger, /*needs_labels=*/true);
    report::TaggingScores scores(tagger);
    std::vector<double> log_probs;
    for (Sequence sequence; reader.next(sequence);) {
      log_probs.push_back(scores.add(sequence));
      check.add(sequence, reader.rows());
      console.step("scoring sequences", std::ssize(log_probs));
    }
    for (const auto& notice : check.notices()) console.notice(notice);
    if (!output_.empty())
      write_table(output_, {"energy", "log_density"},
                  at::stack({-at::tensor(log_probs), at::tensor(log_probs)}, 1));
    return {.text = scores.text(/*by_label=*/true), .json = scores.json()};
  }

  Outcome evaluate(const Model& model, Console& console) const {
    const auto* crf = dynamic_cast<const CrfModel*>(&Parts::of(model));
    chains::Scorecard card;
    const auto& log_z = model.summary().log_z;
    auto reader = io::open_rows(data_, model, format_, weights_);
    const auto continuous = continuous_columns(model.levels());
    if (const auto notice = reader.uncounted_notice()) console.notice(*notice);
    Console::catch_interrupts();
    const auto writer = output_.empty() ? nullptr : io::open_writer(output_);

    Totals totals;
    while (const auto block = reader.next()) {
      const auto energy = model.energy(block->rows);
      // Only a category can be ruled out.
      const auto is_impossible = (energy == INFINITY) & (continuous.numel() < block->rows.size(1));
      reader.require_finite(energy.masked_fill(is_impossible, 0));
      const auto log_density = -energy - (log_z.trusted ? log_z.value : NAN);
      if (writer) {
        auto values =
            at::stack({energy, log_density, Parts::of(model).p_value_at(block->rows, energy)}, 1);
        if (score_)
          values = at::cat({values, model.score(block->rows).index_select(1, continuous)}, 1);
        writer->write(*io::to_batch(output_columns(model), values));
      }
      if (crf != nullptr) report::score_labels(*crf, *block, card);
      totals.rows += energy.size(0);
      totals.impossible += (is_impossible & (block->weights > 0)).sum().item<std::int64_t>();
      const auto is_empty = block->rows.isnan().all(1);
      totals.incomplete += incomplete_rows(block->rows).numel();
      totals.empty += is_empty.sum().item<std::int64_t>();
      const auto weights = block->weights.masked_fill(is_empty, 0);
      totals.weight += scalar(weights.sum());
      totals.log_likelihood += scalar(log_density.masked_fill(is_impossible, 0).dot(weights));
      console.step("scoring rows", totals.rows);
    }
    if (totals.weight == 0)
      throw bad_input("every row is empty or has a weight of 0, so there is no mean.");
    if (writer) writer->commit();
    for (const auto& notice : reader.notices()) console.notice(notice);
    tell_of_gaps(totals, console);
    auto outcome = summarise(totals, log_z);
    if (crf != nullptr) {
      outcome.text += report::scores_text(card, /*by_label=*/true);
      outcome.json.update(report::to_json(card));
    }
    return outcome;
  }

  [[nodiscard]] std::vector<std::string> output_columns(const Model& model) const {
    std::vector<std::string> names{"energy", "log_density", "p_value"};
    if (!score_) return names;
    for (std::size_t j = 0; j < model.columns().size(); ++j) {
      if (model.levels()[j].empty()) names.push_back("score_" + model.columns()[j]);
    }
    return names;
  }

  std::string device_ = "cpu";
  std::filesystem::path model_;
  std::filesystem::path data_;
  std::filesystem::path output_;
  bool score_ = false;
  std::string weights_;
  TextFormat format_;
};

}  // namespace

std::unique_ptr<Command> make_eval_command() { return std::make_unique<EvalCommand>(); }

}  // namespace ergon::cli
