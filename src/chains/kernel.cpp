#include "chains/kernel.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "chains/kernel.cpp"
#include <hwy/foreach_target.h>
// These must follow it.
#include <hwy/cache_control.h>
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ergon::chains::kernel::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<double, kWidest> kDoubles;
constexpr std::size_t kLanes = hn::MaxLanes(kDoubles);

HWY_INLINE void add_scaled(double scale, const double* from, std::size_t size, double* to) {
  const auto factor = hn::Set(kDoubles, scale);
  for (std::size_t k = 0; k < size; k += kLanes)
    hn::StoreU(hn::MulAdd(factor, hn::LoadU(kDoubles, from + k), hn::LoadU(kDoubles, to + k)),
               kDoubles, to + k);
}

/// Calls `visit(run, value, the offset of its item's row)` for each attribute.
template <class Visit>
HWY_INLINE void each_run(const Weights& weights, const SequenceView& sequence, const double* target,
                         const Visit& visit) {
  // Most attributes are rare, so their runs and their weights are seldom in cache.
  constexpr std::size_t kAhead = 12;
  const auto* runs = weights.states.data();
  const auto* attributes = sequence.attributes;
  for (std::size_t t = 0; t < sequence.length(); ++t) {
    for (auto i = sequence.starts[t]; i < sequence.starts[t + 1]; ++i) {
      if (i + 2 * kAhead < sequence.starts.back()) {
        hwy::Prefetch(&runs[attributes[i + 2 * kAhead]]);
        hwy::Prefetch(target + runs[attributes[i + kAhead]].first);
        hwy::Prefetch(weights.cells.data() + runs[attributes[i + kAhead]].first);
      }
      visit(runs[attributes[i]], sequence.values != nullptr ? sequence.values[i] : 1.0,
            t * weights.stride);
    }
  }
}

void add_scores(const Weights& weights, const SequenceView& sequence, double* rows) {
  const auto* values = weights.values.data();
  const auto* cells = weights.cells.data();
  each_run(weights, sequence, values,
           [&](Weights::Run run, double value, std::size_t row) HWY_ATTR {
             if (run.count == weights.stride) {
               add_scaled(value, values + run.first, run.count, rows + row);
               return;
             }
             for (auto i = run.first; i < run.first + run.count; ++i)
               rows[row + cells[i]] += value * values[i];
           });
}

void add_rows(const Weights& weights, const SequenceView& sequence, const double* rows,
              double* gradient) {
  const auto* cells = weights.cells.data();
  each_run(weights, sequence, gradient,
           [&](Weights::Run run, double value, std::size_t row) HWY_ATTR {
             if (run.count == weights.stride) {
               add_scaled(value, rows + row, run.count, gradient + run.first);
               return;
             }
             for (auto i = run.first; i < run.first + run.count; ++i)
               gradient[i] += value * rows[row + cells[i]];
           });
}

void exponentiate(std::span<double> values) {
  for (std::size_t k = 0; k < values.size(); k += kLanes) {
    const auto floored = hn::Max(hn::LoadU(kDoubles, &values[k]), hn::Set(kDoubles, -300));
    hn::StoreU(hn::Exp(kDoubles, floored), kDoubles, &values[k]);
  }
}

void multiply(Shape shape, const double* row, const double* matrix, double* out) {
  for (std::size_t k = 0; k < shape.stride; k += kLanes) {
    auto sum = hn::Zero(kDoubles);
    for (std::size_t j = 0; j < shape.labels; ++j)
      sum = hn::MulAdd(hn::Set(kDoubles, row[j]),
                       hn::LoadU(kDoubles, matrix + j * shape.stride + k), sum);
    hn::StoreU(sum, kDoubles, out + k);
  }
}

void maximise(Shape shape, const double* row, const double* matrix, double* out) {
  for (std::size_t k = 0; k < shape.stride; k += kLanes) {
    auto top = hn::Neg(hn::Inf(kDoubles));
    for (std::size_t j = 0; j < shape.labels; ++j)
      top = hn::Max(top, hn::Add(hn::Set(kDoubles, row[j]),
                                 hn::LoadU(kDoubles, matrix + j * shape.stride + k)));
    hn::StoreU(top, kDoubles, out + k);
  }
}

void add_outer(Shape shape, const double* left, const double* right, double* matrix) {
  for (std::size_t j = 0; j < shape.labels; ++j)
    add_scaled(left[j], right, shape.stride, matrix + j * shape.stride);
}

}  // namespace
}  // namespace ergon::chains::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::chains::kernel {

HWY_EXPORT(add_scores);
HWY_EXPORT(add_rows);
HWY_EXPORT(exponentiate);
HWY_EXPORT(multiply);
HWY_EXPORT(maximise);
HWY_EXPORT(add_outer);

void add_scores(const Weights& weights, const SequenceView& sequence, double* rows) {
  HWY_DYNAMIC_DISPATCH(add_scores)(weights, sequence, rows);
}

void add_rows(const Weights& weights, const SequenceView& sequence, const double* rows,
              double* gradient) {
  HWY_DYNAMIC_DISPATCH(add_rows)(weights, sequence, rows, gradient);
}

void exponentiate(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentiate)(values); }

void multiply(Shape shape, const double* row, const double* matrix, double* out) {
  HWY_DYNAMIC_DISPATCH(multiply)(shape, row, matrix, out);
}

void maximise(Shape shape, const double* row, const double* matrix, double* out) {
  HWY_DYNAMIC_DISPATCH(maximise)(shape, row, matrix, out);
}

void add_outer(Shape shape, const double* left, const double* right, double* matrix) {
  HWY_DYNAMIC_DISPATCH(add_outer)(shape, left, right, matrix);
}

}  // namespace ergon::chains::kernel
#endif
