#include "rows/conditional_training.hpp"

#include "training/checks.hpp"

namespace ergon {
namespace {

constexpr double kWorstRow = 50;  // Nats past the median. One wild row must not choose the step.

RowsInContext transformed(const RowsInContext& rows, const BlockCutter& change) {
  const auto changed = [&](const Tensor& part) { return part.defined() ? change(part) : part; };
  return {.z = changed(rows.z),
          .contexts = changed(rows.contexts),
          .offsets = changed(rows.offsets),
          .log_shares = changed(rows.log_shares)};
}

double mean_likelihood(const ConditionalEnergy& energy, const RowsInContext& rows) {
  const auto values = log_densities(energy, rows);
  return scalar((values.maximum(values.median() - kWorstRow) - rows.offsets).mean());
}

}  // namespace

RowsInContext RowsInContext::select(const Tensor& rows) const {
  return transformed(*this, [&](const Tensor& part) { return part.index_select(0, rows); });
}

RowsInContext RowsInContext::thinned(std::int64_t most) const {
  return select(evenly_spaced(z.size(0), most).to(z.device()));
}

RowsInContext RowsInContext::on(at::Device device, at::ScalarType type) const {
  return transformed(*this, [&](const Tensor& part) { return part.to(type).to(device); });
}

Tensor log_densities(const ConditionalEnergy& energy, const RowsInContext& rows) {
  return in_blocks(rows.z.size(0), energy.has_correction() ? 32 : 256, [&](const auto& cut) {
    const auto given = energy.given(cut(rows.contexts), cut(rows.log_shares));
    return std::vector{energy.log_density(given, cut(rows.z).unsqueeze(1)).squeeze(1)};
  })[0];
}

std::vector<Tensor> ConditionalObjective::gradient(std::int64_t /*step*/, Generator& generator) {
  const auto rows = plan_.draw(generator);
  auto loss = plan_.trains_base ? energy_->base_loss(rows.z, rows.contexts) : Tensor();
  if (plan_.candidates > 0) {
    const auto contrast = energy_->contrastive_loss(rows.z, rows.contexts, plan_.candidates,
                                                    generator, rows.log_shares);
    loss = loss.defined() ? loss + contrast : contrast;
  }
  return gradient_of(loss, parameters());
}

Metrics ConditionalObjective::measure(std::int64_t step) {
  return {.point = {.step = step,
                    .training = mean_likelihood(*energy_, plan_.training),
                    .validation = mean_likelihood(*energy_, plan_.validation)},
          .is_normalisable = true};
}

void refuse_unconditional_options(const TrainOptions& options, std::string_view cause) {
  for (const auto& [name, is_set] : std::initializer_list<std::pair<const char*, bool>>{
           {"objective", options.objective.has_value()},
           {"noise", options.noise.has_value()},
           {"crop", options.crop.has_value()},
           {"base", options.base.has_value()},
           {"preprocess", options.preprocess.has_value()},
           {"sampler", options.sampler.has_value()},
           {"chain_steps", options.chain_steps.has_value()},
           {"step_size", options.step_size.has_value()},
           {"over_base", options.over_base},
           {"jumps", options.jumps.has_value()}}) {
    if (is_set) throw bad_input("`{}` has no use with `{}`. Leave it out.", name, cause);
  }
  check_depth(options.hidden);
}

std::string log_z_method(const ConditionalEnergy& energy) {
  if (!energy.has_correction()) return "construction";
  return energy.shape().outputs == 1 ? "quadrature for each row"
                                     : "importance sampling for each row";
}

void freeze_network(ConditionalEnergy& energy) {
  energy.to(at::kCPU);
  for (const auto& [name, tensor] : tensors_of(energy)) {
    if (tensor.is_floating_point())
      tensor.set_requires_grad(false).set_data(tensor.to(at::kDouble));
  }
}

}  // namespace ergon
