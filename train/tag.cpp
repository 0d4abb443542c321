#include <arrow/record_batch.h>

#include "archive/parts.hpp"
#include "core/deadline.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "graphical/crf_model.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/sequence_check.hpp"
#include "io/sequences.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "services/model_file.hpp"
#include "train/command.hpp"

namespace ergon::cli {
namespace {

class TagCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.input("model", model_, "A CRF's model file");
    arguments.input("data", data_,
                    "In the format that it was fitted on; its own labels are not used");
    arguments.output("-o,--output", output_,
                     "Where to write; by default standard output. For sequences, .csv, .tsv and "
                     ".parquet give a table",
                     /*required=*/false);
    arguments.flag("--marginals", marginals_, "Also give each label's probability at each place");
    arguments.flag("--probability", probability_,
                   "Also give the probability of the best labels as a whole");
    arguments.text_format(format_);
  }

  Outcome run(const Arguments& arguments, Console& console) override {
    const auto model = load_model(model_);
    if (!std::holds_alternative<Model>(model))
      arguments.refuse({"Reading"}, "is for tables, but " + what_it_is(model_, model));
    Console::catch_interrupts();
    auto json = std::visit([&](const auto& loaded) { return tag(loaded, console); }, model);
    json["output"] = output_.string();
    return {.text = fmt::format("Tagged {} {}\n", json["rows"].dump(),
                                json.contains("items") ? "sequences" : "rows"),
            .json = json};
  }

 private:
  /// A label on each line, after any columns that it came from, and an empty line at the end.
  [[nodiscard]] std::string as_text(const Tagging& tagging, const std::vector<std::string>& labels,
                                    const notation::SequenceReader& reader) const {
    auto text = probability_ ? fmt::format("@probability\t{:.6g}\t{:.10g}\n",
                                           std::exp(tagging.log_prob), tagging.log_prob)
                             : "";
    for (std::size_t t = 0; t < tagging.labels.size(); ++t) {
      if (!reader.rows().empty()) text += fmt::format("{}\t", fmt::join(reader.rows()[t], "\t"));
      text += tagging.labels[t];
      for (std::size_t k = 0; k < labels.size() && marginals_; ++k)
        text += fmt::format("\t{}:{:.6g}", labels[k], tagging.marginals[t][k]);
      text += '\n';
    }
    return text + '\n';
  }

  void write_rows(io::TableWriter& writer, const Tagging& tagging,
                  const std::vector<std::string>& labels, std::int64_t sequence) const {
    std::vector<std::string> columns{"sequence", "item", "label"};
    if (probability_) columns.insert(columns.end(), {"probability", "log_probability"});
    for (std::size_t k = 0; k < labels.size() && marginals_; ++k)
      columns.push_back("p_" + labels[k]);
    std::vector<double> cells;
    for (std::size_t t = 0; t < tagging.labels.size(); ++t) {
      const auto label = std::ranges::find(labels, tagging.labels[t]) - labels.begin();
      cells.insert(cells.end(), {static_cast<double>(sequence), static_cast<double>(t + 1),
                                 static_cast<double>(label)});
      if (probability_) cells.insert(cells.end(), {std::exp(tagging.log_prob), tagging.log_prob});
      if (marginals_)
        cells.insert(cells.end(), tagging.marginals[t].begin(), tagging.marginals[t].end());
    }
    writer.write(*io::to_batch(columns, at::tensor(cells).view({-1, std::ssize(columns)}),
                               {{}, {}, labels}));
  }

  nlohmann::json tag(const Tagger& tagger, Console& console) const {
    io::SequenceCheck check(tagger);
    auto reader = io::open_sequences(data_, tagger, /*needs_labels=*/false);
    const auto name = lower_case(output_.string());
    const bool is_table = name.ends_with(".csv") || name.ends_with(".tsv") ||
                          name.ends_with("sv.gz") || !io::is_text_format(output_);
    if (!is_table && name.ends_with(".gz"))
      throw bad_input("tagged text is not compressed. Leave -o out, and pipe it through gzip.");
    const auto table = is_table ? io::open_writer(output_) : nullptr;
    const auto file = is_table ? nullptr : std::make_unique<AtomicFile>(output_);
    const auto labels = tagger.labels();
    std::int64_t count = 0;
    std::size_t items = 0;
    double seconds = 0;
    for (Sequence sequence; reader.next(sequence); items += sequence.items.size()) {
      const double started = Deadline::now();
      const auto tagging = marginals_ || probability_
                               ? tagger.explain(sequence.items)
                               : Tagging{.labels = tagger.tag(sequence.items), .marginals = {}};
      seconds += Deadline::now() - started;
      check.add(sequence, reader.rows());
      console.step("tagging", ++count);
      is_table ? write_rows(*table, tagging, labels, count)
               : file->write(as_text(tagging, labels, reader));
    }
    is_table ? table->commit() : file->commit();
    for (const auto& notice : check.notices()) console.notice(notice);
    return {{"rows", count}, {"items", items}, {"seconds", {{"tagging", seconds}}}};
  }

  nlohmann::json tag(const ImagePrior& /*prior*/, Console& /*console*/) const {
    throw bad_input("{} is a prior over images, and not a CRF.", model_.string());
  }

  nlohmann::json tag(const Model& model, Console& console) const {
    const auto* crf = dynamic_cast<const CrfModel*>(&Parts::of(model));
    if (crf == nullptr)
      throw bad_input("{} is not a CRF. To fill in its columns, use impute.", model_.string());
    const auto inputs = at::ones({std::ssize(model.columns())}, at::kBool)
                            .index_fill_(0, crf->labels, false)
                            .nonzero()
                            .flatten();
    graphs::Variables features;
    for (const auto j : values_of<std::int64_t>(inputs)) {
      features.names.push_back(model.columns()[j]);
      features.levels.push_back(model.levels()[j]);
    }
    io::RowReader reader(data_, features.names, format_, features.levels);
    reader.allow_unseen_levels();

    const auto labels = crf->variables();
    auto columns = labels.names;
    for (const auto* name : {"probability", "log_probability"}) {
      if (probability_) columns.push_back(io::unused_name(name, columns));
    }
    for (std::size_t v = 0; v < labels.names.size() && marginals_; ++v) {
      for (const auto& level : labels.levels[v])
        columns.push_back(io::unused_name(fmt::format("p_{}_{}", labels.names[v], level), columns));
    }
    const auto writer = io::open_writer(output_);
    std::int64_t count = 0;
    while (const auto block = reader.next()) {
      const auto x = at::full({block->rows.size(0), std::ssize(model.columns())}, NAN, at::kDouble)
                         .index_copy_(1, inputs, block->rows);
      reader.require_finite(crf->design(x).mm(crf->weights));
      const auto best = model.best(x);
      std::vector parts{best.index_select(1, crf->labels)};
      if (probability_) {
        const auto log_probs = model.log_prob(best).unsqueeze(1);
        parts.insert(parts.end(), {log_probs.exp(), log_probs});
      }
      if (marginals_) parts.push_back(crf->marginals(x));
      writer->write(*io::to_batch(columns, at::cat(parts, 1), labels.levels));
      console.step("tagging", count += x.size(0));
    }
    writer->commit();
    for (const auto& notice : reader.notices()) console.notice(notice);
    return {{"rows", count}};
  }

  std::filesystem::path model_;
  std::filesystem::path data_;
  std::filesystem::path output_ = "-";
  bool marginals_ = false;
  bool probability_ = false;
  TextFormat format_;
};

}  // namespace

std::unique_ptr<Command> make_tag_command() { return std::make_unique<TagCommand>(); }

}  // namespace ergon::cli
