// With LD_PRELOAD, keeps the kernels from AVX-512. LibTorch and MKL have variables for that.

#include <hwy/targets.h>

namespace {

[[gnu::constructor]] void hold_to_avx2() { hwy::DisableTargets(HWY_AVX2 - 1); }

}  // namespace
