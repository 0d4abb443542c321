// The operators that are more than an expression. Each header has its own copy, under its own
// prefix.
#ifndef ergon_operators_h
#define ergon_operators_h

#include "portability.h"

// With no branch, so that a compiler can make vectors of them.
ERGON_FUNCTION double ergon_larger(double a, double b) {
  const double either = a < b ? b : a;
  return isnan(b) ? b : either;
}
ERGON_FUNCTION double ergon_smaller(double a, double b) {
  const double either = b < a ? b : a;
  return isnan(b) ? b : either;
}

// How many of some rising knots are under `value`, or with `or_equal` at most it. NaN is over all.
ERGON_FUNCTION double ergon_search(const double* knots, int count, int step, double value,
                                   int or_equal) {
  int first = 0;
  for (int half = count / 2; half > 0; count -= half, half = count / 2) {
    const double knot = knots[(ptrdiff_t)(first + half) * step];
    const int is_before = or_equal ? value < knot : value <= knot;
    first += is_before ? 0 : half;
  }
  const double last = knots[(ptrdiff_t)first * step];
  return first + !(or_equal ? value < last : value <= last);
}

// Writes the `kept` smallest values in rising order. NaN is the largest.
ERGON_FUNCTION void ergon_smallest(const double* values, int count, int step, double* smallest,
                                   int kept) {
  for (int k = 0; k < kept; ++k) smallest[k] = (double)NAN;
  for (int i = 0; i < count; ++i, values += step) {
    int k = kept - 1;
    if (*values >= smallest[k] || isnan(*values)) continue;
    for (; k > 0 && !(smallest[k - 1] <= *values); --k) smallest[k] = smallest[k - 1];
    smallest[k] = *values;
  }
}

// The functions below take so many values together.
enum { ergon_lanes = 16 };

// Named values, unlike an array's, stay in registers.
// clang-format off
#define ergon_begin(k) ErgonVector left##k = {0}; ErgonVector right##k = {0};
#define ergon_add(k) { \
    const ErgonVector left = ERGON_VECTOR_AT(lefts + (k)); \
    const ErgonVector right = ERGON_VECTOR_AT(rights + (k)); \
    left##k += left * input, right##k += right * input; \
  }
#define ergon_end(k) *(ErgonVector*)(sums + (k)) = left##k, *(ErgonVector*)(sums + ergon_lanes + (k)) = right##k;

// A row times a matrix, which is kept as panels of 32 columns. `spans` has the first row of each
// panel that is not all zeros, and how many are kept from there, so a triangle costs half. `y` has
// room for whole panels.
//
// Weights that were trained in float32 may have the right half of each panel in floats. To widen
// those takes about as long as to read doubles, and a processor does both at once.
#define ergon_define_product(name, pointer) \
  ERGON_ALWAYS_INLINE ERGON_FUNCTION void name##_loops( \
      const double* x, int step, const double* lefts, pointer rights, const int* spans, double* y, int count) { \
    for (double* sums = y; sums < y + count; sums += ergon_lanes + ergon_lanes, spans += 2) { \
      ERGON_EACH_VECTOR(ergon_begin) \
      for (int i = spans[0]; i < spans[0] + spans[1]; ++i, lefts += ergon_lanes, rights += ergon_lanes) { \
        const double input = x[(ptrdiff_t)i * step]; \
        ERGON_EACH_VECTOR(ergon_add) \
      } \
      ERGON_EACH_VECTOR(ergon_end) \
    } \
  } \
  ERGON_WIDE(name, \
             (const double* x, int step, const double* lefts, pointer rights, const int* spans, double* y, int count), \
             (x, step, lefts, rights, spans, y, count))
ergon_define_product(ergon_product_of_float, const float*)
ergon_define_product(ergon_product_of_double, const double*)

// The rest are on values that fill whole lanes, and replace each. They leave far ones to libm.
ERGON_ALWAYS_INLINE ERGON_FUNCTION int ergon_are_within(const double* values, int count, double reach) {
  // clang-format on
  double misses[ergon_lanes] = {0};
  for (const double* x = values; x < values + count; x += ergon_lanes) {
    for (int k = 0; k < ergon_lanes; ++k) misses[k] = fabs(x[k]) < reach ? misses[k] : 1;
  }
  uint64_t bits[ergon_lanes];
  uint64_t any = 0;
  ERGON_COPY(bits, misses, sizeof bits);
  for (int k = 0; k < ergon_lanes; ++k) any |= bits[k];
  return any == 0;
}

// Taylor's series, times a power of 2 that is made from its bits.
ERGON_ALWAYS_INLINE ERGON_FUNCTION double ergon_near_exp(double x) {
  const int biased = (int)(x * 1.4426950408889634 + 1023.5);
  const int64_t bits = (int64_t)biased << 52;
  const double t = x - 0.6931471805599453 * (biased - 1023);
  const double u = t * t;
  const double v = u * u;
  const double rest = 1 / 40320.0 + t * (1 / 362880.0) + u * (1 / 3628800.0 + t * (1 / 39916800.0));
  double scale = 0;
  ERGON_COPY(&scale, &bits, sizeof scale);
  return scale * (1 + t + u * (1 / 2.0 + t * (1 / 6.0)) +
                  v * (1 / 24.0 + t * (1 / 120.0) + u * (1 / 720.0 + t * (1 / 5040.0)) + v * rest));
}

// Taylor's series within half a turn of 0.
ERGON_ALWAYS_INLINE ERGON_FUNCTION double ergon_near_sin(double x) {
  const double t = x - 6.283185307179586 * ((int)(x * 0.15915494309189535 + 200.5) - 200);
  const double u = t * t;
  const double v = u * u;
  const double rest = 1 / 355687428096e3 - u * (1 / 121645100408832e3) +
                      v * (1 / 5109094217170944e4 - u * (1 / 2585201673888497664e4));
  return t * (1 - u * (1 / 6.0) +
              v * (1 / 120.0 - u * (1 / 5040.0) +
                   v * (1 / 362880.0 - u * (1 / 39916800.0) +
                        v * (1 / 6227020800.0 - u * (1 / 1307674368e3) + v * rest))));
}

// clang-format off
#define ergon_define_function(name, reach, when_near, when_far) \
  ERGON_ALWAYS_INLINE ERGON_FUNCTION void name##_loops(double* values, int count) { \
    if (!ergon_are_within(values, count, reach)) { \
      for (int k = 0; k < count; ++k) { \
        const double x = values[k]; \
        values[k] = (when_far); \
      } \
      return; \
    } \
    for (double* lanes = values; lanes < values + count; lanes += ergon_lanes) { \
      for (int k = 0; k < ergon_lanes; ++k) { \
        const double x = lanes[k]; \
        lanes[k] = (when_near); \
      } \
    } \
  } \
  ERGON_WIDEST(name, (double* values, int count), (values, count))
ergon_define_function(ergon_exp, 700, ergon_near_exp(x), exp(x))
ergon_define_function(ergon_sigmoid, 700, 1 / (1 + ergon_near_exp(-x)), 1 / (1 + exp(-x)))
ergon_define_function(ergon_sin, 1000, ergon_near_sin(x), sin(x))

#endif
