#include "models/image_registry.hpp"

namespace ergon {
namespace {

// The scales are near their maximum-likelihood values on photographs.
constexpr double kVariationScale = 20;
constexpr double kTikhonovScale = 60;
constexpr double kRounding = 0.003;  // Of total variation's corner at zero.

/// The squared length of each pixel's forward differences.
Tensor squared_slopes(const Tensor& x) {
  return at::constant_pad_nd(x.diff(1, 3).square(), {0, 1}) +
         at::constant_pad_nd(x.diff(1, 2).square(), {0, 0, 0, 1});
}

struct TotalVariation final : Potential {
  Tensor forward(const Tensor& x) override {
    return kVariationScale * (squared_slopes(x) + kRounding * kRounding).sqrt().sum({1, 2, 3});
  }
};

struct Tikhonov final : Potential {
  Tensor forward(const Tensor& x) override {
    return kTikhonovScale * squared_slopes(x).sum({1, 2, 3});
  }
};

template <class Fixed>
ImagePotentialKind fixed_kind(std::string_view name) {
  const auto make = [](std::int64_t, Generator&) -> std::shared_ptr<Potential> {
    return std::make_shared<Fixed>();
  };
  return {.name = name, .make = make, .is_fixed = true, .is_local = true, .crop = 58};
}

}  // namespace

ImagePotentialKind total_variation() { return fixed_kind<TotalVariation>("tv"); }
ImagePotentialKind tikhonov() { return fixed_kind<Tikhonov>("tikhonov"); }

}  // namespace ergon
