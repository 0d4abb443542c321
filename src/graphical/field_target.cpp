#include "graphical/field_target.hpp"

#include "core/limits.hpp"
#include "graphical/exact/junction_tree.hpp"
#include "inference/log_z.hpp"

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

namespace {

constexpr std::size_t kParticles = 1024;
constexpr std::size_t kReturningParticles = 256;

}  // namespace

LogZ normalise_field(graphs::GraphicalModel& model, const graphs::Elimination& plan,
                     const graphs::Tables& margins, const Tensor& rows, Generator& generator) {
  LogZ exact{.method = "a junction tree", .trusted = true, .doubt = {}};
  const bool is_exact = plan.cells <= kMostTreeCells;
  if (is_exact) exact.value = graphs::JunctionTree(model.graph, plan).log_z(model.tables);
  if (plan.cells <= kQuickTreeCells) return exact;

  const graphs::Annealing annealing(model.graph, model.tables, margins);
  const auto data = rows.slice(0, 0, kReturningParticles).to(at::kInt).contiguous();
  const auto states = values_of<std::int32_t>(data);
  const graphs::Particles at_data{.states = {states.begin(), states.end()},
                                  .log_weights = std::vector<double>(data.size(0))};
  LogZ annealed;
  for (const std::size_t temperatures : {500, 4000}) {
    const auto particles = annealing.forward(kParticles, temperatures, next_seed(generator));
    model.pool = annealing.draw(particles, kParticles, next_seed(generator));
    if (is_exact) return exact;

    const auto estimate = log_mean_weight(particles.log_weights);
    const auto settled = annealing.draw(at_data, kReturningParticles, next_seed(generator));
    const auto check = annealing.backward(settled, temperatures, next_seed(generator));
    annealed = judge_log_z(estimate, "annealed importance sampling", check.value);
    if (annealed.trusted && estimate.error <= kWantedLogZError) break;
  }
  return annealed;
}

}  // namespace ergon
