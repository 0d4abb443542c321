#include "core/blocks.hpp"
#include "models/given_potential.hpp"
#include "models/row_marginals.hpp"
#include "tests/support/columns.hpp"
#include "training/losses.hpp"
#include "training/objective.hpp"

namespace ergon::test {
namespace {

using Shape = ConditionalEnergy::Shape;

std::shared_ptr<ConditionalEnergy> perturbed(Shape shape) {
  auto generator = seeded_generator(0);
  shape.contexts = 2;
  shape.hidden = shape.correction_hidden = {12, 12};
  shape.members = 2;
  shape.components = 3;
  shape.strata = 64;
  shape.sharpness = 0.3;
  shape.has_linear_part = true;
  auto energy = std::make_shared<ConditionalEnergy>(shape, generator);
  const at::NoGradGuard no_grad;
  for (auto& weights : energy->base_parameters())
    weights += 0.05 * at::randn(weights.sizes(), generator);
  energy->correction().added_to({}).readout.normal_(0, 0.25, generator);
  return energy;
}

Shape shape_of(std::int64_t outputs, std::vector<std::int64_t> groups = {},
               std::vector<std::int64_t> gates = {}) {
  return {.outputs = outputs,
          .hidden = {},
          .correction_hidden = {},
          .groups = std::move(groups),
          .gates = std::move(gates)};
}

void to_double(const ConditionalEnergy& energy) {
  for (const auto& [name, tensor] : tensors_of(energy)) {
    if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
  }
}

Tensor one_context() { return row_of({0.5, -1}); }

/// Of `[S, D]` coordinates, each followed by the same slots.
Tensor densities(const ConditionalEnergy& energy, const Tensor& coordinates,
                 const std::vector<double>& slots = {}) {
  const auto points = at::cat({coordinates, at::tensor(slots).repeat({coordinates.size(0), 1})}, 1);
  return energy.log_density(energy.given(one_context()), points.unsqueeze(0))[0].exp().detach();
}

TEST(ConditionalEnergy, OneCoordinateHasTheMarginalsOfItsDensity) {
  // A gate, and then a category of three levels.
  const auto energy = perturbed(shape_of(1, {2, 3}, {0}));
  to_double(*energy);
  const auto grid = at::linspace(-40, 40, 16001, at::kDouble).unsqueeze(1);
  const auto masses = 0.005 * densities(*energy, grid, {1, 0, NAN, NAN, NAN});
  const double on_heap = scalar(densities(*energy, row_of({NAN}), {0, 1, NAN, NAN, NAN}));
  EXPECT_NEAR(scalar(masses.sum()) + on_heap, 1, 2e-4);

  const RowMarginals marginals(*energy, energy->given(one_context()));
  EXPECT_NEAR(scalar(marginals.chances()[0][1]), on_heap, 1e-9);
  EXPECT_NEAR(scalar(marginals.chances()[0][3]),
              scalar(0.005 * densities(*energy, grid, {1, 0, 0, 1, 0}).sum() +
                     densities(*energy, row_of({NAN}), {0, 1, 0, 1, 0})),
              2e-3);
  const auto shares = (masses.cumsum(0) - masses / 2) / masses.sum();
  EXPECT_TRUE(near(marginals.shares_below(grid.unsqueeze(0)).flatten(), shares, 1e-3));
  EXPECT_NEAR(scalar((marginals.nodes() * marginals.masses()).sum()),
              scalar(masses.dot(grid.flatten()) / masses.sum()), 0.02);
  const auto wanted = at::tensor({0.001, 0.3, 0.95}).view({1, 3, 1});
  EXPECT_TRUE(near(marginals.shares_below(marginals.quantiles(wanted)), wanted, 1e-8));
}

TEST(ConditionalEnergy, TwoCoordinatesHaveTheMarginalsAndDrawsOfTheirDensity) {
  const auto energy = perturbed(shape_of(2));
  to_double(*energy);
  const auto line = at::linspace(-20, 20, 321, at::kDouble);
  const auto masses = densities(*energy, at::cartesian_prod({line, line})).view({321, 321}) / 64;
  EXPECT_NEAR(scalar(masses.sum()), 1, 0.01);
  const auto each = at::stack({masses.sum(1), masses.sum(0)}, 1) / masses.sum();
  const auto given = energy->given(one_context());
  EXPECT_TRUE(
      near(RowMarginals(*energy, given).shares_below(line.view({1, -1, 1}).repeat({1, 1, 2}))[0],
           each.cumsum(0) - each / 2, 0.01));
  auto generator = seeded_generator(1);
  const auto means = each.t().mv(line);
  const auto hundred = energy->given(one_context().repeat({100, 1}));
  EXPECT_TRUE(near(in_blocks(40000, 100,
                             [&](const auto& /*cut*/) {
                               const auto uniforms = at::rand({100, energy->uniforms_for_draw()},
                                                              generator, at::kDouble);
                               return std::vector{energy->draw(hundred, uniforms)};
                             })[0]
                       .mean(0),
                   means, 0.03));
  EXPECT_GT(scalar((given.base.mean_and_deviation().first[0] - means).abs().max()), 0.05)
      << "f is too weak to test";
}

TEST(ConditionalEnergy, TheContrastiveGradientIsTheLikelihoods) {
  const auto energy = perturbed(shape_of(1));
  to_double(*energy);
  const auto readout = energy->correction().added_to({}).readout;
  const auto z = (1 + normals(100, 2)).unsqueeze(1);
  const auto exact = -energy->log_density(energy->given(one_context()), z.unsqueeze(0)).mean();
  auto generator = seeded_generator(3);
  const auto expected = gradient_of(exact, {readout})[0];
  // By resampling alone, by Langevin's steps alone, and by both.
  for (const auto& [candidates, steps] : {std::pair{1000, 0}, {0, 200}, {20, 3}}) {
    const std::int64_t copies = steps == 0 ? 1 : 200;
    GivenPotential potential(*energy, one_context().expand({100 * copies, 2}));
    const auto target = make_target(potential);
    const auto data = potential.standardised(z.repeat({copies, 1}));
    const auto sampler =
        with_resampling(steps == 0 ? nullptr : make_sampler("mala", {.steps = steps}), candidates);
    ChainState chains{.position = data};
    warm_up(*sampler, *target, chains, steps == 3 ? 3 : 1, generator);
    const auto loss = find_loss("contrastive")
                          .loss({.potential = potential,
                                 .settings = {},
                                 .target = *target,
                                 .data = data,
                                 .drawn = chains.position,
                                 .generator = generator,
                                 .candidates = chains.candidates});
    EXPECT_TRUE(near(gradient_of(loss, {readout})[0], expected, 0.03)) << candidates;
  }
}

TEST(ConditionalEnergy, TheFusedGradientOfTheBaseIsAutograds) {
  const auto energy = perturbed(shape_of(2, {2, 3}, {0, -1}));
  const auto on_heap = uniforms(40, 1) < 0.3;
  const auto z = at::cat(
      {table_of({normals(40, 2).masked_fill(on_heap, NAN), normals(40, 3), ~on_heap, on_heap}),
       at::eye(3, at::kDouble).repeat({14, 1}).slice(0, 0, 40)},
      1);
  z.slice(0, 0, 5).slice(1, 4).fill_(NAN);
  const auto contexts = normals(80, 4).view({40, 2});
  const auto fused = gradient_of(energy->base_loss(z.to(at::kFloat), contexts.to(at::kFloat)),
                                 energy->base_parameters());
  to_double(*energy);
  const auto expected = gradient_of(energy->base_loss(z, contexts), energy->base_parameters());
  for (std::size_t i = 0; i < fused.size(); ++i)
    EXPECT_TRUE(near(fused[i].to(at::kDouble), expected[i], 1e-4)) << i;
}

TEST(RowMixtures, DrawsHaveTheMixturesMoments) {
  const RowMixtures mixture{.log_weights = at::tensor({0.25, 0.75}).log().view({1, 2}),
                            .means = at::tensor({-3.0, 1.0}).view({1, 2, 1}),
                            .log_scales = at::tensor({2.0, 1.0}).log().view({1, 2, 1})};
  const auto [mean, deviation] = mixture.mean_and_deviation();
  EXPECT_NEAR(scalar(mean), 0, 1e-12);
  EXPECT_NEAR(scalar(deviation), std::sqrt(4.75), 1e-12);
  auto generator = seeded_generator(0);
  const auto draws = mixture.draw(20000, generator);
  EXPECT_NEAR(scalar(draws.mean()), 0, 0.05);
  EXPECT_NEAR(scalar(draws.std()), std::sqrt(4.75), 0.05);
}

}  // namespace

}  // namespace ergon::test
