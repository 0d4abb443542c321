#include "rows/paging/peaks.hpp"

#include "scoring/paging.hpp"

namespace ergon {
namespace {

// Each unit of urgency is this share of a symptom's reach. The share rises for each factor of ten
// in these, which all make chance peaks more frequent in a week.
constexpr double kMargin = 0.225;
constexpr double kForFewRows = 1.5;    // Under `kAmpleRows`.
constexpr double kForShortLog = 0.25;  // Under a week.
constexpr double kForNumbers = 0.5;
constexpr double kAmpleRows = 2000;

constexpr double kDefaultUrgency = 2;
constexpr double kGross = 6;  // Past this, urgency grows only as a logarithm.

std::int64_t numbers_of(const Tensor& symptoms) { return symptoms.size(-1) / Symptoms::kKinds; }

/// A symptom with two sides is measured by both, since one may end at a bound.
Tensor reaches(const Tensor& peaks) {
  const auto half = Symptoms::kTwoSided * numbers_of(peaks);
  const auto both = (peaks.slice(1, 0, half) + peaks.slice(1, half, 2 * half)) / 2;
  return at::cat({both, both, peaks.slice(1, 2 * half)}, 1);
}

Tensor margin(const Peaks& peaks, const Tensor& rows) {
  const auto can_jump = peaks.highest[0].slice(0, 0, numbers_of(peaks.highest)) < Symptoms::kNever;
  return kMargin * (1 + kForFewRows * (kAmpleRows / rows).log10().relu() +
                    kForShortLog * (peaks.counts[Peaks::kWeek] / rows).log10().relu() +
                    kForNumbers * can_jump.type_as(rows).sum().clamp_min(1).log10());
}

Tensor tamed(const Tensor& urgencies) {
  return urgencies.clamp(0, kGross) +
         kGross / 2 * (1 + (urgencies - kGross).relu() / (kGross / 2)).log();
}

}  // namespace

Tensor Peaks::bars() const {
  const auto third = highest.slice(0, -1);
  return (third + kDefaultUrgency * margin(*this, counts[kRows]) * reaches(third))[0];
}

/// The peaks, the height of each one's spell, the rows since it was high, and the rows so far.
Tensor Peaks::start() const {
  return at::cat({highest.flatten(), highest.new_zeros({2 * highest.size(1)}),
                  counts.slice(0, kRows, kRows + 1)})
      .unsqueeze(0);
}

Tensor Peaks::step(const Tensor& state, const Tensor& symptoms) const {
  const auto parts = state.slice(1, 0, -1).chunk(kKept + 2, 1);
  const auto& third = parts[kKept - 1];
  const auto rows = state.slice(1, -1);
  const auto trained = highest.slice(0, -1);
  const auto urgency = [&](const Tensor& values, const Tensor& peaks) {
    return (values - peaks) / reaches(peaks) / margin(*this, rows);
  };

  const auto is_high = symptoms > third;
  // A faint fault flickers about the peak. Its spell goes on while the model raises alarms.
  const auto is_last = at::arange(third.size(1)) == third.size(1) - 1;
  const auto goes_on = is_high | (is_last & (symptoms > kDefaultUrgency));
  const auto quiet = (parts[kKept + 1] + 1).clamp_max(Paging::kQuiet) * ~goes_on;
  const auto spell = parts[kKept].maximum(symptoms * is_high);
  auto ended = spell * (quiet == Paging::kQuiet);
  const auto going = spell - ended;
  std::vector<Tensor> next;
  for (const auto& peak : std::span(parts).first(kKept)) {
    const auto kept = peak.maximum(ended);
    ended = peak.minimum(ended);
    next.push_back(trained * (kept / trained).pow(std::exp2(-1 / scalar(counts[kHalfLife]))));
  }
  next.insert(next.end(),
              {going, quiet, rows + 1, tamed(urgency(symptoms, third)), (going > 0).type_as(state),
               tamed(urgency(symptoms, trained)), tamed(urgency(going, third))});
  return at::cat(next, 1);
}

}  // namespace ergon
