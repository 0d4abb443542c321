#include "tests/support/support.hpp"

#include <cstdlib>

#include "core/files.hpp"
#include "io/toy.hpp"
#include "models/registry.hpp"

namespace ergon::test {

testing::AssertionResult near(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.sizes() != expected.sizes()) {
    return testing::AssertionFailure()
           << c10::str("shapes ", actual.sizes(), " and ", expected.sizes());
  }
  const auto wanted = expected.to(at::kDouble);
  const double worst = scalar(((actual.to(at::kDouble) - wanted).abs() / (1 + wanted.abs())).max());
  if (worst <= tolerance) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "off by " << worst << ", above " << tolerance
                                     << (actual.numel() <= 16 ? c10::str("\n", actual) : "");
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == Error::Kind::bad_input ? error.what() : "(an error of another kind)";
  }
  return "(no error)";
}

Tensor toy_rows(std::string_view name, std::int64_t count, std::uint64_t seed) {
  auto generator = seeded_generator(seed);
  return io::find_toy(name).draw(count, generator);
}

Tensor gaussian_rows(const Tensor& mean, const Tensor& covariance, std::int64_t count,
                     std::uint64_t seed) {
  const auto noise = at::randn({count, mean.size(0)}, seeded_generator(seed), at::kDouble);
  return mean + noise.mm(at::linalg_cholesky(covariance.to(at::kDouble)).t());
}

std::shared_ptr<Potential> perturbed_potential(std::string_view name, std::int64_t inputs,
                                               const std::vector<std::int64_t>& hidden) {
  auto generator = seeded_generator(7);
  const auto roots = at::randn({3, inputs, inputs}, generator, at::kDouble) / std::sqrt(2 * inputs);
  const MixtureParameters base{
      .weights = at::tensor({0.5, 0.3, 0.2}),
      .means = at::randn({3, inputs}, generator, at::kDouble),
      .covariances = roots.bmm(roots.transpose(1, 2)) + 0.3 * at::eye(inputs)};
  auto potential = find_potential(name).make(
      {.architecture = {.potential = std::string(name), .inputs = inputs, .hidden = hidden},
       .base = std::make_shared<GaussianMixture>(base),
       .generator = generator});
  const at::NoGradGuard no_grad;
  for (const auto& parameter : potential->parameters()) {
    parameter.add_(at::randn(parameter.sizes(), generator), 0.1);
  }
  return potential;
}

const Model& moons_model() {
  static const auto model =
      train(toy_rows("moons", 3000),
            {.columns = {"x", "y"}, .base = "gaussian", .hidden = {64, 64}, .steps = 500})
          .model;
  return model;
}

std::function<Tensor(const Tensor&)> isotropic_energy(double variance) {
  return [variance](const Tensor& x) { return x.square().sum(1) / (2 * variance); };
}

double step(Sampler& sampler, const Target& target, Tensor& x, Generator& generator) {
  ChainState state{.position = x};
  const auto info = sampler.step(target, state, generator);
  x = state.position;
  return info.acceptance;
}

Scratch::Scratch() {
  auto pattern = (std::filesystem::temp_directory_path() / "ergon-test-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::read(const std::string& name) const {
  return read_file(path_ / name, UINT32_MAX);
}

std::filesystem::path Scratch::write(const std::string& name, std::string_view bytes) const {
  write_file(path_ / name, bytes);
  return path_ / name;
}

}  // namespace ergon::test
