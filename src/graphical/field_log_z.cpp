#include "graphical/field_target.hpp"

#include "core/limits.hpp"
#include "graphical/exact/junction_tree.hpp"
#include "inference/log_z.hpp"

namespace ergon {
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
