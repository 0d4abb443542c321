#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>

#include "density/gaussian_mixture.hpp"
#include "ergon/ergon.hpp"
#include "sampling/sampler.hpp"
#include "tests/support/seeds.hpp"

namespace ergon::test {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Matches a notice.
inline auto has_code(std::string_view code) {
  return testing::Field(&Notice::code, std::string(code));
}

/// Whether every element is within `tolerance` · (1 + |expected|).
testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance);

/// The message of the bad-input error that `action` throws, or a text that says there was none.
std::string refusal(const std::function<void()>& action);

Tensor toy_rows(std::string_view name, std::int64_t count, std::uint64_t seed = 0);

/// Draws from N(`mean`, `covariance`) in float64.
Tensor gaussian_rows(const Tensor& mean, const Tensor& covariance, std::int64_t count,
                     std::uint64_t seed = 0);

/// A built-in potential over a three-component base, moved away from its starting weights.
std::shared_ptr<Potential> perturbed_potential(std::string_view name, std::int64_t inputs,
                                               const std::vector<std::int64_t>& hidden = {24, 16});

/// The default model of the moons, briefly trained, and shared between tests.
const Model& moons_model();

/// E = ½‖x‖² / variance, by autograd.
std::function<Tensor(const Tensor&)> isotropic_energy(double variance);

/// One step from `x`, which is left at its end. Gives the acceptance.
double step(Sampler& sampler, const Target& target, Tensor& x, Generator& generator);

/// A folder that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const {
    return path_ / name;
  }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string read(const std::string& name) const;
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace ergon::test
