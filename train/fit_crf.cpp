#include "ergon/fit.hpp"
#include "evaluation/tagging_scores.hpp"
#include "io/sequences.hpp"
#include "io/stream.hpp"
#include "services/load.hpp"
#include "train/fit_outcome.hpp"

namespace ergon::cli {
namespace {

class FitCrfCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input(
        "data", data_,
        "Sequences in CRFsuite's format, or in columns with --template; or a table, with --labels");
    arguments.output("-o,--output", output_, "The model file to write");
    arguments.add_from(tagger_, {"penalty.c2", "penalty.c1", "steps", "seed"});
    arguments.add_from(table_, {"method"});
    arguments.config();

    arguments.group("Sequences");
    arguments.input("--template", template_, "A CRF++ template", /*required=*/false);
    arguments.input("--holdout", held_out_path_,
                    "Sequences to score during the fit; they do not affect it", /*required=*/false);
    arguments.add_from(tagger_, {"all_states", "all_transitions", "min_frequency", "hidden"});

    arguments.group("Tables");
    arguments.add_from(table_, {"labels", "cliques"});
    arguments.add({"columns", &reading_.columns, "The features", "all other columns"});
    arguments.add({"categorical", &reading_.categorical, "Features whose numbers are levels"});
    arguments.add({"continuous", &reading_.continuous, "Features that are numbers, not levels"});
    arguments.add_from(reading_, {"ignore", "weights"});
    arguments.text_format(reading_.format);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    table_.team = tagger_.team = join_team(data_);
    const bool is_table = !table_.labels.empty();
    if (is_table) {
      arguments.refuse({"Sequences"}, "is for sequences, but --labels makes the data a table");
    } else {
      arguments.refuse({"Tables", "--delimiter", "--decimal", "--header", "--missing",
                        "--skip-lines", "--sheet", "--date-format"},
                       "is for a table. Name its label columns with --labels");
    }
    tagger_.progress = console.callback();
    Console::catch_interrupts();
    return is_table ? fit_table(console) : fit_sequences(console);
  }

 private:
  Outcome fit_table(Console& console) {
    reading_.categorical.insert(reading_.categorical.end(), table_.labels.begin(),
                                table_.labels.end());
    if (!reading_.columns.empty())
      reading_.columns.insert(reading_.columns.begin(), table_.labels.begin(), table_.labels.end());
    FitClock clock;
    const auto table = read_table(data_, reading_);
    clock.end_reading();
    console.notice(table.notices);
    table_.columns = table.columns;
    table_.levels = table.levels;
    table_.penalty = tagger_.penalty;
    table_.steps = tagger_.steps;
    table_.forms = table.forms;
    table_.seed = tagger_.seed;
    table_.progress = tagger_.progress;
    const auto model = fit(table.rows, table.weights, table_).model;
    return save_fit(model, output_, clock);
  }

  Outcome fit_sequences(Console& console) {
    FitClock clock;
    notation::SequenceReader::Format format;
    if (!template_.empty())
      format.feature_template.emplace(tagger_.feature_template = io::read_text(template_),
                                      template_.string());
    auto reader = io::open_sequences(data_, format, reading_.format.encoding);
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
      auto other = io::open_sequences(held_out_path_, format, reading_.format.encoding);
      for (Sequence sequence; other.next(sequence);) held_out.push_back(sequence);
      tagger_.watch = [&](std::int64_t step, const Tagger& tagger) {
        console.notice("held_out_scores", fmt::format("Held out, at step {}: {}.", step,
                                                      score(tagger).text(/*by_label=*/false)));
      };
    }

    std::int64_t count = 0;
    const auto tagger = fit_tagger(
        [&](Sequence& next) {
          console.reporter().step("reading sequences", count);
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
  ReadOptions reading_{.kinds = ColumnKinds::either};
  TaggerOptions tagger_;
  FitOptions table_{.family = "crf"};
};

}  // namespace

std::unique_ptr<Command> make_fit_crf_command() { return std::make_unique<FitCrfCommand>(); }

}  // namespace ergon::cli
