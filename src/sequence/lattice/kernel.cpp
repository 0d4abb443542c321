#include "sequence/lattice/kernel.hpp"

#include <array>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sequence/lattice/kernel.cpp"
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
using Vector = hn::Vec<decltype(kDoubles)>;
constexpr std::size_t kLanes = hn::MaxLanes(kDoubles);

/// Calls `visit(first column, vectors)` over a row, with as many vectors as stay in registers.
template <class Visit>
HWY_INLINE void each_block(std::size_t stride, const Visit& visit) {
  std::size_t k = 0;
  for (; k + 4 * kLanes <= stride; k += 4 * kLanes) visit(k, std::array<Vector, 4>());
  if (stride - k == 3 * kLanes) visit(k, std::array<Vector, 3>());
  if (stride - k == 2 * kLanes) visit(k, std::array<Vector, 2>());
  if (stride - k == kLanes) visit(k, std::array<Vector, 1>());
}

/// out += the sum, for i from `first` to `end`, of `factor(i)` times the row at `row(i)`.
template <class Factor, class Row>
HWY_INLINE void add_combination(std::size_t stride, std::size_t first, std::size_t end,
                                const Factor& factor, const Row& row, double* out) {
  each_block(stride, [&](std::size_t k, auto sums) HWY_ATTR {
    for (std::size_t v = 0; v < sums.size(); ++v)
      sums[v] = hn::LoadU(kDoubles, out + k + v * kLanes);
    for (auto i = first; i < end; ++i) {
      const auto scale = hn::Set(kDoubles, factor(i));
      for (std::size_t v = 0; v < sums.size(); ++v)
        sums[v] = hn::MulAdd(scale, hn::LoadU(kDoubles, row(i) + k + v * kLanes), sums[v]);
    }
    for (std::size_t v = 0; v < sums.size(); ++v)
      hn::StoreU(sums[v], kDoubles, out + k + v * kLanes);
  });
}

double value_at(const std::vector<double>& values, std::size_t i) {
  return values.empty() ? 1 : values[i];
}

/// Asks for the rows of a later item, since many are not in cache.
HWY_INLINE void fetch_ahead(Shape shape, const Terms& terms, std::size_t t, const double* values) {
  if (t + 1 >= terms.starts.size()) return;
  for (auto i = terms.starts[t]; i < terms.starts[t + 1]; ++i) {
    for (std::size_t k = 0; k < shape.stride; k += kWidest)
      hwy::Prefetch(values + terms.rows[i] + k);
  }
}

void add_scores(Shape shape, const Terms& terms, const double* weights, double* rows) {
  for (const auto& single : terms.singles) hwy::Prefetch(weights + single.place);
  for (std::size_t t = 0; t + 1 < terms.starts.size(); ++t) {
    fetch_ahead(shape, terms, t + 2, weights);
    add_combination(
        shape.stride, terms.starts[t], terms.starts[t + 1],
        [&](std::size_t i) { return value_at(terms.row_values, i); },
        [&](std::size_t i) { return weights + terms.rows[i]; }, rows + t * shape.stride);
  }
  for (std::size_t i = 0; i < terms.singles.size(); ++i)
    rows[terms.singles[i].cell] +=
        value_at(terms.single_values, i) * weights[terms.singles[i].place];
}

void add_rows(Shape shape, const Terms& terms, const double* rows, double* gradient) {
  for (std::size_t i = 0; i < terms.singles.size(); ++i)
    gradient[terms.singles[i].place] +=
        value_at(terms.single_values, i) * rows[terms.singles[i].cell];
  for (std::size_t t = 0; t + 1 < terms.starts.size(); ++t) {
    fetch_ahead(shape, terms, t + 2, gradient);
    each_block(shape.stride, [&](std::size_t k, auto slopes) HWY_ATTR {
      for (std::size_t v = 0; v < slopes.size(); ++v)
        slopes[v] = hn::LoadU(kDoubles, rows + t * shape.stride + k + v * kLanes);
      for (auto i = terms.starts[t]; i < terms.starts[t + 1]; ++i) {
        const auto scale = hn::Set(kDoubles, value_at(terms.row_values, i));
        auto* to = gradient + terms.rows[i] + k;
        for (std::size_t v = 0; v < slopes.size(); ++v)
          hn::StoreU(hn::MulAdd(scale, slopes[v], hn::LoadU(kDoubles, to + v * kLanes)), kDoubles,
                     to + v * kLanes);
      }
    });
  }
}

void exponentiate(std::span<double> values) {
  for (std::size_t k = 0; k < values.size(); k += kLanes) {
    const auto floored = hn::Max(hn::LoadU(kDoubles, &values[k]), hn::Set(kDoubles, -300));
    hn::StoreU(hn::Exp(kDoubles, floored), kDoubles, &values[k]);
  }
}

void multiply(Shape shape, const double* row, const double* matrix, double* out) {
  for (std::size_t k = 0; k < shape.stride; k += kLanes)
    hn::StoreU(hn::Zero(kDoubles), kDoubles, out + k);
  add_combination(
      shape.stride, 0, shape.labels, [&](std::size_t j) { return row[j]; },
      [&](std::size_t j) { return matrix + j * shape.stride; }, out);
}

double weigh(Shape shape, const double* odds, double* row) {
  auto sum = hn::Zero(kDoubles);
  for (std::size_t k = 0; k < shape.stride; k += kLanes)
    sum = hn::MulAdd(hn::LoadU(kDoubles, odds + k), hn::LoadU(kDoubles, row + k), sum);
  const double scale = 1 / hn::ReduceSum(kDoubles, sum);
  for (std::size_t k = 0; k < shape.stride; k += kLanes)
    hn::StoreU(hn::Mul(hn::Mul(hn::LoadU(kDoubles, odds + k), hn::LoadU(kDoubles, row + k)),
                       hn::Set(kDoubles, scale)),
               kDoubles, row + k);
  return scale;
}

double subtract_tops(Shape shape, std::span<double> rows) {
  double total = 0;
  for (auto* row = rows.data(); row < rows.data() + rows.size(); row += shape.stride) {
    auto top = hn::Set(kDoubles, row[0]);
    for (std::size_t k = 0; k < shape.labels; k += kLanes)
      top = hn::Max(top, hn::LoadNOr(top, kDoubles, row + k, shape.labels - k));
    top = hn::MaxOfLanes(kDoubles, top);
    for (std::size_t k = 0; k < shape.stride; k += kLanes)
      hn::StoreU(hn::Min(hn::Sub(hn::LoadU(kDoubles, row + k), top), hn::Zero(kDoubles)), kDoubles,
                 row + k);
    total += hn::GetLane(top);
  }
  return total;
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

void add_outer(Shape shape, std::size_t count, const double* left, const double* right,
               double* matrix) {
  for (std::size_t j = 0; j < shape.labels; ++j)
    add_combination(
        shape.stride, 0, count, [&](std::size_t t) { return left[t * shape.stride + j]; },
        [&](std::size_t t) { return right + t * shape.stride; }, matrix + j * shape.stride);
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
HWY_EXPORT(weigh);
HWY_EXPORT(subtract_tops);
HWY_EXPORT(maximise);
HWY_EXPORT(add_outer);

void add_scores(Shape shape, const Terms& terms, const double* weights, double* rows) {
  HWY_DYNAMIC_DISPATCH(add_scores)(shape, terms, weights, rows);
}

void add_rows(Shape shape, const Terms& terms, const double* rows, double* gradient) {
  HWY_DYNAMIC_DISPATCH(add_rows)(shape, terms, rows, gradient);
}

void exponentiate(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentiate)(values); }

void multiply(Shape shape, const double* row, const double* matrix, double* out) {
  HWY_DYNAMIC_DISPATCH(multiply)(shape, row, matrix, out);
}

double weigh(Shape shape, const double* odds, double* row) {
  return HWY_DYNAMIC_DISPATCH(weigh)(shape, odds, row);
}
double subtract_tops(Shape shape, std::span<double> rows) {
  return HWY_DYNAMIC_DISPATCH(subtract_tops)(shape, rows);
}
void maximise(Shape shape, const double* row, const double* matrix, double* out) {
  HWY_DYNAMIC_DISPATCH(maximise)(shape, row, matrix, out);
}

void add_outer(Shape shape, std::size_t count, const double* left, const double* right,
               double* matrix) {
  HWY_DYNAMIC_DISPATCH(add_outer)(shape, count, left, right, matrix);
}

}  // namespace ergon::chains::kernel
#endif
