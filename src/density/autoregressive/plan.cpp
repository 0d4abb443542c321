#include "density/autoregressive/plan.hpp"

#include "core/limits.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kPlannedRows = 30000;
constexpr std::int64_t kRowsBetweenKnots = 100;  // With fewer, each slope would be mostly noise.
constexpr std::int64_t kMostKnots = 33;
constexpr std::int64_t kMostRegressors = 400;  // Past these, only numbers join.
constexpr int kRidgeRounds = 5;
constexpr double kRidge = 2;
constexpr double kRareTies = 1e-3;
constexpr double kNarrowestCell = 1e-4;      // In deviations. float32 would blur a narrower one.
constexpr double kNarrowestResidual = 1e-3;  // Likewise.

bool has_many_cells(const CoordinateShape& shape) {
  return shape.edges.size() > 2 * kernel::kMostMasses;
}

/// The coordinates of `y`, by how often two rows have the same value. A coarse number is easier to
/// read than to predict from the fine ones that follow from it.
std::vector<std::int64_t> coarsest_first(const Tensor& y, const Tensor& is_present,
                                         const std::vector<CoordinateShape>& shapes) {
  std::vector<double> ties;
  for (std::int64_t c = 0; const auto& shape : shapes) {
    const auto places =
        at::bucketize(y.select(1, c).contiguous(), at::tensor(shape.edges, at::kDouble));
    const auto is_own = is_present.select(1, c++);
    const auto counts = places.masked_select(is_own & (places.remainder(2) == 1)).bincount();
    const double share =
        scalar(counts.square().sum() + (~is_own).sum().square()) / std::pow(y.size(0), 2);
    ties.push_back(share < kRareTies ? 0 : share);
  }
  std::vector<std::int64_t> numbers(shapes.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  std::ranges::stable_sort(numbers, std::greater(), [&](std::int64_t c) { return ties[c]; });
  return numbers;
}

/// Categories come first, the smallest first, and then the `numbers`, each after any heaps of its
/// own. A category of very many levels leads, since a network can read those but hardly choose
/// among them.
Tensor order_with(const std::vector<std::int64_t>& numbers, const Layout& layout,
                  const std::vector<CoordinateShape>& shapes) {
  std::vector<std::int64_t> categories(layout.groups.size());
  std::iota(categories.begin(), categories.end(), 0);
  std::ranges::stable_sort(categories, {}, [&](std::int64_t g) { return layout.groups[g]; });
  std::vector<std::int64_t> order;
  const auto add_numbers = [&](bool many) {
    for (const auto c : numbers) {
      if (has_many_cells(shapes[c]) != many) continue;
      if (shapes[c].heap >= 0) order.push_back(layout.continuous + shapes[c].heap);
      order.push_back(c);
    }
  };
  add_numbers(true);
  for (const auto g : categories) {
    if (std::ranges::count(shapes, g, &CoordinateShape::heap) == 0)
      order.push_back(layout.continuous + g);
  }
  add_numbers(false);
  return at::tensor(order);
}

/// Each knot is the mean of the values round a quantile.
Tensor knots_at(const Tensor& values, const Tensor& scores) {
  if (values.numel() < kFewestValues) return scores;
  const auto sorted = std::get<0>(values.sort());
  const auto firsts = (at::special_ndtr(scores) * (sorted.numel() - kFewestRowsInMean)).round();
  const auto knots =
      sorted.take((firsts.unsqueeze(1) + at::arange(kFewestRowsInMean)).to(at::kLong)).mean(1);
  return std::get<0>((knots - 1e-3 * scores).cummax(0)) + 1e-3 * scores;
}

/// The inverse of the map that `knots` give, on the rows' own scale.
Tensor scores_of(const Tensor& values, const Tensor& knots, const Tensor& scores) {
  const auto segments =
      at::bucketize(values.contiguous(), knots.slice(0, 1, -1), false, /*right=*/true);
  return scores.take(segments) +
         (scores.diff() / knots.diff()).take(segments) * (values - knots.take(segments));
}

/// `[C, width + 1]`: each coordinate's standardised residual from a ridge regression on the earlier
/// variables, in the rows where it `is_present`. A sharp linear relation is then there from the
/// first step, and so is the effect of a level too rare for the validation rows to show.
Tensor regress(const Tensor& numbers, const Tensor& indicators, const Tensor& is_present,
               const Tensor& order, const Layout& layout) {
  const auto count = layout.continuous;
  const auto x = at::constant_pad_nd(at::cat({numbers * is_present, indicators}, 1), {0, 1}, 1);
  const auto all = x.t().mm(x);
  auto lines = at::zeros({count, x.size(1)}, at::kDouble);
  auto earlier = at::tensor({layout.width()});
  for (const auto c : values_of<std::int64_t>(order)) {
    if (c >= count) {
      if (earlier.numel() < kMostRegressors)
        earlier = at::cat({earlier, count + (layout.owners() == c - count).nonzero().flatten()});
      continue;
    }
    const auto own = x.index({is_present.select(1, c)});
    const auto products = own.size(0) == x.size(0) ? all : own.t().mm(own);
    const auto square = products.index_select(0, earlier).index_select(1, earlier);
    auto line = lines[c];
    double variance = 1;
    auto priors = at::ones({earlier.numel()}, at::kDouble);
    // Each slope's prior takes on its own size, so a real one is hardly shrunk, and noise is.
    for (int round = 0; round < kRidgeRounds; ++round) {
      const auto slopes =
          at::linalg_solve(square + (kRidge * variance / priors).diag(), products[c].take(earlier));
      line.index_copy_(0, earlier, -slopes);
      line[c] = 1;
      priors = slopes.square() + 1e-8;
      variance =
          (scalar(line.dot(products.mv(line))) + variance) / static_cast<double>(own.size(0) + 1) +
          kNarrowestResidual * kNarrowestResidual;
    }
    line /= std::sqrt(variance);
    earlier = at::cat({earlier, at::tensor({c})});
  }
  return lines;
}

Tensor padded_edges(const std::vector<CoordinateShape>& shapes, const Tensor& means,
                    const Tensor& deviations) {
  std::vector<std::vector<double>> kept(shapes.size());
  std::int64_t most = 2;
  for (std::int64_t c = 0; c < std::ssize(shapes); ++c) {
    const auto edges =
        to_vector((at::tensor(shapes[c].edges, at::kDouble) - means[c]) / deviations[c]);
    for (std::size_t i = 0; i + 1 < edges.size(); i += 2) {
      const double start = kept[c].empty() ? edges[i] : std::max(edges[i], kept[c].back());
      if (edges[i + 1] - start > kNarrowestCell)
        kept[c].insert(kept[c].end(), {start, edges[i + 1]});
    }
    most = std::max(most, std::ssize(kept[c]));
  }
  auto all = at::empty({std::ssize(shapes), most}, at::kDouble);
  for (std::int64_t c = 0; auto& edges : kept) {
    edges.resize(most, AutoregressionParameters::kNoEdge);
    all[c++] = at::tensor(edges);
  }
  return all;
}

/// Each network starts near its variable's marginal.
void start_network(const kernel::Variable& own, const Tensor& counts, std::size_t earlier,
                   const Tensor& weights, Generator& generator) {
  const auto rows = [&](std::size_t first, std::size_t end) {
    return weights.slice(0, static_cast<std::int64_t>(first), static_cast<std::int64_t>(end));
  };
  const double spread = 0.125 / std::sqrt(static_cast<double>(earlier + 1));
  rows(0, own.features).normal_(0, spread, generator);
  rows(own.hidden_row() - 1, own.hidden_row()).normal_(0, 0.5, generator);
  rows(own.hidden_row(), own.output_row(0) - 1)
      .normal_(0, 1 / std::sqrt(kernel::kUnits), generator);
  const auto biases = at::zeros({kernel::kMostOutputs}, at::kFloat);
  const auto log_shares = ((counts + 0.5) / (counts + 0.5).sum()).log();
  if (!own.is_number()) {
    biases.slice(0, 0, counts.numel()).copy_(log_shares - log_shares.mean());
  } else {
    constexpr auto kCount = static_cast<std::int64_t>(kernel::kComponents);
    biases.narrow(0, 0, kCount).copy_(at::tensor({-0.9, 0.0, 0.9, 0.0}).repeat({2}));
    biases.narrow(0, kCount, kCount).copy_(at::tensor({0.5, 0.5, 0.5, -0.3}).repeat({2}));
    const auto masses = static_cast<std::int64_t>(own.masses());
    biases.narrow(0, 3 * kCount, masses).copy_(log_shares.narrow(0, 1, masses) + 1);
  }
  for (std::size_t block = 0; block < own.blocks(); ++block)
    rows(own.output_row(block + 1) - 1, own.output_row(block + 1))
        .copy_(biases.view({2, -1})[static_cast<std::int64_t>(block)]);
}

Tensor first_weights(const AutoregressionParameters& parameters, const Layout& layout,
                     const Tensor& rows, Generator& generator) {
  const auto chain = parameters.chain(layout);
  auto blank = parameters;
  blank.weights = at::zeros(
      {static_cast<std::int64_t>(chain.back().first_row + chain.back().rows()), kernel::kUnits},
      at::kFloat);
  const auto encoded = kernel::encode_rows(PackedAutoregression<float>(blank, layout).model(),
                                           values_of<float>(rows));
  for (std::size_t v = 0; v < chain.size(); ++v) {
    const auto& own = chain[v];
    std::vector<double> counts(own.own_marks() + (own.is_number() && own.cells == 0 ? 1 : 0));
    for (std::size_t i = v; i < encoded.cells.size(); i += chain.size())
      counts[encoded.cells[i].mark] += encoded.cells[i].is_noise ? 0 : 1;
    start_network(own, at::tensor(counts), v,
                  blank.weights.narrow(0, static_cast<std::int64_t>(own.first_row),
                                       static_cast<std::int64_t>(own.rows())),
                  generator);
  }
  return blank.weights;
}

}  // namespace

AutoregressionPlan plan_autoregression(const Tensor& rows, const BaseInputs& inputs,
                                       Generator& generator) {
  const auto& layout = inputs.mixture->layout();
  const auto count = layout.continuous;
  const auto eye = at::eye(count, at::kDouble);
  const auto whitening = inputs.whitening.value_or(
      Whitening{.mean = at::zeros({count}, at::kDouble), .matrix = eye, .inverse = eye});
  auto shapes = inputs.shapes;
  shapes.resize(count);
  const auto z = rows.slice(0, 0, kPlannedRows);
  const auto y = whitening.z_to_y(z.to(at::kDouble));
  const auto has_level = layout.totals(layout.indicators_of(y)) > 0;
  const auto is_present = at::ones({y.size(0), count}, at::kBool);
  const auto heaps = at::empty({count}, at::kLong);
  const auto noises = at::empty({count, 2}, at::kDouble);
  for (std::int64_t c = 0; const auto& shape : shapes) {
    heaps[c] = shape.heap;
    noises[c] = at::tensor({shape.noise_mean, shape.noise_deviation});
    if (shape.heap >= 0) is_present.select(1, c).copy_(~has_level.select(1, shape.heap));
    ++c;
  }
  // A heap's noise has the other values' mean and deviation.
  const auto means = layout.coordinates_of(y).mean(0);
  const auto deviations =
      (layout.coordinates_of(y) - means).square().mean(0).sqrt().clamp_min(1e-12);
  const auto values = (layout.coordinates_of(y) - means) / deviations;
  noises.select(1, 0).sub_(means);

  const auto distinct = inputs.distinct_rows > 0 ? inputs.distinct_rows : rows.size(0);
  const auto knot_count = std::clamp<std::int64_t>(distinct / kRowsBetweenKnots, 5, kMostKnots);
  const double reach = -scalar(at::special_ndtri(at::tensor(
      std::clamp(static_cast<double>(kFewestValues) / static_cast<double>(distinct), 1e-3, 0.05))));
  const auto scores = at::linspace(-reach, reach, knot_count, at::kDouble);
  const auto knots = at::empty({count, knot_count}, at::kDouble);
  const auto own_scores = at::empty_like(values);
  for (std::int64_t c = 0; c < count; ++c) {
    knots[c] = knots_at(values.select(1, c).masked_select(is_present.select(1, c)), scores);
    own_scores.select(1, c).copy_(scores_of(values.select(1, c), knots[c], scores));
  }
  AutoregressionPlan plan{.colouring = whitening.inverse / deviations,
                          .centres = (whitening.mean - means) / deviations};
  auto numbers = coarsest_first(y, is_present, shapes);
  for (bool is_last = false; !is_last; std::ranges::sort(numbers)) {
    is_last = std::ranges::is_sorted(numbers);
    const auto order = order_with(numbers, layout, shapes);
    auto& start = plan.starts.emplace_back(AutoregressionParameters{
        .order = order,
        .heaps = heaps,
        .scores = scores.to(at::kFloat),
        .knots = knots.to(at::kFloat),
        .edges = padded_edges(shapes, means, deviations).to(at::kFloat),
        .regressions =
            at::stack({regress(values, layout.indicators_of(y), is_present, order, layout),
                       regress(own_scores, layout.indicators_of(y), is_present, order, layout)},
                      1)
                .to(at::kFloat),
        .noises = (noises / deviations.unsqueeze(1)).to(at::kFloat)});
    start.weights = first_weights(start, layout, plan.coloured(z), generator);
  }
  return plan;
}

}  // namespace ergon
