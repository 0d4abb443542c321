#pragma once

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "archive/script_potential.hpp"
#include "ergon/train.hpp"
#include "io/batches.hpp"
#include "io/cells/personal.hpp"
#include "io/stream.hpp"
#include "io/table_reader.hpp"
#include "python/binding/handle.hpp"

// Models of a table's rows.
namespace ergon::python {

inline constexpr const char* kStream = "arrow_array_stream";

/// Through Arrow's C interface. None is no table.
inline io::Input input_of(nb::handle table) {
  if (table.is_none()) return {};
  const auto capsule = table.attr("__arrow_c_stream__")();
  auto* const stream = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), kStream));
  if (stream == nullptr) throw nb::python_error();
  return {.path = "X", .batches = io::check(arrow::ImportRecordBatchReader(stream), "X")};
}

/// Keeps what a job writes, for Arrow to take in Python.
struct Results final : io::TableWriter {
  void write(const arrow::RecordBatch& batch) override { batches.push_back(batch.Slice(0)); }
  void commit() override {}

  [[nodiscard]] nb::capsule stream() const {
    auto own = std::make_unique<ArrowArrayStream>();
    io::check(arrow::ExportRecordBatchReader(
                  io::check(arrow::RecordBatchReader::Make(batches), "X"), own.get()),
              "X");
    return {own.release(), kStream, [](void* kept) noexcept {
              const std::unique_ptr<ArrowArrayStream> left(static_cast<ArrowArrayStream*>(kept));
              if (left->release != nullptr) left->release(left.get());
            }};
  }

  arrow::RecordBatchVector batches;
};

inline std::vector<std::string> texts_of(const Notices& notices) {
  return {notices.begin(), notices.end()};
}

/// `reading` has the options of the program's reader. Every column is modelled, unless it is
/// personal.
inline Handle train_table(nb::handle table, const nb::dict& reading, const nb::dict& format,
                          const nb::dict& training, std::vector<double> weights,
                          std::vector<double> groups, std::optional<int> threads,
                          nb::handle listener) {
  auto how = options_from<ReadOptions>(reading);
  how.format = options_from<TextFormat>(format);
  auto options = options_from<TrainOptions>(training);
  auto source = io::open_batches(input_of(table).batches, "X", how.format);
  options.progress = telling(listener);
  options.weights = std::move(weights);
  // The caller says which targets are categories, which the reader would guess.
  options.targets = std::exchange(how.targets, {});
  options.continuous = how.continuous;
  options.order = how.order;
  options.group = how.group;
  options.groups = std::move(groups);
  options.time = how.time;
  options.series = how.series;
  how.columns = source->heading().columns;
  how.all_columns = true;
  return {.model = released(threads, [&] {
            const auto read = io::read_whole(std::move(source), how);
            ProgressReporter(options.progress, nullptr).report_notices(read.notices);
            options.columns = read.columns;
            options.levels = read.levels;
            options.dates = read.dates;
            options.forms = read.forms;
            const auto own = take_own_potential(options);
            return (own ? train(read.rows, own, options) : train(read.rows, options)).model;
          })};
}

/// The cells of the model's columns, or only of its inputs, and any notices.
inline nb::tuple encode(const Handle& handle, nb::handle table, bool inputs_only,
                        const nb::dict& format) {
  const auto how = options_from<TextFormat>(format);
  const auto& model = handle.rows();
  const auto input = input_of(table);
  const auto read = released(handle.threads, [&] {
    return io::read_rows(
        input, model,
        inputs_only ? model.stored().inputs() : at::arange(std::ssize(model.columns())), how);
  });
  return nb::make_tuple(as_array(read.rows), texts_of(read.notices));
}

/// As the column was written in training. NaN becomes None.
inline std::vector<std::optional<std::string>> spell(const Handle& handle,
                                                     const std::string& column,
                                                     const std::vector<double>& values) {
  const auto& model = handle.rows();
  const auto form = io::Forms::from(model.stored().forms).of(column);
  const auto spelling = io::spelling_of(form, std::ranges::count(model.dates(), column) > 0,
                                        at::tensor(values), form.has_decimal_comma ? ',' : '.');
  std::vector<std::optional<std::string>> cells(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isnan(values[i])) cells[i] = spelling(values[i]);
  }
  return cells;
}

/// The rows of `eval`. For a log, also the episodes that closed, those that are open, and the
/// next `state`, which is JSON.
inline nb::tuple evaluate_table(const Handle& handle, nb::handle table, double rate, bool blames,
                                const std::string& state, const nb::dict& format,
                                nb::handle listener) {
  EvaluateJob job;
  job.format = options_from<TextFormat>(format);
  const auto rows = std::make_shared<Results>();
  job.data = input_of(table);
  job.writer = rows;
  job.rate = rate;
  job.explain = blames;
  Monitoring monitoring{.state = nlohmann::json::parse(state)};
  if (handle.rows().is_log()) job.monitoring = &monitoring;
  check_option(rate_option(job.rate));
  released(handle.threads,
           [&] { return evaluate(handle.model, job, {telling(listener), nullptr}); });
  if (job.monitoring == nullptr) return nb::make_tuple(*rows, nb::none(), nb::none(), state);
  Results closed;
  Results open;
  closed.write(*monitoring.closed);
  open.write(*monitoring.open);
  return nb::make_tuple(*rows, closed, open, monitoring.state.dump());
}

/// Makes a method of `work(model, x, arguments...)`, which gives a tensor.
template <class... Arguments, class Work>
auto on_rows(Work work) {
  return [work](const Handle& handle, const Matrix& x, Arguments... arguments) {
    return as_array(released(handle.threads, [&] {
      return Tensor(std::invoke(work, handle.rows(), as_tensor(x), arguments...));
    }));
  };
}

inline void bind_rows(nb::module_& module, nb::class_<Handle>& handle) {
  module.def("train", train_table, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg());
  module.def("is_personal", [](const std::string& name, const std::vector<std::string>& cells) {
    return io::is_personal(name, cells);
  });
  module.def("remedies", [](std::string_view text) { return Notice({}, text).remedies(); });
  nb::class_<Results>(module, "Results")
      .def(
          "__arrow_c_stream__",
          [](const Results& self, nb::handle /*schema*/) { return self.stream(); },
          nb::arg("requested_schema").none() = nb::none());
  handle.def("encode", encode)
      .def("spell", spell)
      .def("log_prob", on_rows(&Model::log_prob))
      .def("p_value", on_rows(&Model::p_value))
      .def("anomaly", on_rows(&Model::anomaly))
      .def("quantiles", on_rows<std::vector<double>>(&Model::quantiles))
      .def("effects", on_rows(&Model::explain))
      .def("sample_targets", on_rows<std::uint64_t>(&Model::sample_targets))
      .def("sample",
           on_rows<std::int64_t, std::uint64_t>(
               [](const Model& model, const Tensor& given, std::int64_t count, std::uint64_t seed) {
                 return given.isnan().all().item<bool>() ? model.sample(count, seed)
                                                         : model.sample(count, given, seed);
               }))
      .def("impute", on_rows<double>([](const Model& model, const Tensor& x, double level) {
             const auto filled = model.impute(x, level);
             return at::stack({filled.mean, filled.low, filled.high}, 1);
           }))
      .def("completions",
           on_rows<std::int64_t, std::uint64_t>([](const Model& model, const Tensor& x,
                                                   std::int64_t count, std::uint64_t seed) {
             require_cells(x, model.columns(), model.levels(), "sample",
                           model.stored().scores_unseen_levels);
             auto generator = seeded_generator(seed);
             return model.stored().to<Completing>("draw cells").completions(x, count, generator);
           }))
      .def("imputation_doubts",
           [](const Handle& self, const Matrix& x) {
             return texts_of(self.rows()
                                 .stored()
                                 .to<Completing>("fill in cells")
                                 .imputation_doubts(as_tensor(x)));
           })
      .def("forecast", on_rows<std::string>([](const Model& model, const Tensor& inputs,
                                               const std::string& estimate) {
             const auto x = model.stored().with_inputs(inputs);
             require_cells(x, model.columns(), model.levels(), "predict", /*allows_unseen=*/true);
             const auto& predictor = model.stored().to<Forecasting>("predict");
             const auto forecast = predictor.forecast(x, {}, estimator_named(estimate));
             return at::column_stack(
                 {predictor.outside_column(x), forecast.estimates, forecast.probabilities});
           }))
      .def("evaluate", evaluate_table);
}

}  // namespace ergon::python
