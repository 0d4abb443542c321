#include "graphical/crf_objective.hpp"

#include <ATen/Parallel.h>

namespace ergon {
namespace {

/// From the gradient in the tables, and each row's in its unary cells.
Tensor gradient_from(const CrfRows& rows, const Tensor& by_table, const Tensor& by_unary) {
  return at::cat({by_table, rows.design.t().mm(by_unary).flatten()});
}

}  // namespace

std::int64_t CrfRows::size() const {
  return static_cast<std::int64_t>(graph->cells() + design.size(1) * graph->unary_cells());
}

CrfRows CrfRows::slice(std::int64_t first, std::int64_t count) const {
  const auto part = [&](const Tensor& all) { return all.slice(0, first, first + count); };
  return {.graph = graph, .design = part(design), .labels = part(labels), .weights = part(weights)};
}

Tensor CrfRows::matrix(std::span<const double> w) const {
  const auto rest = w.subspan(graph->cells());
  return at::tensor(at::ArrayRef(rest.data(), rest.size()))
      .view({design.size(1), static_cast<std::int64_t>(graph->unary_cells())});
}

double CrfRows::exact_loss(const graphs::Elimination& plan, std::span<const double> w,
                           std::span<double> gradient) const {
  const auto fields = design.mm(matrix(w));  // Each row then becomes its own gradient.
  const auto unary = graph->unary_cells();
  const std::int64_t parts = at::get_num_threads();
  const auto sums = at::zeros({parts, static_cast<std::int64_t>(graph->cells())}, at::kDouble);
  const auto losses = at::empty_like(weights);
  at::parallel_for(0, parts, 1, [&](std::int64_t first, std::int64_t end) {
    graphs::JunctionTree tree(*graph, plan);
    auto own = tables(w);
    graphs::Tables slopes(own.size());
    const auto sum = values_of(sums).subspan(first * own.size(), own.size());
    for (auto i = first * labels.size(0) / parts; i < end * labels.size(0) / parts; ++i) {
      const auto field = values_of(fields).subspan(i * unary, unary);
      const auto* truth = &values_of<std::int32_t>(labels)[i * graph->variables()];
      const double weight = values_of(weights)[i];
      std::ranges::transform(field, w, own.begin(), std::plus());
      values_of(losses)[i] = weight * (tree.marginals(own, slopes) - graph->score(own, truth));
      graph->count(truth, -1, slopes);
      for (std::size_t cell = 0; cell < slopes.size(); ++cell) sum[cell] += slopes[cell] *= weight;
      std::copy_n(slopes.begin(), unary, field.begin());
    }
  });
  std::ranges::copy(values_of(gradient_from(*this, sums.sum(0), fields)), gradient.begin());
  return scalar(losses.sum());
}

Tensor CrfRows::contrast(const Tensor& drawn) const {
  const auto unary = graph->unary_cells();
  const auto by_table = at::zeros({static_cast<std::int64_t>(graph->cells())}, at::kDouble);
  const auto by_unary = at::zeros({labels.size(0), static_cast<std::int64_t>(unary)}, at::kDouble);
  for (const auto& [states, sign] : {std::pair(drawn, 1), std::pair(labels, -1)}) {
    for (std::int64_t i = 0; i < labels.size(0); ++i) {
      const auto* row = &values_of<std::int32_t>(states)[i * graph->variables()];
      const double weight = sign * values_of(weights)[i];
      const auto field = values_of(by_unary).subspan(i * unary);
      graph->count(row, weight, values_of(by_table));
      for (std::size_t v = 0; v < graph->variables(); ++v)
        field[graph->factors()[v].cell(row)] += weight;
    }
  }
  return gradient_from(*this, by_table, by_unary);
}

CrfContrast::CrfContrast(CrfRows rows, double c2, Sampler& sampler)
    : Contrastive(sampler, rows.labels.clone()),
      rows_(std::move(rows)),
      c2_(c2),
      sweep_(graphs::Sweep::gibbs(*rows_.graph)),
      weights_(at::zeros({rows_.size()}, at::kDouble)) {}

std::unique_ptr<FieldTarget> CrfContrast::target_of(const CrfRows& some) const {
  const auto w = values_of(weights_);
  return std::make_unique<FieldTarget>(*some.graph, sweep_, some.tables(w),
                                       some.design.mm(some.matrix(w)));
}

Metrics CrfContrast::measure(std::int64_t step) {
  const auto some = rows_.slice(0, 4 * kBatch);
  const double value = scalar(target_of(some)->pseudo_likelihoods(some.labels).dot(some.weights) /
                              some.weights.sum());
  return {.point = {.step = step, .training = value, .validation = value}};
}

std::vector<Tensor> CrfContrast::contrast(const ChainBatch& batch, const Target& /*target*/,
                                          Generator& /*generator*/) {
  const double share =
      static_cast<double>(batch.states.size(0)) / static_cast<double>(rows_.labels.size(0));
  return {rows_.slice(batch.first, kBatch).contrast(batch.states) + 2 * c2_ * share * weights_};
}

}  // namespace ergon
