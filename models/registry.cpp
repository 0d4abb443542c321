#include "models/registry.hpp"

#include <array>

#include "core/catalogue.hpp"

namespace ergon {

// Each is defined in a file of its own.
MakePotential make_neural_potential;
MakePotential make_mlp_potential;
MakePotential make_gaussian_potential;
MakePotential make_mixture_potential;

namespace {

constexpr std::array kPotentials{
    PotentialKind{.name = "neural",
                  .make = make_neural_potential,
                  .takes_hidden = true,
                  .starts_at_base = true,
                  .learning_rate = 6e-3},
    PotentialKind{.name = "mlp", .make = make_mlp_potential, .takes_hidden = true},
    PotentialKind{.name = "gaussian",
                  .make = make_gaussian_potential,
                  .preprocess = "whiten",
                  .learning_rate = 1e-2},
    PotentialKind{.name = "mixture", .make = make_mixture_potential, .starts_at_base = true},
};

}  // namespace

PotentialKind find_potential(std::string_view name) {
  return find_in(kPotentials, name, "potential");
}

std::vector<std::string> potential_names() { return names_in(kPotentials); }

}  // namespace ergon
