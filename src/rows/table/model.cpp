#include "rows/table/model.hpp"

#include <algorithm>
#include <cmath>

#include "archive/script_potential.hpp"
#include "core/blocks.hpp"
#include "core/device.hpp"
#include "core/text/names.hpp"
#include "density/corrected.hpp"
#include "sampling/resampling.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kBlockValues = 1 << 17;
constexpr double kOutsideMargin = 0.1;  // Of a column's range.

}  // namespace

std::shared_ptr<Density> with_tensors_of(const Density& source, std::shared_ptr<Density> twin,
                                         at::Device device) {
  const auto values = tensors_of(source);
  for (const auto& [name, tensor] : tensors_of(*twin)) tensor.set_data(values.at(name).to(device));
  return twin;
}

void TableModel::assemble(std::shared_ptr<Schema> map, std::shared_ptr<Potential> energy,
                          std::shared_ptr<Density> density) {
  schema = register_module("preprocess", std::move(map));
  potential = register_module("potential", std::move(energy));
  proposal = register_module("proposal", std::move(density));
  pool = register_buffer("pool", at::empty({0}));
}

std::shared_ptr<Density> TableModel::base() const {
  const auto children = potential->named_children();
  return children.contains("base") ? std::dynamic_pointer_cast<Density>(children["base"]) : nullptr;
}

std::shared_ptr<Density> TableModel::jump_source() const {
  auto own = host_base_ ? host_base_ : base();
  return own && own->includes_mixture() ? own : proposal;
}

Tensor TableModel::residual_values(const Tensor& x) const {
  return schema->layout().coordinates_of(
      schema->y_to_z(schema->x_to_y(x, 0.5 + 0 * schema->points().slice(0, 0, 1)).y));
}

Tensor TableModel::energy(const Tensor& x) const {
  return schema->energy(
      x, [&](const Tensor& z) { return potential->forward(z.to(device_of(*potential))).cpu(); });
}

AutogradTarget TableModel::target() const {
  // A block's residuals from every component should fit in the cache.
  const auto residuals = 1 + proposal->fused_form().value_or(FusedForm()).mixture.offsets.numel();
  return AutogradTarget([this](const Tensor& x) { return energy(x); },
                        (device_of(*potential).is_cpu()
                             ? std::clamp<std::int64_t>(kBlockValues / residuals, 256, 1024)
                             : kDrawBlock) /
                            schema->points().size(0));
}

Tensor TableModel::marginal_energy(const Tensor& x) const {
  const auto of_complete = [&](const Tensor& rows) {
    if (!exact_) return target().energy(rows);
    const auto block = std::max(kCellsInBlock / schema->layout().width() / schema->points().size(0),
                                kFewestInBlock);
    return in_blocks(rows, block, [&](const Tensor& some) {
      return schema->energy(some, [&](const Tensor& z) {
        if (!ExactEnergy::covers(z)) return potential->forward(z);
        return apart_ ? (*exact_)(z) + apart_->forward(z) : (*exact_)(z);
      });
    });
  };
  return by_completeness(x, of_complete,
                         [&](const Tensor& rows) { return marginals_->energy(rows); });
}

Tensor TableModel::marginal_score(const Tensor& x) const {
  const auto is_category =
      at::ones({x.size(1)}, at::kBool).index_fill_(0, continuous_columns(levels), false);
  return by_completeness(
             x, [&](const Tensor& rows) { return -target().evaluate(rows).gradient; },
             [&](const Tensor& rows) { return marginals_->score(rows); })
      .masked_fill(is_category, NAN);
}

Evaluation TableModel::evaluate_roughly(const Tensor& x) const {
  const auto latent = make_target(*potential);
  return AutogradTarget([&](const Tensor& rows) {
           return schema->energy(rows, [&](const Tensor& z) {
             // Its tangent plane carries the kernel's gradient back through the columns.
             const auto [energy, gradient] = latent->evaluate(z.detach());
             return energy + ((z - z.detach()) * gradient).sum(1);
           });
         })
      .evaluate(x);
}

LatentSpace TableModel::latent_space(const Tensor& /*draws*/) const {
  const auto middle = at::full({1, schema->layout().continuous}, 0.5, at::kDouble);
  const bool is_autoregressive = jump_source() != proposal;
  const bool has_spikes =
      std::ranges::any_of(schema->transforms(), [&](const Transform& transform) {
        return transform.has_heaps() || transform.knots.xs.size() > 2 ||
               (is_autoregressive && transform.rounding.step > 0);
      });
  // That base has a cliff at each side of a common value, where searches and chains stick.
  Potential& smooth = has_spikes && is_autoregressive ? *proposal : *potential;
  return {.target = std::make_shared<AutogradTarget>(smooth),
          .quick_target = make_target(smooth),
          .layout = schema->layout(),
          .encode = [this, middle](
                        const Tensor& x) { return schema->y_to_z(schema->x_to_y(x, middle).y); },
          .decode =
              [this](const Tensor& z) {
                return schema->y_to_x(schema->z_to_y(z), {}, /*snaps=*/false);
              },
          .energy_offset = [this,
                            middle](const Tensor& x) { return schema->x_to_y(x, middle).offsets; },
          .proposal = has_spikes ? proposal : jump_source(),
          .has_spikes = has_spikes};
}

Notices TableModel::imputation_doubts(const Tensor& x) const {
  Notices doubts;
  const auto rows = x.index_select(0, incomplete_rows(x));
  const auto parts = schema->parts_of(rows);
  const auto is_later = schema->is_later(rows);
  for (std::int64_t i = 0; const auto& transform : schema->transforms()) {
    const auto values = parts.select(1, i).masked_fill(is_later.select(1, i), NAN);
    ++i;
    const double margin = kOutsideMargin * transform.seen.length();
    auto is_outside =
        (values < transform.seen.low - margin) | (values > transform.seen.high + margin);
    for (const auto& level : transform.levels) is_outside &= (values - level.value).abs() > margin;
    if (is_outside.any().item<bool>())
      doubts.emplace_back(
          "filled_outside",
          fmt::format("Some incomplete rows lie outside the training data in the column {}, so "
                      "what is filled in there is a guess, and its interval too narrow.",
                      in_quotes(columns[transform.column])));
  }
  for (const auto& [first, second] : never_together) {
    if ((rows.select(1, first).isnan() != rows.select(1, second).isnan()).any().item<bool>())
      doubts.emplace_back(
          "never_together",
          fmt::format("The columns {} and {} never occur together in the training data, so any "
                      "trend between them in what is filled in is invented.",
                      in_quotes(columns[first]), in_quotes(columns[second])));
  }
  doubts.resize(std::min<std::size_t>(doubts.size(), 5));
  return doubts;
}

Tensor TableModel::smooth_columns() const {
  auto is_smooth = at::ones({std::ssize(columns)}, at::kBool);
  for (const auto& transform : schema->transforms()) {
    if (!transform.has_coordinate() || transform.has_heaps() || transform.is<DatePart>() ||
        transform.is<Remainder>())
      is_smooth[transform.column] = false;
  }
  return is_smooth.nonzero().flatten();
}

std::vector<Margin> TableModel::margins() const {
  std::vector<Margin> all;
  auto generator = seeded_generator(0);
  Tensor draws;
  for (std::size_t j = 0; j < columns.size(); ++j) {
    if (levels[j].empty()) continue;
    if (!draws.defined()) draws = sample_whole(kDrawBlock, generator);
    const auto counts = draws.select(1, static_cast<std::int64_t>(j))
                            .to(at::kLong)
                            .bincount({}, std::ssize(levels[j]));
    all.push_back(
        {.columns = {j}, .data = {}, .model = to_vector(counts.to(at::kDouble) / draws.size(0))});
  }
  return all;
}

bool TableModel::move_to(at::Device device) {
  if (architecture.potential == kScriptPotential) return false;
  if (jump_source() != proposal)
    host_base_ = with_tensors_of(*base(), make_base(summary.baseline, schema->layout()), at::kCPU);
  potential->to(device);
  freeze();
  return true;
}

void TableModel::freeze() {
  for (const auto& [name, tensor] : tensors_of(*this)) {
    tensor.set_requires_grad(false);
    if (tensor.is_floating_point()) tensor.set_data(tensor.to(at::kDouble));
  }
  eval();
  const auto* fusable = dynamic_cast<const Fusable*>(potential.get());
  const auto form =
      fusable != nullptr && device_of(*potential).is_cpu() ? fusable->fused_form() : std::nullopt;
  exact_.reset();
  close_base_.reset();
  if (form) exact_.emplace(*form);
  const auto own = base();
  const auto* corrected = dynamic_cast<const CorrectedBase*>(potential.get());
  auto correction = corrected != nullptr && device_of(*potential).is_cpu()
                        ? corrected->correction_form()
                        : std::nullopt;
  apart_ = correction ? own : nullptr;
  if (correction) {
    correction->mixture = {};
    exact_.emplace(*correction);
  }
  if (own && device_of(*potential).is_cpu() &&
      (own->includes_mixture() ||
       (form && pool.numel() > 0 &&
        mismatch(*make_target(*potential), *own, pool) < Resampler::kMostMismatch)))
    close_base_ = own;
  marginals_ = std::make_shared<Marginals>(*this);
}

}  // namespace ergon
