#pragma once

#include <nlohmann/json.hpp>

#include "core/user_code.hpp"
#include "ergon/potential.hpp"

// What training does for a potential that the user wrote.
namespace ergon {

/// Module::to would convert indices and masks too.
inline void set_type(const Potential& potential, at::ScalarType type) {
  for (const auto& [name, tensor] : tensors_of(potential)) {
    if (tensor.is_floating_point()) tensor.set_data(tensor.to(type));
  }
}

/// Puts it in float32 and eval mode, since chains and log Z need one fixed function.
inline std::shared_ptr<Potential> adopt(std::shared_ptr<Potential> potential) {
  if (!potential) throw bad_input("the potential is null.");
  if (trainable_parameters(*potential).empty())
    throw bad_input(
        "the potential has nothing to train. Register its parameters; or if a model has taken it "
        "over, make a new one.");
  set_type(*potential, at::kFloat);
  potential->eval();
  return potential;
}

/// `probe` has three rows or more.
inline void check_potential(const std::function<Tensor(const Tensor&)>& potential,
                            const Tensor& probe) {
  const auto energy_of = [&](const Tensor& rows) {
    return call_users("the potential", potential, rows);
  };
  const auto energy = energy_of(probe);
  if (energy.sizes() != at::IntArrayRef{probe.size(0)})
    throw bad_input("the potential must give one energy a row, but {} rows gave {}.",
                    c10::str(probe.sizes()), c10::str(energy.sizes()));
  if (!energy.requires_grad())
    throw bad_input("the potential's energy does not depend on its parameters.");
  // Far above float32's rounding, which differs with the size of a batch.
  constexpr double kRounding = 1e-3;
  const auto again = energy_of(probe.slice(0, 1)).detach();
  const auto before = energy.slice(0, 1).detach();
  const auto allowed = kRounding * (1 + energy.detach().abs().max());
  if (again.sizes() != before.sizes() || ((again - before).abs() > allowed).any().item<bool>())
    throw bad_input(
        "the potential gives a row another energy in another batch. It must not draw random "
        "numbers, or mix the rows of a batch, as x.mean(0) does.");
}

inline void check_potential(Potential& potential, const Tensor& probe) {
  check_potential(std::bind_front(&Potential::forward, &potential), probe);
}

/// What a checkpoint knows it by.
inline nlohmann::json parameter_shapes(const Potential& potential) {
  auto shapes = nlohmann::json::array();
  for (const auto& parameter : trainable_parameters(potential))
    shapes.push_back(parameter.sizes().vec());
  return shapes;
}

}  // namespace ergon
