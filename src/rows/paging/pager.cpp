#include "rows/paging/pager.hpp"

namespace ergon {
namespace {

/// After so many rows with nothing new, even a gradual symptom is taken for another event.
constexpr double kSettled = 8 * Paging::kQuiet;

/// `[1, symptoms]`, from a value for each number. The last symptom has 0.
Tensor for_each_kind(const Tensor& values) {
  return at::constant_pad_nd(values.repeat({1, Symptoms::kKinds}), {0, 1});
}

/// The state has the rows since a symptom last joined, the number of episodes, and each one's own.
Tensor next_episodes(const Tensor& cyclic, const Tensor& state, const Tensor& inputs) {
  const auto count = state.size(1) - 2;
  const auto numbers = count / Symptoms::kKinds;
  const auto parts = inputs.split_with_sizes({count, count, 1, numbers, 1}, 1);
  const auto& [urgencies, is_going, unlearnt, is_sudden, least] =
      std::tie(parts[0], parts[1], parts[2], parts[3], parts[4]);
  const auto highest = [](const Tensor& values) { return values.amax(1, /*keepdim=*/true); };
  const auto any = [&](const Tensor& marks) { return highest(marks.type_as(state)) > 0; };

  // A row lets go of one episode's symptoms at most, and so closes one at most.
  auto owners = state.slice(1, 2);
  const auto fading = highest(owners * (1 - is_going));
  owners = owners * ((owners != fading) | (is_going > 0));
  const auto closed = fading * ~any(owners == fading);

  const auto kinds = at::arange(count).floor_divide(numbers);
  const auto is = [&](Symptoms::Kind kind) { return kinds == static_cast<std::int64_t>(kind); };
  const auto newest = highest(owners);
  const auto by_number = [&](const Tensor& values) {
    return values.slice(1, 0, -1).view({1, Symptoms::kKinds, numbers}).amax(1);
  };
  const auto columns = for_each_kind(by_number(owners));
  const auto since = state.slice(1, 0, 1) + 1;
  const auto is_jump = is(Symptoms::kJumpUp) | is(Symptoms::kJumpDown);
  const auto is_joint = is(Symptoms::kKinds);
  const auto is_abrupt =
      is(Symptoms::kFrozen) | is(Symptoms::kSilent) | (is_jump & (for_each_kind(is_sudden) > 0));
  // In a number with a cycle, one fault shows as a new shift in each period. And the average of a
  // noisy one strays by chance.
  const auto is_further = (is(Symptoms::kShiftUp) | is(Symptoms::kShiftDown)) &
                          (for_each_kind(cyclic + by_number(owners * is_jump)) == 0);
  const auto is_apart = is_further | ((columns == 0) & ~is_joint & ~is_jump);
  const auto is_new = (urgencies >= least) & (owners == 0);
  const auto opens = any(is_new & ((newest == 0) | (is_abrupt & (since > Paging::kQuiet)) |
                                   (is_apart & (since > kSettled))));
  const auto total = state.slice(1, 1, 2) + opens;
  owners =
      at::where(is_new, at::where(opens, total, at::where(columns > 0, columns, newest)), owners);
  // Even a short run explains why its number is in an episode, and the model's alarms keep one
  // open.
  owners = at::where(is(Symptoms::kFrozen) & (owners == 0) & (urgencies >= Pager::kLeastUrgency),
                     columns, owners);
  owners = at::where(is_joint & (owners == 0) & (urgencies > 0), highest(owners), owners);
  const auto learnt = (unlearnt >= least) & (highest(owners) == 0);
  return at::cat({since * ~any(is_new), total, owners, highest(owners), total * opens, closed,
                  learnt.type_as(state), owners},
                 1);
}

}  // namespace

Pager::Urgencies Pager::urgencies(const Ticks& ticks, const Symptoms::Evidence& evidence,
                                  Scan& scan) const {
  const auto count = symptoms.count();
  const auto numbers = symptoms.numbers();
  const auto found = scan(Stage::of(symptoms, /*watches=*/true), ticks, evidence.joined())
                         .split_with_sizes({count, numbers}, 1);
  const auto judged = scan(Stage::of(peaks, /*watches=*/true), ticks, found[0]).chunk(4, 1);
  const auto& [own, is_going, unlearnt, of_spell] =
      std::tie(judged[0], judged[1], judged[2], judged[3]);
  // So that no row pages without raising an alarm.
  const auto capped = [&](const Tensor& all) {
    return at::cat({all.slice(1, 0, -1), all.slice(1, -1).minimum(evidence.anomalies)}, 1);
  };
  const auto each = capped(own);
  const auto kinds = [&](const Tensor& all, Symptoms::Kind first, Symptoms::Kind end) {
    return all.slice(1, first * numbers, end * numbers);
  };
  using enum Symptoms::Kind;
  return {
      .each = each,
      .held = at::cat({kinds(own, kJumpUp, kFrozen), kinds(unlearnt, kFrozen, kLasting),
                       kinds(of_spell, kLasting, kKinds)},
                      1),
      .inputs = at::cat({each, is_going, capped(unlearnt).amax(1, /*keepdim=*/true), found[1]}, 1)};
}

Tensor Pager::episodes(const Ticks& ticks, const Urgencies& urgencies, const Tensor& rate,
                       Scan& scan) const {
  const auto least = (-rate.log10()).clamp_min(kLeastUrgency).expand_as(ticks.paces);
  return scan({.start = [&] { return at::zeros({1, 2 + symptoms.count()}, at::kDouble); },
               .step = std::bind_front(next_episodes, symptoms.cyclic),
               .watches = true},
              ticks, at::cat({urgencies.inputs, least}, 1));
}

Tensor Pager::troubles() const {
  using enum Trouble;
  std::vector<std::int64_t> each;
  for (const auto trouble :
       {spike, shift, out_of_range, spike, shift, out_of_range, frozen, silent, shift})
    each.insert(each.end(), symptoms.numbers(), static_cast<std::int64_t>(trouble));
  return at::tensor(each);
}

}  // namespace ergon
