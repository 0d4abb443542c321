// What a table's density exports.

#include "rows/methods.hpp"
#include "archive/script.hpp"
#include "archive/script_potential.hpp"
#include "rows/table/model.hpp"

namespace ergon {
namespace {

/// One draw, by the model's `SamplingPlan`, as a function of uniforms.
class Draw {
 public:
  Draw(const TableModel& model, traced::Function energy)
      : model_(&model),
        energy_(std::move(energy)),
        source_(model.jump_source()),
        plan_(model.drawing),
        layout_(model.schema->layout()),
        for_jumps_(2 * plan_.jumps + traced::uniforms_for(plan_.jumps * source_->normal_count())),
        for_step_(1 + traced::uniforms_for(layout_.continuous)) {
    if (layout_.continuous == 0) plan_.steps = 0;
  }

  [[nodiscard]] std::int64_t uniforms() const {
    return 1 + std::ssize(model_->schema->transforms()) +
           plan_.transitions * (for_jumps_ + plan_.steps * for_step_);
  }

  Tensor operator()(const Tensor& uniforms) const {
    const auto& pool = model_->pool;
    const auto first = 1 + std::ssize(model_->schema->transforms());
    const auto each = uniforms.slice(1, first).view({plan_.transitions, -1});
    const auto z = traced::repeat(
        plan_.transitions,
        pool.index_select(0, (uniforms.select(1, 0) * pool.size(0)).to(at::kLong)),
        [&](const Tensor& from, const Tensor& i) {
          const auto own = each.index_select(0, i.view({1}));
          return langevin(jumped(from, own.slice(1, 0, for_jumps_)), own.slice(1, for_jumps_));
        });
    return model_->rules().with_gaps(model_->schema->decode(z, uniforms.slice(1, 1, first)));
  }

 private:
  static Tensor accepts(const Tensor& log_ratio, const Tensor& uniform) {
    return log_ratio.isfinite() & (uniform.log() < log_ratio);
  }

  [[nodiscard]] Tensor jumped(const Tensor& z, const Tensor& uniforms) const {
    const auto count = plan_.jumps;
    const auto normals =
        traced::normals_from(uniforms.slice(1, 2 * count), count * source_->normal_count());
    const auto all =
        at::cat({z, source_->place(uniforms[0].slice(0, 0, count), normals.view({count, -1}))});
    const auto log_weights = source_->forward(all) - energy_(all);
    auto chosen = at::zeros({1}, at::kLong);
    for (std::int64_t j = 1; j <= count; ++j)
      chosen =
          at::where(accepts(log_weights[j] - log_weights.take(chosen), uniforms[0][count + j - 1]),
                    j, chosen);
    return all.index_select(0, chosen);
  }

  [[nodiscard]] Tensor langevin(const Tensor& z, const Tensor& uniforms) const {
    if (plan_.steps == 0) return z;
    const auto free = layout_.continuous;
    const double h = plan_.step_size;
    // A state is the coordinates, their gradient and the energy.
    const auto state_at = [&](const Tensor& point) {
      const auto [energy, gradient] =
          traced::with_gradient(energy_, at::cat({point, layout_.indicators_of(z)}, 1));
      return at::cat({point, layout_.coordinates_of(gradient), energy.unsqueeze(1)}, 1);
    };
    const auto step = [&](const Tensor& state, const Tensor& i) {
      const auto own = uniforms.view({plan_.steps, -1}).index_select(0, i.view({1}));
      const auto noise = traced::normals_from(own.slice(1, 1), free);
      const auto gradient = state.narrow(1, free, free);
      const auto moved =
          state_at(state.slice(1, 0, free) - h * gradient + std::sqrt(2 * h) * noise);
      const auto back = noise - std::sqrt(h / 2) * (gradient + moved.narrow(1, free, free));
      const auto log_ratio =
          (state - moved).select(1, -1) + (noise.square() - back.square()).sum(1) / 2;
      return at::where(accepts(log_ratio, own.select(1, 0)), moved, state);
    };
    const auto last = traced::repeat(plan_.steps, state_at(layout_.coordinates_of(z)), step);
    return at::cat({last.slice(1, 0, free), layout_.indicators_of(z)}, 1);
  }

  const TableModel* model_;
  traced::Function energy_;
  std::shared_ptr<Density> source_;
  SamplingPlan plan_;
  Layout layout_;
  std::int64_t for_jumps_;  // How many uniforms each takes.
  std::int64_t for_step_;
};

}  // namespace

void TableModel::trace(traced::Tracer& tracer) const {
  describe_columns(tracer.program, *this,
                   "A row with NaN in a column that varies gives NaN. So does any other category, "
                   "but for\n// the index after the last, which stands for a new level.");
  const traced::Function latent_energy = [&](const Tensor& z) {
    return traced::potential_energy([&](const Tensor& rows) { return potential->forward(rows); }, z,
                                    architecture.potential == kScriptPotential);
  };
  const auto categories = (level_counts(levels) > 0).nonzero().flatten();
  const auto counts = level_counts(levels).take(categories);
  const auto in_own_units = [&](const Tensor& x) {
    const auto cells = x.index_select(1, categories);
    const auto is_invalid = (cells < 0) | (cells > counts) | (cells > cells.floor());
    return schema->energy(x, latent_energy).masked_fill(is_invalid.any(1), NAN);
  };
  const auto examples = schema->decode(pool.slice(0, 0, 2));
  trace_density(tracer, *this, examples, in_own_units);
  trace_slopes(tracer, *this, examples, in_own_units);
  const Draw draw(*this, latent_energy);
  trace_draws(tracer, draw.uniforms(), draw);
}

std::string TableModel::script() const {
  if (architecture.potential != kScriptPotential) return RowModel::script();
  const AutogradScope normal_tensors;
  torch::nn::Module parts;
  parts.register_module("potential", potential);
  auto module = mirror_module(parts, "Model");
  add_latent_energy(module, *potential, pool.slice(0, 0, 3).clone());
  define_methods(module, *this);
  const auto x = schema->decode(pool.slice(0, 3, 20));
  check_trace(module, x, energy(x), 1e-6);
  return save_script(module);
}

}  // namespace ergon
