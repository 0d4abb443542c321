#include <arrow/record_batch.h>

#include "core/deadline.hpp"
#include "graphical/exact/graphical_model.hpp"
#include "io/batches.hpp"
#include "io/columns.hpp"
#include "io/sequences.hpp"
#include "io/table_reader.hpp"
#include "io/table_writer.hpp"
#include "services/jobs.hpp"

namespace ergon {
namespace {

/// A label on each line, after any columns that it came from, and an empty line at the end.
std::string as_text(const TagJob& job, const Tagging& tagging,
                    const std::vector<std::string>& labels,
                    const notation::SequenceReader& reader) {
  auto text = job.probability ? fmt::format("@probability\t{:.6g}\t{:.10g}\n",
                                            std::exp(tagging.log_prob), tagging.log_prob)
                              : "";
  for (std::size_t t = 0; t < tagging.labels.size(); ++t) {
    if (!reader.rows().empty()) text += fmt::format("{}\t", fmt::join(reader.rows()[t], "\t"));
    text += tagging.labels[t];
    for (std::size_t k = 0; k < labels.size() && job.marginals; ++k)
      text += fmt::format("\t{}:{:.6g}", labels[k], tagging.marginals[t][k]);
    text += '\n';
  }
  return text + '\n';
}

void write_rows(const TagJob& job, io::TableWriter& writer, const Tagging& tagging,
                const std::vector<std::string>& labels, std::int64_t sequence) {
  std::vector<std::string> columns{"sequence", "item", "label"};
  if (job.probability) columns.insert(columns.end(), {"probability", "log_probability"});
  for (std::size_t k = 0; k < labels.size() && job.marginals; ++k)
    columns.push_back("p_" + labels[k]);
  std::vector<double> cells;
  for (std::size_t t = 0; t < tagging.labels.size(); ++t) {
    const auto label = std::ranges::find(labels, tagging.labels[t]) - labels.begin();
    cells.insert(cells.end(), {static_cast<double>(sequence), static_cast<double>(t + 1),
                               static_cast<double>(label)});
    if (job.probability) cells.insert(cells.end(), {std::exp(tagging.log_prob), tagging.log_prob});
    if (job.marginals)
      cells.insert(cells.end(), tagging.marginals[t].begin(), tagging.marginals[t].end());
  }
  writer.write(
      *io::to_batch(columns, at::tensor(cells).view({-1, std::ssize(columns)}), {{}, {}, labels}));
}

nlohmann::json tag_with(const Tagger& tagger, const TagJob& job, ProgressReporter& reporter) {
  io::SequenceCheck check(tagger);
  auto reader =
      io::open_sequences(job.data.path, tagger, /*needs_labels=*/false, job.format.encoding);
  const auto name = lower_case(job.output.string());
  const bool is_table = name.ends_with(".csv") || name.ends_with(".tsv") ||
                        name.ends_with("sv.gz") || !io::is_text_format(job.output);
  if (!is_table && name.ends_with(".gz"))
    throw bad_input("tagged text is not compressed. Leave -o out, and pipe it through gzip.");
  const auto table = is_table ? io::open_writer(job.output) : nullptr;
  const auto file = is_table ? nullptr : std::make_unique<AtomicFile>(job.output);
  const auto labels = tagger.labels();
  std::int64_t count = 0;
  std::size_t items = 0;
  double seconds = 0;
  for (Sequence sequence; reader.next(sequence); items += sequence.items.size()) {
    const double started = Deadline::now();
    const auto tagging = job.marginals || job.probability
                             ? tagger.explain(sequence.items)
                             : Tagging{.labels = tagger.tag(sequence.items), .marginals = {}};
    seconds += Deadline::now() - started;
    check.add(sequence, reader.rows());
    reporter.step("tagging", ++count);
    is_table ? write_rows(job, *table, tagging, labels, count)
             : file->write(as_text(job, tagging, labels, reader));
  }
  is_table ? table->commit() : file->commit();
  reporter.report_notices(check.notices());
  return {{"rows", count}, {"items", items}, {"seconds", {{"tagging", seconds}}}};
}

nlohmann::json tag_with(const ImagePrior& prior, const TagJob& /*job*/,
                        ProgressReporter& /*reporter*/) {
  throw bad_input("{}, and not a CRF.", what_it_is(prior));
}

nlohmann::json tag_with(const Model& model, const TagJob& job, ProgressReporter& reporter) {
  const auto& crf = model.stored();
  const auto& labelling = crf.to<Labelling>("tag rows");
  auto reader = io::open_inputs(job.data, model, job.format);

  const graphs::Variables labels{.names = model.targets(), .levels = crf.levels_at(crf.targets)};
  auto columns = labels.names;
  for (const auto* name : {"probability", "log_probability"}) {
    if (job.probability) columns.push_back(io::unused_name(name, columns));
  }
  for (std::size_t v = 0; v < labels.names.size() && job.marginals; ++v) {
    for (const auto& level : labels.levels[v])
      columns.push_back(io::unused_name(fmt::format("p_{}_{}", labels.names[v], level), columns));
  }
  const auto writer = job.open_output();
  std::int64_t count = 0;
  while (const auto block = reader.next()) {
    const auto x = crf.with_inputs(block->rows);
    reader.require_finite(labelling.unary_terms(x));
    const auto best = model.best(x);
    std::vector parts{best.index_select(1, crf.targets)};
    if (job.probability) {
      const auto log_probs = model.log_prob(best).unsqueeze(1);
      parts.insert(parts.end(), {log_probs.exp(), log_probs});
    }
    if (job.marginals) parts.push_back(labelling.level_probabilities(x));
    writer->write(*io::to_batch(columns, at::cat(parts, 1), labels.levels));
    reporter.step("tagging", count += x.size(0));
  }
  writer->commit();
  reporter.report_notices(reader.notices());
  return {{"rows", count}};
}

}  // namespace

Outcome tag(const AnyModel& model, const TagJob& job, ProgressReporter reporter) {
  auto json =
      std::visit([&](const auto& loaded) { return tag_with(loaded, job, reporter); }, model);
  json["output"] = job.output.string();
  return {.text = fmt::format("Tagged {} {}\n", json["rows"].dump(),
                              json.contains("items") ? "sequences" : "rows"),
          .json = json};
}

}  // namespace ergon
