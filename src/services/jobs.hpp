#pragma once

#include "core/descriptors.hpp"
#include "core/interruption.hpp"
#include "io/table_writer.hpp"
#include "report/report.hpp"
#include "services/load.hpp"
#include "services/shared_output.hpp"

namespace ergon {

// Whole jobs, each on any kind of model. One that does not suit the model says so.

/// A job's result, for a person and for a program.
struct Outcome {
  std::string text;
  nlohmann::json json;
  bool interrupted = false;
  bool had_bad_input = false;  ///< Which the job went on past.
};

/// Lets a job stop within a block of rows. A live one answers the rows that it has read.
inline Interruption stopping_with(ProgressReporter& reporter, bool is_live = false) {
  return Interruption([&reporter, is_live] {
    if (!is_live && reporter.poll()) reporter.step({}, 0);
  });
}

/// The input and output of a job that reads data, and writes something for each row, sequence or
/// image.
struct DataJob {
  io::Input data;
  std::filesystem::path output;
  std::shared_ptr<io::TableWriter> writer;  ///< For a table, in place of `output`.
  TextFormat format;

  [[nodiscard]] bool has_output() const { return writer || !output.empty(); }
  [[nodiscard]] std::shared_ptr<io::TableWriter> open_output(char delimiter = ',',
                                                             bool is_live = false) const {
    if (data.team != nullptr) return open_shared_writer(output, Ranks(data.team));
    return writer ? writer : io::open_writer(output, delimiter, is_live);
  }

  /// Rows from a pipe are answered as they come.
  [[nodiscard]] bool is_piped() const { return !data.batches && is_pipe(data.path); }
};

/// What a caller keeps between the batches of a log, and what it gets of each.
struct Monitoring {
  nlohmann::json state;                                  ///< Null at first.
  std::shared_ptr<arrow::RecordBatch> closed = nullptr;  ///< Episodes.
  std::shared_ptr<arrow::RecordBatch> open = nullptr;
};

struct EvaluateJob : DataJob {
  bool score = false;
  std::string weights;
  std::optional<double> rate;
  bool explain = false;
  std::vector<std::string> keep;
  std::filesystem::path episodes;
  std::filesystem::path state;
  std::filesystem::path map;         ///< Of where each image is strange.
  std::string incidents;             ///< A column that marks them.
  Monitoring* monitoring = nullptr;  ///< In place of `episodes` and `state`.

  [[nodiscard]] bool is_live() const { return is_piped() || !state.empty(); }
};

struct ImputeJob : DataJob {
  double level = 0.9;
};

struct PredictJob : DataJob {
  double level = 0.9;
  std::vector<double> quantiles;  ///< In place of the interval.
  std::optional<std::string> estimate;
  bool explain = false;
  std::vector<std::string> keep;
};

struct TagJob : DataJob {
  bool marginals = false;
  bool probability = false;
};

/// Only a predictor takes `data`.
struct SampleJob : DataJob {
  static constexpr std::int64_t kRows = 1000;

  std::vector<std::string> keep;
  std::vector<std::string> given;    ///< Each is column=value.
  std::optional<std::int64_t> rows;  ///< By default `kRows`, or one for each row of the data.
  std::uint64_t seed = 0;
  std::optional<std::string> sampler;  ///< By default a model draws in its own way.
};

struct ExportJob {
  std::filesystem::path output;            ///< Its ending says which route.
  std::string name_space = "ergon_model";  ///< Of a header.
  std::vector<std::int64_t> size = {};     ///< Of an image prior's images.
};

Outcome evaluate(const AnyModel& model, const EvaluateJob& job, ProgressReporter reporter);
Outcome evaluate_rows(const Model& model, const EvaluateJob& job, ProgressReporter& reporter);
Outcome evaluate_images(const ImagePrior& prior, const EvaluateJob& job,
                        ProgressReporter& reporter);
Outcome impute(const AnyModel& loaded, const ImputeJob& job, ProgressReporter reporter);
Outcome predict(const AnyModel& loaded, const PredictJob& job, ProgressReporter reporter);
Outcome tag(const AnyModel& model, const TagJob& job, ProgressReporter reporter);
Outcome sample(const AnyModel& model, const SampleJob& job, ProgressReporter reporter);
Outcome export_model(const AnyModel& model, const ExportJob& job, ProgressReporter reporter);
std::string render_report(const AnyModel& model, const report::Options& options);
Outcome write_report(const AnyModel& model, const std::filesystem::path& output,
                     const report::Options& options);
/// A model's description with the key `verdict`: its conclusion, and whether that has no
/// reservation.
nlohmann::json with_verdict(nlohmann::json description, const Summary& summary);

/// For a model that `holds_rows`.
std::string rows_notice(const AnyModel& model, std::string_view aside);

Outcome describe(const AnyModel& model, const report::Options& options);

}  // namespace ergon
