// What a model of a log exports: one step from a state.

#include "rows/methods.hpp"
#include "rows/history/model.hpp"

namespace ergon {
namespace {

// A state has these and then what the model remembers. A caller in another language knows the first
// four by their places.
constexpr std::array kFields{"log_density", "p_value", "anomaly", "time", "culprit", "energy"};
constexpr auto kReadings = std::ssize(kFields);
constexpr std::int64_t kTime = 3;

/// The readings and the memory after one row.
Tensor after_row(const LogModel& model, const Tensor& known, const Tensor& x, const Tensor& time) {
  const auto& past = model.past;
  const auto memory = known.slice(1, 0, past.start().size(1));
  const auto seen = model.views(model.innovations(memory, x));
  const auto averages = Calibration::averaged(known.slice(1, memory.size(1)),
                                              model.calibration->evidence(seen.residuals));
  const auto [energy, p_value, anomaly] = model.scores(seen, averages);
  const auto culprit = model.culprits(seen, averages, at::zeros({1}, at::kLong)).columns;
  return at::cat({at::stack({-energy, p_value, anomaly, time, culprit.type_as(x), energy}, 1),
                  past.filter.recurrence()(memory, past.columns.encode(x)), averages},
                 1);
}

/// After a gap the past is forgotten, and rows that a late one has skipped count as missing.
Tensor stepped(const LogModel& model, const Tensor& state, const Tensor& x) {
  const auto time = x.slice(1, 0, 1);
  const auto last_time = state.narrow(1, kTime, 1);
  const auto skipped = model.interval.skipped(time - last_time);
  const auto known = at::where(model.interval.restarts(time - last_time), model.start(),
                               state.slice(1, kReadings));
  const auto latest = at::where(time.isnan(), last_time, time).squeeze(1);
  return traced::repeat(
      SamplingInterval::kMostSkipped + 1, at::cat({state.slice(1, 0, kReadings), known}, 1),
      [&](const Tensor& before, const Tensor& i) {
        return after_row(model, before.slice(1, kReadings), x.masked_fill(i < skipped, NAN),
                         latest);
      },
      skipped + 1);
}

}  // namespace

void LogModel::trace(traced::Tracer& tracer) const {
  auto& program = tracer.program;
  describe_columns(program, *this, "The first column is the time, and NaN is a missing cell.");
  const auto first = at::constant_pad_nd(start(), {kReadings, 0}, NAN);
  program.start = to_vector(first);
  for (const auto* const name : kFields)
    program.readings.push_back({.field = name, .method = name});
  program.readings[0].method = "log_prob";
  program.readings[kTime].method.clear();
  tracer.add({.name = "step",
              .comment = "Gives the next row's anomaly score, where 2 is one normal row in a "
                         "hundred. The state then\n/// has the row's `log_density`, its `p_value`, "
                         "and the place of the column that is most at fault, `culprit`."},
             {{.role = traced::Role::state, .name = "state", .example = first},
              {.example = at::zeros({1, std::ssize(columns)}, at::kDouble)}},
             [&](const auto& in) { return stepped(*this, in[0], in[1]); });
}

}  // namespace ergon
