#include "core/errors.hpp"
#include "ergon/fit.hpp"
#include "io/sequences.hpp"
#include "io/stream.hpp"
#include "report/tagging_scores.hpp"
#include "train/fit_outcome.hpp"
#include "train/launcher.hpp"

namespace ergon::cli {
namespace {

class FitCrfCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input(
        "data", data_,
        "Sequences in CRFsuite's format, or in columns with --template; or a table, with --labels");
    arguments.output("-o,--output", output_, "The model file to write");
    arguments.option("--c2", tagger_.penalty.c2, "The weight of the sum of squared weights");
    arguments.option("--c1", tagger_.penalty.c1,
                     "The weight of the sum of their sizes, which sets many to zero");
    arguments.choice("--method", table_.method, {"exact", "sml"},
                     "L-BFGS, or Gibbs chains; by default exact, unless a table's graph is wide");
    arguments.option("--steps", tagger_.steps,
                     "The most iterations; by default fitting stops by itself");
    arguments.config();
    arguments.seed(tagger_.seed);

    arguments.group("Sequences");
    arguments.input("--template", template_, "A CRF++ template", /*required=*/false);
    arguments.input("--holdout", held_out_path_,
                    "Sequences to score during the fit; they do not affect it", /*required=*/false);
    arguments.flag("--all-states", tagger_.all_states,
                   "A feature for every attribute and label, seen together or not");
    arguments.flag("--all-transitions", tagger_.all_transitions,
                   "Likewise for every pair of labels");
    arguments.option("--min-frequency", tagger_.min_frequency,
                     "Leave out features whose values sum to less");
    arguments.option("--hidden", tagger_.hidden,
                     "Add a network's state scores, with layers of these widths, such as 512,256");

    arguments.group("Tables");
    arguments.option("--labels", table_.labels, "The columns to predict");
    arguments.option(
        "--cliques", table_.cliques,
        "Over the labels: a list such as A:B,B:C:D, or pairs (the default), chain or grid:RxC");
    arguments.option("--columns", features_,
                     "The feature columns; by default all others, less identifiers");
    arguments.option("--ignore", reading_.ignore, "Columns to leave out");
    arguments.option("--categorical", reading_.categorical,
                     "Features to take as categorical; by default text, and up to 10 whole values");
    arguments.option("--continuous", reading_.continuous, "Features to take as continuous");
    arguments.option("--weights", reading_.weights,
                     "A column that says how many times each row counts");
    arguments.text_format(reading_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    table_.team = tagger_.team = join_team(data_);
    const bool is_table = !table_.labels.empty();
    if (is_table) {
      arguments.refuse({"Sequences"}, "is for sequences, but --labels makes the data a table");
    } else {
      arguments.refuse({"Tables", "Reading"},
                       "is for a table. Name its label columns with --labels");
    }
    tagger_.progress = [&](const Progress& progress) { return console.show(progress); };
    Console::catch_interrupts();
    return is_table ? fit_table(console) : fit_sequences(console);
  }

 private:
  Outcome fit_table(Console& console) {
    reading_.kinds = ColumnKinds::either;
    reading_.categorical.insert(reading_.categorical.end(), table_.labels.begin(),
                                table_.labels.end());
    if (!features_.empty()) {
      reading_.columns = table_.labels;
      reading_.columns.insert(reading_.columns.end(), features_.begin(), features_.end());
    }
    FitClock clock;
    const auto table = read_table(data_, reading_);
    clock.end_reading();
    for (const auto& notice : table.notices) console.notice(notice);
    table_.family = "crf";
    table_.columns = table.columns;
    table_.levels = table.levels;
    table_.penalty = tagger_.penalty;
    table_.steps = tagger_.steps;
    table_.seed = tagger_.seed;
    table_.progress = tagger_.progress;
    return save_fit(fit(table.rows, table.weights, table_).model, output_, clock);
  }

  Outcome fit_sequences(Console& console) {
    FitClock clock;
    notation::SequenceReader::Format format;
    if (!template_.empty())
      format.feature_template.emplace(tagger_.feature_template = io::read_text(template_),
                                      template_.string());
    auto reader = io::open_sequences(data_, format);
    Sequence first;
    reader.next(first);
    tagger_.template_columns = static_cast<std::int64_t>(format.columns = reader.columns());
    tagger_.method = table_.method.value_or("exact");

    std::vector<Sequence> held_out;
    const auto score = [&](const Tagger& tagger) {
      report::TaggingScores scores(tagger);
      for (const auto& sequence : held_out) scores.add(sequence);
      return scores;
    };
    if (!held_out_path_.empty() && is_first_rank()) {
      auto other = io::open_sequences(held_out_path_, format);
      for (Sequence sequence; other.next(sequence);) held_out.push_back(sequence);
      tagger_.watch = [&](std::int64_t step, const Tagger& tagger) {
        console.notice(
            fmt::format("Held out, at step {}: {}.", step, score(tagger).text(/*by_label=*/false)));
      };
    }

    std::int64_t count = 0;
    const auto tagger = fit_tagger(
        [&](Sequence& next) {
          console.step("reading sequences", count);
          clock.end_reading();
          if (count++ > 0) return reader.next(next);
          next = std::move(first);
          return true;
        },
        tagger_);
    auto outcome = save_fit(tagger, output_, clock);
    if (!held_out.empty()) {
      const auto scores = score(tagger);
      outcome.json["holdout"] = scores.json();
      outcome.text += report::as_lines({{"Held out", scores.text(/*by_label=*/false)}});
    }
    return outcome;
  }

  std::filesystem::path data_;
  std::filesystem::path output_;
  std::filesystem::path template_;
  std::filesystem::path held_out_path_;
  std::vector<std::string> features_;
  ReadOptions reading_;
  TaggerOptions tagger_;
  FitOptions table_;
};

}  // namespace

std::unique_ptr<Command> make_fit_crf_command() { return std::make_unique<FitCrfCommand>(); }

}  // namespace ergon::cli
