#include "models/image_registry.hpp"

#include "core/catalogue.hpp"

namespace ergon {

// Each is defined in a file of its own.
MakeImagePotential make_experts_potential;
MakeImagePotential make_conv_potential;
MakeImagePotential make_total_variation;
MakeImagePotential make_tikhonov;

namespace {

constexpr std::array kPotentials{
    ImagePotentialKind{.name = "experts",
                       .make = make_experts_potential,
                       .is_local = true,
                       .objective = "map",
                       .crop = 58,
                       .batch = 4,
                       .steps = 2000,
                       .learning_rate = 4e-3,
                       .dither = 0.035},
    ImagePotentialKind{.name = "conv", .make = make_conv_potential},
    ImagePotentialKind{
        .name = "tv", .make = make_total_variation, .is_fixed = true, .is_local = true, .crop = 58},
    ImagePotentialKind{
        .name = "tikhonov", .make = make_tikhonov, .is_fixed = true, .is_local = true, .crop = 58},
};

}  // namespace

ImagePotentialKind find_image_potential(std::string_view name) {
  return find_in(kPotentials, name, "potential for images");
}

std::vector<std::string> image_potential_names() { return names_in(kPotentials); }

}  // namespace ergon
