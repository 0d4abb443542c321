#include "rows/paging/symptoms.hpp"

#include "scoring/statistics.hpp"

namespace ergon {
namespace {

constexpr double kBaseRows = 200;
constexpr double kQuickRate = 0.3;
constexpr double kLowShare = 0.7;
constexpr double kSudden = 7;     // Times the latest jumps' mean size.
constexpr double kFurthest = 50;  // In peaks: how hard a wild stretch may pull at a base.

/// The parts of a state, each `[1, numbers]`.
struct State {
  // Of the deviations. The base is where they have been lately. What is held is the same, but it
  // stands still during a shift, which is so never taken for normal.
  Tensor count;
  Tensor base;
  Tensor held;
  Tensor average;
  Tensor last;
  Tensor earlier;
  Tensor lasting;
  Tensor height;  // The most that was expected of the number during that shift,
  Tensor depth;   // and how far off it was then.
  // Of the residuals.
  Tensor drift;
  Tensor size;
  // Of the values.
  Tensor value;
  Tensor frozen;
  Tensor silent;

  static constexpr std::array kParts{
      &State::count,   &State::base,    &State::held,   &State::average, &State::last,
      &State::earlier, &State::lasting, &State::height, &State::depth,   &State::drift,
      &State::size,    &State::value,   &State::frozen, &State::silent};

  static State of(const Tensor& joined) {
    State state;
    for (std::size_t i = 0; const auto& part : joined.chunk(kParts.size(), 1))
      state.*kParts[i++] = part;
    return state;
  }
  [[nodiscard]] Tensor joined() const {
    std::vector<Tensor> parts;
    parts.reserve(kParts.size());
    for (const auto part : kParts) parts.push_back(this->*part);
    return at::cat(parts, 1);
  }
};

Tensor of_run(const Tensor& rows) { return (rows + Symptoms::kNoRun * Symptoms::kNoRun).sqrt(); }

Tensor of_kind(const Tensor& all, Symptoms::Kind kind) {
  return all.slice(0, 0, -1).view({Symptoms::kKinds, -1})[kind];
}

/// The mean of a kind's two sides.
Tensor both_ways(const Tensor& all, Symptoms::Kind up) {
  return (of_kind(all, up) + of_kind(all, static_cast<Symptoms::Kind>(up + Symptoms::kTwoSided))) /
         2;
}

Tensor is_past(const Tensor& shifts, const Tensor& limits) {
  return (shifts > of_kind(limits, Symptoms::kShiftUp)) |
         (-shifts > of_kind(limits, Symptoms::kShiftDown));
}

/// How far one row may stray by chance.
Tensor row_noise(const Tensor& peaks) {
  return both_ways(peaks, Symptoms::kJumpUp).maximum(2 * both_ways(peaks, Symptoms::kShiftUp));
}

/// Half of the traffic is plain to see by day, and not at night. So a shift in a number with a
/// cycle goes on while it keeps its share of what is `expected`, or while that share is too small
/// to see.
Tensor is_in_proportion(const Symptoms& symptoms, State& state, const Tensor& expected,
                        const Tensor& gap) {
  const auto size = expected.abs();
  const auto foreseen = state.depth * size / state.height;
  const auto is_low = size < kLowShare * state.height;
  const auto goes_on =
      (gap / foreseen > 0.5) | (is_low & (foreseen.abs() < row_noise(symptoms.peaks)));
  const auto is_plain = (size >= state.height) & is_past(gap, symptoms.peaks);
  const auto is_known = state.height > 0;
  state.depth = at::where(is_plain, gap, state.depth);
  state.height = at::where(is_plain, size, state.height);
  return goes_on & is_known & (symptoms.cyclic > 0);
}

/// Takes in the deviations, and gives each shift.
Tensor follow(const Symptoms& symptoms, State& state, const Tensor& values,
              const Tensor& deviations, const Tensor& spreads, const Tensor& restarts) {
  const auto& peaks = symptoms.peaks;
  const auto is_seen = ~deviations.isnan();
  // After a gap a number may be anywhere, but a fault that was going on is still measured as
  // before.
  const auto starts_anew = restarts & symptoms.bases.isnan() & (state.lasting == 0);
  const auto is_first = is_seen & ((state.count == 0) | starts_anew);
  for (auto* part : {&state.base, &state.held, &state.average})
    *part = at::where(is_first, deviations, *part);
  for (auto* part : {&state.last, &state.earlier})
    *part = at::where(is_first | (restarts & is_seen), deviations, *part);
  state.count = (state.count * ~starts_anew + is_seen).clamp_max(kBaseRows);

  const auto latest =
      at::where(is_seen, state.average + (deviations - state.average) / spreads, state.last);
  // The median of three leaves a lone spike out.
  const auto middle =
      latest.clamp(state.last.minimum(state.earlier), state.last.maximum(state.earlier));
  state.earlier = std::exchange(state.last, latest);
  // A large shift that has plainly ended must not linger.
  const auto before = state.average - state.held;
  const auto fall = (state.average - middle) * before.sign();
  const auto has_ended = (fall > before.abs() / 2) & (fall > row_noise(peaks));
  const auto kept = at::where(has_ended, state.held, state.average);
  const auto slow = is_seen / state.count.clamp_min(1);
  state.average = kept + (middle - kept) * slow.maximum(kAverageRate * is_seen.type_as(slow));

  const auto recent = state.average - state.base;
  const auto whole = state.average - state.held;
  const auto is_going = state.lasting > 0;
  const auto keeps_share =
      is_in_proportion(symptoms, state, values - deviations + state.held, middle - state.held);
  const auto lasts =
      at::where(is_going & ~has_ended, is_past(whole, peaks), is_past(whole, symptoms.bars)) |
      (is_going & keeps_share);
  state.height = state.height * lasts;
  state.lasting = (state.lasting + 1) * lasts;
  const auto reach = kFurthest * both_ways(peaks, Symptoms::kShiftUp);
  const auto pulled = [&](const Tensor& level) {
    return level + slow * (middle - level).clamp(-reach, reach);
  };
  const auto holds = lasts & ((symptoms.wanders == 0) | (state.lasting < kBaseRows));
  state.base = pulled(state.base);
  state.held = at::where(holds, state.held, pulled(state.held));
  // A way back to normal is no shift.
  return recent.clamp(whole.clamp_max(0), whole.relu());
}

}  // namespace

Tensor Symptoms::start() const {
  auto state = State::of(centres.new_zeros({1, std::ssize(State::kParts) * numbers()}));
  state.count += kBaseRows * ~bases.isnan();
  for (auto* part : {&state.base, &state.held, &state.average, &state.last, &state.earlier})
    *part += bases.nan_to_num(0);
  state.value += NAN;
  return state.joined();
}

Tensor Symptoms::step(const Tensor& state, const Tensor& evidence) const {
  auto next = State::of(state);
  const auto parts = evidence.slice(1, 0, -2).clamp(-kNever / 10, kNever / 10).chunk(4, 1);
  const auto& values = parts[0];
  const auto& deviations = parts[1];
  const auto residuals = at::where(parts[2].isnan(), next.drift, parts[2]);
  const auto is_seen = ~values.isnan();

  // A number that is frozen, or comes back from that, has no jump or shift of its own.
  const auto is_live = (of_run(next.frozen) <= of_kind(bars, kFrozen)) & is_seen;
  const auto is_back =
      (next.lasting > 0) & (3 * (deviations - next.held).abs() < (next.average - next.held).abs());
  const auto change = residuals - next.drift;
  // A residual also jumps when another number, or a gap, throws the prediction off.
  const auto moved = residuals.abs().minimum(2 * (deviations - next.last).abs().nan_to_num(0));
  const auto jumps = change.clamp(-moved, moved) * (is_live & ~is_back);
  const auto is_sudden = jumps.abs() > kSudden * next.size;
  next.drift = next.drift + kQuickRate * change;
  next.size = next.size + kAverageRate * (jumps.abs() - next.size) * is_seen;

  const auto shifts =
      follow(*this, next, values, deviations, parts[3], evidence.slice(1, -1) > 0) * is_live;
  next.frozen = at::where(is_seen, (next.frozen + 1) * ((values == next.value) & (values != idles)),
                          next.frozen);
  next.silent = (next.silent + 1) * ~is_seen;
  next.value = at::where(is_seen, values, next.value);

  const auto ups = at::cat({jumps, shifts, (values - centres).nan_to_num(0)}, 1);
  return at::cat(
      {next.joined(), ups, -ups, of_run(at::cat({next.frozen, next.silent, next.lasting}, 1)),
       evidence.slice(1, -2, -1), is_sudden.type_as(state)},
      1);
}

}  // namespace ergon
