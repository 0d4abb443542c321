// Random numbers in vector lanes. Highway includes this once for each instruction set.
#if defined(ERGON_NOISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef ERGON_NOISE_INL
#undef ERGON_NOISE_INL
#else
#define ERGON_NOISE_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cstdint>
#include <numbers>

#include "kernels/tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {

/// One stream for each chain of a vector: Threefry-2x32-20 (Salmon et al., 2011) on the counter
/// (chain, draw). A counter makes a chain's noise the same for any thread count and vector width.
class LaneNoise {
 public:
  LaneNoise(std::uint64_t seed, std::size_t first_chain, std::size_t first_draw)
      : keys_{static_cast<std::uint32_t>(seed), static_cast<std::uint32_t>(seed >> 32U), 0},
        first_chain_(static_cast<std::uint32_t>(first_chain)),
        draw_(static_cast<std::uint32_t>(first_draw)) {
    keys_[2] = keys_[0] ^ keys_[1] ^ 0x1BD11BDAU;
  }

  /// Standard normals in the first `rows` rows, and in one more if that number is odd. They come in
  /// pairs, by the Box-Muller transform.
  HWY_INLINE void fill_normals(const TileArray& normals, std::size_t rows, std::size_t lane) {
    for (std::size_t row = 0; row < rows; row += 2) {
      Vector first;
      Vector second;
      uniforms(first, second);
      const Vector radius = hn::Sqrt(hn::Mul(splat(-2), hn::Log(kFloats, first)));
      const Vector angle = hn::Mul(splat(2 * std::numbers::pi_v<float>), second);
      hn::SinCos(kFloats, angle, first, second);
      store(hn::Mul(first, radius), normals[row] + lane);
      store(hn::Mul(second, radius), normals[row + 1] + lane);
    }
  }

  HWY_INLINE Vector uniform() {
    Vector uniform;
    Vector spare;
    uniforms(uniform, spare);
    return uniform;
  }

  HWY_INLINE Vector log_uniform() { return hn::Log(kFloats, uniform()); }

 private:
  using Words = hn::RebindToUnsigned<Floats>;
  using Word = hn::Vec<Words>;

  template <int... kRotations>
  static HWY_INLINE void mix(Word& a, Word& b) {
    ((a = hn::Add(a, b), b = hn::Xor(hn::RotateLeft<kRotations>(b), a)), ...);
  }

  HWY_INLINE void add_key(Word& a, Word& b, std::uint32_t round) const {
    a = hn::Add(a, hn::Set(Words(), keys_[round % 3]));
    b = hn::Add(b, hn::Set(Words(), keys_[(round + 1) % 3] + round));
  }

  /// In (0, 1]. Small values keep all 32 bits, so the normals' tails reach 6.7 deviations.
  HWY_INLINE void uniforms(Vector& first, Vector& second) {
    Word a = hn::Iota(Words(), first_chain_);
    Word b = hn::Set(Words(), draw_++);
    add_key(a, b, 0);
    HWY_UNROLL(5)
    for (std::uint32_t round = 1; round <= 5; ++round) {
      if (round % 2 == 1) {
        mix<13, 15, 26, 6>(a, b);
      } else {
        mix<17, 29, 16, 24>(a, b);
      }
      add_key(a, b, round);
    }
    first = hn::MulAdd(hn::ConvertTo(kFloats, a), splat(0x1p-32F), splat(0x1p-33F));
    second = hn::MulAdd(hn::ConvertTo(kFloats, b), splat(0x1p-32F), splat(0x1p-33F));
  }

  std::array<std::uint32_t, 3> keys_;
  std::uint32_t first_chain_;
  std::uint32_t draw_;
};

}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
