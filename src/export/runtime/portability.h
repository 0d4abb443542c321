#ifndef ERGON_PORTABILITY_H
#define ERGON_PORTABILITY_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

// A model's namespace may have a name that <string.h> would take, such as index.
#ifdef __GNUC__
#define ERGON_COPY __builtin_memcpy
#else
#include <string.h>
#define ERGON_COPY memcpy
#endif

#ifndef ERGON_ALIGNED
#ifdef __GNUC__
#define ERGON_ALIGNED __attribute__((aligned(64)))
#else
#define ERGON_ALIGNED
#endif
#endif

#ifndef ERGON_FUNCTION
#ifdef __GNUC__
#define ERGON_MAY_BE_UNUSED __attribute__((unused))
#define ERGON_ALWAYS_INLINE __attribute__((always_inline))
#else
#define ERGON_MAY_BE_UNUSED
#define ERGON_ALWAYS_INLINE
#endif
#if defined(__cplusplus) && \
    (__cplusplus >= 201703L || (defined(_MSVC_LANG) && _MSVC_LANG >= 201703L))
#define ERGON_CPP17
#define ERGON_FUNCTION inline
#define ERGON_TABLE inline constexpr
#else
#define ERGON_FUNCTION ERGON_MAY_BE_UNUSED static inline
#define ERGON_TABLE ERGON_MAY_BE_UNUSED static const
#endif
#endif

// Before a loop whose steps do not depend on each other, and before a short one inside that.
#if defined(__GNUC__) && !defined(__clang__)
#define ERGON_INDEPENDENT _Pragma("GCC ivdep")
#define ERGON_UNROLLED _Pragma("GCC unroll 16")
#else
#define ERGON_INDEPENDENT
#define ERGON_UNROLLED
#endif

// Four values side by side. Left to find vectors by themselves, some compilers run along the wrong
// axis of a product.
#ifdef __GNUC__
typedef double ErgonVector __attribute__((vector_size(32), aligned(8), may_alias));
#define ERGON_EACH_VECTOR(step) step(0) step(4) step(8) step(12)
#define ERGON_VECTOR_AT(values) {(values)[0], (values)[1], (values)[2], (values)[3]}
#else
typedef double ErgonVector;
// clang-format off
#define ERGON_EACH_VECTOR(step) \
  step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7) \
  step(8) step(9) step(10) step(11) step(12) step(13) step(14) step(15)
// clang-format on
#define ERGON_VECTOR_AT(values) (values)[0]
#endif

// `ERGON_WIDE(name, (parameters), (arguments))` defines `name` from `name_loops`. On x86-64 it has
// a copy for AVX2. `ERGON_WIDEST` adds one for AVX-512, which it leaves alone on the early
// processors that it slows.
#define ERGON_CALLING(name, loops, parameters, arguments) \
  ERGON_FUNCTION void name parameters { loops arguments; }
#if defined(__GNUC__) && defined(__OPTIMIZE__) && defined(__x86_64__) && !defined(__AVX2__) && \
    !defined(ERGON_NO_DISPATCH)
// clang-format off
#define ERGON_CHOOSING(name, loops, instructions, has_them, other, parameters, arguments) \
  __attribute__((target(instructions))) ERGON_CALLING(name##_own, loops, parameters, arguments) \
  ERGON_CALLING(name, ((has_them) ? name##_own : (other)), parameters, arguments)
#define ERGON_UP_TO_AVX2(name, loops, parameters, arguments) \
  ERGON_CALLING(name##_plain, loops, parameters, arguments) \
  ERGON_CHOOSING(name, loops, "avx2,fma", __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"), \
                 name##_plain, parameters, arguments)
#define ERGON_WIDE(name, parameters, arguments) ERGON_UP_TO_AVX2(name, name##_loops, parameters, arguments)
#define ERGON_WIDEST(name, parameters, arguments) \
  ERGON_UP_TO_AVX2(name##_narrower, name##_loops, parameters, arguments) \
  ERGON_CHOOSING(name, name##_loops, "avx512f,avx512dq,avx512vl,fma", __builtin_cpu_supports("avx512vbmi"), \
                 name##_narrower, parameters, arguments)
// clang-format on
#else
#define ERGON_WIDE(name, parameters, arguments) \
  ERGON_CALLING(name, name##_loops, parameters, arguments)
#define ERGON_WIDEST ERGON_WIDE
#endif

#endif

// A missing cell is NaN, and these options let a compiler assume that no value is.
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(_M_FP_FAST)
#error "This model gives wrong numbers under -ffast-math, -Ofast or /fp:fast."
#error "Compile this file with -fno-fast-math or /fp:precise."
#endif
