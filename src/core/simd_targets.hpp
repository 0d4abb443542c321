#pragma once

// Include this before Highway. Scalable vectors cannot sit in arrays, and the other variants add
// nothing that the kernels use.
#define HWY_DISABLED_TARGETS \
  (HWY_ALL_SVE | HWY_RVV | HWY_SSSE3 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
