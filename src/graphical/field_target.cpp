#include "graphical/field_target.hpp"

namespace ergon {

FieldTarget::FieldTarget(const graphs::FactorGraph& graph, const graphs::Sweep& sweep,
                         graphs::Tables tables, const Tensor& fields)
    : graph_(&graph),
      sweep_(&sweep),
      tables_(std::move(tables)),
      fields_(fields.defined() ? fields.detach().to(at::kFloat).contiguous() : fields) {}

Tensor FieldTarget::for_blocks(
    const Tensor& x, std::uint64_t seed,
    const std::function<void(graphs::ChainBlock&, const Fields&)>& work) const {
  auto states = x.to(at::kInt).contiguous().clone();
  const auto cells = fields_.defined() ? graph_->unary_cells() : 0;
  TORCH_CHECK(cells == 0 || fields_.size(0) == x.size(0));
  const auto* by_chain = cells > 0 ? fields_.const_data_ptr<float>() : nullptr;
  graphs::for_blocks(values_of<std::int32_t>(states), graph_->variables(), seed,
                     [&](graphs::ChainBlock& block) {
                       Fields fields(cells);
                       for (std::size_t c = 0; c < block.count; ++c) {
                         for (std::size_t i = 0; i < cells; ++i)
                           fields[i][c] = by_chain[(block.first + c) * cells + i];
                       }
                       work(block, fields);
                     });
  return states;
}

Tensor FieldTarget::energy(const Tensor& x) const {
  auto energies = at::empty({x.size(0)}, at::kDouble);
  const auto out = values_of(energies);
  for_blocks(x, 0, [&](const graphs::ChainBlock& block, const Fields& fields) {
    auto scores = graphs::scores(*graph_, tables_, block);
    for (std::size_t c = 0; c < block.count; ++c) {
      for (std::size_t v = 0; v < graph_->variables() && !fields.empty(); ++v)
        scores[c] += fields[graph_->factors()[v].offset + block.states[v][c]][c];
      out[block.first + c] = -scores[c];
    }
  });
  return energies;
}

std::optional<double> FieldTarget::gibbs_sweeps(Tensor& x, std::int64_t count,
                                                Generator& generator) const {
  x = for_blocks(x, next_seed(generator), [&](graphs::ChainBlock& block, const Fields& fields) {
    for (std::int64_t i = 0; i < count; ++i) sweep_->run(tables_, block, fields);
  });
  return 1;
}

Tensor FieldTarget::pseudo_likelihoods(const Tensor& x) const {
  auto totals = at::empty({x.size(0)}, at::kDouble);
  const auto out = values_of(totals);
  for_blocks(x, 0, [&](const graphs::ChainBlock& block, const Fields& fields) {
    std::copy_n(sweep_->pseudo_likelihoods(tables_, block, fields).begin(), block.count,
                &out[block.first]);
  });
  return totals;
}

}  // namespace ergon
