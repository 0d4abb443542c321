// What a model of a log exports: one step from a state.

#include "rows/methods.hpp"
#include "core/options.hpp"
#include "rows/history/scorer.hpp"

namespace ergon {
namespace {

// A state has these and then what the model remembers. A caller in another language knows them by
// their places.
constexpr std::array kFields{"log_density", "p_value", "anomaly", "time",   "culprit", "energy",
                             "episode",     "opened",  "closed",  "learnt", "kind",    "rate"};
constexpr auto kReadings = std::ssize(kFields);
constexpr std::int64_t kTime = 3;
constexpr std::int64_t kRate = 11;

/// The readings and the memory after one tick.
Tensor after_tick(const LogModel& model, const Tensor& state, const Ticks& tick) {
  StateScan scan(state.slice(1, kReadings));
  const auto pass = model.pass(tick, scan);
  const auto rate = state.narrow(1, kRate, 1);
  const auto episodes = model.pager.episodes(tick, pass.urgencies, rate, scan);
  const auto& [energy, p_value, anomaly] = pass.scores;
  const auto blame = model.culprits(pass, episodes, at::zeros({1}, at::kLong));
  const auto leading = [&](const Tensor& each) {
    return each.gather(1, blame.leading).type_as(state);
  };
  return at::cat(
      {at::stack({-energy, p_value, anomaly, tick.x.select(1, 0)}, 1), leading(blame.columns),
       energy.unsqueeze(1), episodes.slice(1, 0, Paging::kFields), leading(blame.troubles), rate,
       scan.state()},
      1);
}

Tensor stepped(const LogModel& model, const Tensor& state, const Tensor& x) {
  const auto& interval = model.interval;
  const auto time = x.slice(1, 0, 1);
  const auto last_time = state.narrow(1, kTime, 1);
  const auto step = time - last_time;
  const auto skipped = interval.skipped(step);
  return traced::repeat(
      SamplingInterval::kMostSkipped + 1, state,
      [&](const Tensor& before, const Tensor& i) {
        return after_tick(model, before,
                          {.x = at::cat({at::where(time.isnan(), last_time, time),
                                         x.slice(1, 1).masked_fill(i < skipped, NAN)},
                                        1),
                           .paces = interval.paces(step),
                           .restarts = interval.restarts(step).type_as(x),
                           .is_skipped = (i < skipped).type_as(x)});
      },
      skipped + 1);
}

}  // namespace

void LogModel::trace(traced::Tracer& tracer) const {
  auto& program = tracer.program;
  describe_columns(program, *this, "The first column is the time, and NaN is a missing cell.");
  const auto first = at::constant_pad_nd(LogScorer(*this).start(), {kReadings, 0}, NAN);
  first[0][kRate] = defaults::kRate;
  program.start = to_vector(first);
  for (const auto* const name : kFields)
    program.readings.push_back({.field = name, .method = name});
  program.readings[0].method = "log_prob";
  for (const auto own : {kTime, kRate}) program.readings[own].method.clear();
  tracer.add({.name = "step",
              .comment = "Gives the next row's anomaly score, where 2 is one normal row in a "
                         "hundred. The state then\n/// has the row's `log_density`, its `p_value`, "
                         "and the place of the column that is most at fault, `culprit`.\n/// "
                         "`opened` and `closed` number "
                         "an episode that the row opens or closes, or are 0. You may set `rate`."},
             {{.role = traced::Role::state, .name = "state", .example = first},
              {.example = at::zeros({1, std::ssize(columns)}, at::kDouble)}},
             [&](const auto& in) { return stepped(*this, in[0], in[1]); });
}

}  // namespace ergon
