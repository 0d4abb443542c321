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

// `ERGON_WIDE(name, (parameters), (arguments))` defines `name` from `name_loops`. On x86-64 it has
// copies for AVX2 and for AVX-512, which it leaves alone on the early processors that it slows.
#if defined(__GNUC__) && defined(__x86_64__) && !defined(__AVX2__) && !defined(ERGON_NO_DISPATCH)
#define ERGON_WIDE(name, parameters, arguments)                                                \
  __attribute__((target("avx2,fma"))) ERGON_FUNCTION void name##_avx2 parameters {             \
    name##_loops arguments;                                                                    \
  }                                                                                            \
  __attribute__((                                                                              \
      target("avx512f,avx512dq,avx512vl,fma"))) ERGON_FUNCTION void name##_avx512 parameters { \
    name##_loops arguments;                                                                    \
  }                                                                                            \
  ERGON_FUNCTION void name parameters {                                                        \
    if (__builtin_cpu_supports("avx512vbmi"))                                                  \
      name##_avx512 arguments;                                                                 \
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))                  \
      name##_avx2 arguments;                                                                   \
    else                                                                                       \
      name##_loops arguments;                                                                  \
  }
#else
#define ERGON_WIDE(name, parameters, arguments) \
  ERGON_FUNCTION void name parameters { name##_loops arguments; }
#endif

#endif

// A missing cell is NaN, and these options let a compiler assume that no value is.
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(_M_FP_FAST)
#error "This model gives wrong numbers under -ffast-math, -Ofast or /fp:fast."
#error "Compile this file with -fno-fast-math or /fp:precise."
#endif
