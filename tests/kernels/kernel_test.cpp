#include "kernels/kernel.hpp"

#include <ATen/Parallel.h>
#include <hwy/targets.h>
#include <torch/csrc/autograd/autograd.h>

#include "density/exact_energy.hpp"
#include "density/gaussian_mixture.hpp"
#include "density/packing.hpp"
#include "kernels/fitting.hpp"
#include "rows/inputs/target_map.hpp"
#include "scoring/metric.hpp"
#include "scoring/p_values.hpp"
#include "tests/support/autoregression.hpp"

namespace ergon::test {
namespace {

class Kernel : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    at::set_num_threads(1);
  }

  static std::unique_ptr<Target> gaussian(std::int64_t dimension, double precision_root) {
    return make_fused_target(
        {.mixture = {.log_scales = at::zeros({1}),
                     .factors = precision_root * at::eye(dimension).unsqueeze(0),
                     .offsets = at::zeros({1, dimension})}});
  }

  MixtureParameters random_mixture(std::int64_t count, std::int64_t dimension) {
    const auto roots = at::randn({count, dimension, 2 * dimension + 2}, generator, at::kDouble);
    return {.weights = at::randn({count}, generator, at::kDouble).softmax(0),
            .means = at::randn({count, dimension}, generator, at::kDouble),
            .covariances = roots.bmm(roots.mT()) / roots.size(2)};
  }

  Generator generator = seeded_generator(0);
};

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, Kernel, testing::ValuesIn(kernel::instruction_sets()),
                         [](const auto& info) { return std::string(hwy::TargetName(info.param)); });

TEST_P(Kernel, MatchesAutogradAtAwkwardSizes) {
  const std::vector<std::vector<std::int64_t>> shapes{{5}, {128, 128}, {19, 33, 7}};
  for (const auto* name : {"neural", "mlp", "mixture"}) {
    for (const std::int64_t inputs : {1, 2, 11, 17}) {
      for (const auto& hidden : shapes) {
        SCOPED_TRACE(fmt::format("{}, {} inputs, {}", name, inputs, hidden));
        const auto potential = perturbed_potential(name, inputs, hidden);
        const auto fused = make_target(*potential);
        ASSERT_EQ(dynamic_cast<AutogradTarget*>(fused.get()), nullptr);
        const auto x = 2 * at::randn({77, inputs}, generator);
        potential->to(at::kDouble);
        const auto expected = AutogradTarget(*potential).evaluate(x.to(at::kDouble));
        const auto actual = fused->evaluate(x);
        EXPECT_TRUE(near(actual.energy, expected.energy, 1e-4));
        EXPECT_TRUE(near(actual.gradient, expected.gradient, 5e-4));
        EXPECT_TRUE(fused->energy(x).equal(actual.energy));
        const auto form = dynamic_cast<const Fusable&>(*potential).fused_form();
        EXPECT_TRUE(near(ExactEnergy(form.value_or(FusedForm()))(x), expected.energy, 1e-10));
      }
    }
  }
}

TEST_P(Kernel, GivesAnAutoregressionsEnergyAndScore) {
  for (const std::int64_t numbers : {0, 1, 3}) {
    const RandomAutoregression random(numbers);
    auto& base = *random.base;
    const auto x = random.rows.slice(0, 0, 77);
    const auto actual = make_target(base)->evaluate(x);
    for (const auto& buffer : base.buffers()) {
      if (buffer.is_floating_point()) buffer.set_data(buffer.to(at::kDouble));
    }
    const auto expected = AutogradTarget(base).evaluate(x.to(at::kDouble));
    // Rounding can put a value on the other side of an edge or a knot.
    const auto share_near = [](const Tensor& some, const Tensor& others, double tolerance) {
      return scalar(((some - others).abs() < tolerance * (1 + others.abs())).mean(at::kDouble));
    };
    EXPECT_GT(share_near(actual.energy, expected.energy, 1e-4), 0.97) << numbers;
    EXPECT_GT(share_near(actual.gradient, expected.gradient, 2e-3), 0.99) << numbers;
    const at::NoGradGuard no_grad;
    EXPECT_TRUE(near(base.forward(x.to(at::kDouble)), expected.energy, 1e-10));
  }
}

TEST_P(Kernel, GivesAnAutoregressionsGradientInItsWeights) {
  RandomAutoregression random;
  const auto x = random.rows.slice(0, 0, 77).contiguous();
  const PackedAutoregression<float> packed(random.parameters, random.layout);
  const auto& model = packed.model();
  const auto rows = kernel::encode_rows(model, values_of<float>(x));
  const auto actual = at::zeros_like(random.parameters.weights);
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    std::vector<std::uint32_t> chosen;
    for (std::uint32_t i = 0; i < rows.rows; ++i) {
      if (!rows.cells[i * model.variables.size() + v].is_noise) chosen.push_back(i);
    }
    const auto first = model.variables[v].first_row * kernel::kUnits;
    kernel::add_network_gradient({.model = &model, .variable = v, .weights = &model.weights[first]},
                                 rows, chosen, &values_of<float>(actual)[first]);
  }
  const auto weights = random.parameters.weights =
      random.parameters.weights.clone().requires_grad_();
  const auto energy =
      -AutoregressiveNetworks(random.parameters, random.layout).log_density(x).sum();
  EXPECT_TRUE(near(actual, torch::autograd::grad({energy}, {weights})[0], 2e-3));
}

TEST_P(Kernel, DrawsAsAnAutoregressionsTensorsDo) {
  RandomAutoregression random;
  const auto normals = at::randn({200, 2 * random.layout.width()}, generator, at::kDouble);
  const auto drawn = at::full({200, random.layout.width()}, NAN, at::kDouble);
  std::ignore =
      PackedAutoregression<double>(random.parameters, random.layout).terms(drawn, normals);
  for (const auto& [name, tensor] : random.parameters.named()) {
    if (tensor->is_floating_point()) *tensor = tensor->to(at::kDouble);
  }
  EXPECT_TRUE(
      near(drawn, AutoregressiveNetworks(random.parameters, random.layout).place(normals), 1e-8));
}

TEST_P(Kernel, GivesAutogradsGradientInTheParameters) {
  for (const auto* name : {"neural", "mlp"}) {
    for (const auto& hidden : std::vector<std::vector<std::int64_t>>{{5}, {64, 64}, {19, 33, 7}}) {
      const auto potential = perturbed_potential(name, 11, hidden);
      const auto x = at::randn({77, 11}, generator);
      const auto weights = at::randn({77}, generator);
      const auto parameters = potential->parameters();
      const auto actual = make_target(*potential)->parameter_gradient(x, weights, parameters);
      const auto expected = torch::autograd::grad({potential->forward(x).dot(weights)}, parameters);
      ASSERT_EQ(actual.size(), expected.size());
      for (std::size_t i = 0; i < actual.size(); ++i)
        EXPECT_TRUE(near(actual[i], expected[i], 5e-4)) << name << i;
    }
  }
}

TEST_P(Kernel, FindsTheNearestCentresThoughFloat32CannotTellThemApart) {
  for (const auto [count, features] : {std::pair(5, 1), std::pair(203, 3), std::pair(64, 21)}) {
    for (const double offset : {0.0, 1e5}) {
      const auto centres = at::randn({count, features}, generator, at::kDouble) + offset;
      const auto rows = at::cat({centres.slice(0, 0, 3), centres.slice(0, 0, 1) * 1e60,
                                 at::randn({41, features}, generator, at::kDouble) + offset});
      const auto squares = std::get<0>((rows.unsqueeze(1) - centres).square().sum(2).sort(1));
      for (const std::int64_t nearest : {1, 4, 5})
        EXPECT_TRUE(near(Metric(centres).nearest_squares(rows, nearest),
                         squares.slice(1, 0, nearest), 1e-12));
    }
  }
}

TEST_P(Kernel, MeasuresAnIncompleteRowInTheMarginalOfItsMetric) {
  const auto covariance = random_mixture(1, 9).covariances[0];
  const auto centres = at::randn({75, 9}, generator, at::kDouble);
  const auto rows =
      at::randn({20, 9}, generator, at::kDouble)
          .masked_fill(at::rand({10, 9}, generator).repeat_interleave(2, 0) < 0.3, NAN);
  const auto found =
      Metric(centres, at::linalg_cholesky(covariance.inverse())).nearest_squares(rows, 3);
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    const auto seen = rows[i].isfinite().nonzero().flatten();
    const auto gaps = (rows[i] - centres).index_select(1, seen);
    const auto squares =
        (gaps.mm(covariance.index({seen.unsqueeze(1), seen}).inverse()) * gaps).sum(1);
    EXPECT_TRUE(near(found[i], std::get<0>(squares.sort()).slice(0, 0, 3), 1e-10));
  }
}

TEST_P(Kernel, RanksInMixturesOnALineAndBack) {
  const auto normals = [&](at::IntArrayRef shape) {
    return at::randn(shape, generator, at::kDouble);
  };
  const RowMixtures mixtures{.log_weights = normals({7, 11}).log_softmax(1),
                             .means = normals({7, 11, 1}),
                             .log_scales = normals({7, 11, 1})};
  const auto weights = mixtures.log_weights.exp().unsqueeze(2);
  const auto values = 2 * normals({7, 30, 1});
  const LineMixtures lines(mixtures, weights);
  const auto ranks = lines.ranks(values);
  EXPECT_TRUE(near(ranks, (mixtures.shares_below(values) * weights.unsqueeze(1)).sum(2), 1e-12));
  EXPECT_TRUE(near(lines.quantiles(ranks, 8, 40), values, 1e-6));
}

// LibTorch does the same work wherever gradients are on.
TEST_P(Kernel, ForecastsAsLibTorchDoes) {
  const Transform plain{.seen = {.low = -3, .high = 3}};
  const Transform bent{.type = Transform::Type::positive,
                       .decimals = 2,
                       .warp = {.centre = 1, .width = 0.5, .bends = true},
                       .bounds = {.low = 0},
                       .seen = {.low = 0, .high = 9}};
  const Transform heaped{.type = Transform::Type::heaped,
                         .levels = {{.value = 1, .slot = 1}},
                         .rounding = {.step = 0.25, .snaps = true},
                         .knots = {.xs = {-1, 0, 0.5, 2}, .ys = {-1, -0.8, 1, 1.5}},
                         .seen = {.low = -3, .high = 3}};
  for (auto transforms :
       std::vector<std::vector<Transform>>{{plain}, {bent}, {heaped}, {heaped, bent}}) {
    transforms.back().column = std::ssize(transforms) - 1;
    const TargetMap targets({.transforms = transforms});
    auto shape = targets.shape();
    shape.contexts = 5;
    shape.hidden = {37, 10};
    shape.members = 3;
    shape.has_linear_part = shape.outputs == 1;
    ConditionalEnergy energy(shape, generator);
    for (const auto& [name, tensor] : tensors_of(energy)) {
      if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
      if (tensor.requires_grad()) tensor.data() += 0.2 * at::randn(tensor.sizes(), generator);
    }
    const auto contexts = at::randn({71, 5}, generator, at::kDouble).clamp(-0.5, 0.5);
    const auto forecast = [&] {
      const auto rows = energy.given(contexts, {}, nullptr, at::full({5}, 0.5, at::kDouble));
      const auto all = targets.forecast({energy, rows}, at::tensor({1e-4, 0.3, 0.95}));
      return at::cat({all.estimates, all.quantiles.flatten(1), rows.base.log_weights,
                      rows.base.log_scales.flatten(1)},
                     1)
          .detach();
    };
    const auto expected = forecast();
    const at::NoGradGuard no_grad;
    EXPECT_TRUE(near(forecast(), expected, 1e-7));
  }
}

TEST(Search, CountsTheKnotsBelowEachValue) {
  const auto values = at::arange(-1, 12, 0.5, at::kDouble);
  for (std::int64_t size = 0; size < 20; ++size) {
    const auto knots = (at::arange(size, at::kDouble) / 2).floor();
    EXPECT_TRUE(count_below(knots, values).equal((knots < values.unsqueeze(1)).sum(1)));
    EXPECT_TRUE(count_below(knots, values, true).equal((knots <= values.unsqueeze(1)).sum(1)));
  }
}

TEST_P(Kernel, DrawsHaveTheMixturesMoments) {
  for (const std::int64_t dimension : {1, 5, 19}) {
    const auto mixture = random_mixture(3, dimension);
    const auto x = GaussianMixture(mixture).draw(100000, generator).to(at::kDouble);
    const auto squares =
        mixture.covariances + mixture.means.unsqueeze(2) * mixture.means.unsqueeze(1);
    EXPECT_TRUE(near(x.mean(0), mixture.weights.matmul(mixture.means), 0.025));
    EXPECT_TRUE(
        near(x.t().mm(x) / x.size(0), squares.permute({1, 2, 0}).matmul(mixture.weights), 0.05));
  }
}

TEST_P(Kernel, JumpsSettleOnTheTarget) {
  const auto potential = perturbed_potential("neural", 1);
  const auto grid = at::linspace(-12, 12, 4001).unsqueeze(1);
  const auto shares = (-AutogradTarget(*potential).energy(grid)).softmax(0);
  auto wide = MixtureParameters::standard_normal(1);
  wide.covariances *= 9;
  // With the potential's own base the mixtures cancel, and with another they do not.
  for (const auto& proposal :
       {std::dynamic_pointer_cast<GaussianMixture>(potential->named_children()["base"]),
        std::make_shared<GaussianMixture>(wide)}) {
    auto x = at::zeros({20000, 1});
    make_target(*potential)->fused_jumps(x, *proposal, 60, generator);
    for (const double point : {-1.0, 0.0, 1.0})
      EXPECT_NEAR(scalar((x < point).sum()) / 20000,
                  scalar((shares * (grid.flatten() < point)).sum()), 0.017);
  }
}

TEST_P(Kernel, SumsAMixturesStatistics) {
  for (const std::int64_t dimension : {2, 17}) {
    const auto form = random_mixture(5, dimension).form();
    const auto x = at::randn({301, dimension}, generator);
    const auto side = static_cast<std::int64_t>(kernel::padded(dimension + 1));
    const auto sums = at::zeros({5, side, side}, at::kDouble);
    const double energy =
        kernel::add_statistics(pack_components(form), {.end = 301}, x.const_data_ptr<float>(),
                               sums.mutable_data_ptr<double>());

    const auto rows = at::constant_pad_nd(x, {1, 0}, 1).to(at::kDouble);
    const auto residuals = form.factors.matmul(rows.slice(1, 1).t()) + form.offsets.unsqueeze(2);
    const auto log_terms = form.log_scales.unsqueeze(1) - residuals.square().sum(1) / 2;
    const auto shares = at::threshold(log_terms.softmax(0), 1e-3, 0);
    EXPECT_NEAR(energy, -scalar(log_terms.logsumexp(0).sum()), 0.02);
    EXPECT_TRUE(near(sums.slice(1, 0, dimension + 1).slice(2, 0, dimension + 1).tril(),
                     (shares.unsqueeze(1) * rows.t()).matmul(rows).tril(), 1e-3));
  }
}

TEST_P(Kernel, DriftsAlongTheAutogradScore) {
  const auto potential = perturbed_potential("neural", 3);
  const auto start = at::randn({50, 3}, generator);
  const LangevinSettings step{.steps = 1, .step_size = 0.01, .metropolis = false};
  const auto advance = [&](const Target& target) {
    auto x = start;
    auto same_noise = seeded_generator(1);
    target.fused_langevin(x, step, same_noise);
    return x;
  };
  const auto drift = advance(*make_target(*potential)) - advance(*gaussian(3, 0));
  EXPECT_TRUE(near(drift / 0.01, -AutogradTarget(*potential).evaluate(start).gradient, 5e-4));
}

TEST_P(Kernel, NoiseIsIndependentStandardNormal) {
  constexpr std::int64_t kChains = 200000;
  auto z = at::zeros({kChains, 3});
  // Two steps of variance ½ each: a repeated draw would double the variance.
  gaussian(3, 0)->fused_langevin(z, {.steps = 2, .step_size = 0.25, .metropolis = false},
                                 generator);
  z = z.to(at::kDouble);
  const double error = 1 / std::sqrt(kChains);
  const auto with_neighbours = at::cat({z, z.roll(1, 0)}, 1);
  EXPECT_TRUE(near(with_neighbours.t().mm(with_neighbours) / kChains, at::eye(6), 4.5 * error));
  EXPECT_NEAR(scalar(z.pow(4).mean()), 3, 4 * std::sqrt(96.0 / 3) * error);

  // Kolmogorov-Smirnov, at a level of 1e-4.
  const auto cumulative = at::special_ndtr(std::get<0>(z.flatten().sort()));
  const auto uniform = at::linspace(0, 1, z.numel(), at::kDouble);
  EXPECT_LT(scalar((cumulative - uniform).abs().max()), 2.23 * error / std::sqrt(3));
}

TEST_P(Kernel, MalaAcceptsAsOftenAsAutogradDoes) {
  const auto potential = perturbed_potential("neural", 2);
  const LangevinSettings settings{.steps = 10, .step_size = 0.3, .metropolis = true};
  auto fused = at::randn({4000, 2}, generator);
  auto plain = fused.clone();
  const double expected = step(*make_sampler("mala", {.steps = 10, .step_size = 0.3}),
                               AutogradTarget(*potential), plain, generator);
  ASSERT_TRUE(expected > 0.2 && expected < 0.9) << expected;
  EXPECT_NEAR(make_target(*potential)->fused_langevin(fused, settings, generator).value_or(0),
              expected, 0.02);
}

TEST_P(Kernel, ChainsDoNotDependOnTheThreadCount) {
  const auto target = make_target(*perturbed_potential("neural", 4));
  const auto start = at::randn({333, 4}, generator);
  std::vector<Tensor> ends;
  for (const int threads : {1, 3}) {
    at::set_num_threads(threads);
    auto same_noise = seeded_generator(1);
    target->fused_langevin(ends.emplace_back(start), {.steps = 5, .step_size = 0.05}, same_noise);
  }
  EXPECT_TRUE(ends[0].equal(ends[1]));
  EXPECT_FALSE(ends[0].equal(start));
}

TEST_P(Kernel, RejectsProposalsThatOverflow) {
  for (const auto* name : {"neural", "mlp"}) {
    const auto start = at::randn({40, 2}, generator);
    auto x = start;
    const LangevinSettings wild{.steps = 3, .step_size = 1e30, .metropolis = false};
    EXPECT_EQ(make_target(*perturbed_potential(name, 2))->fused_langevin(x, wild, generator), 0);
    EXPECT_TRUE(x.equal(start));
  }
}

}  // namespace
}  // namespace ergon::test
