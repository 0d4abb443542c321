#include "rows/inputs/model.hpp"

#include "core/blocks.hpp"
#include "rows/conditional_file.hpp"
#include "rows/inputs/best_point.hpp"
#include "rows/methods.hpp"
#include "training/checks.hpp"

namespace ergon {

Tensor Predictor::contexts(const Tensor& x) const {
  auto features = context->forward(extrapolation ? extrapolation->seen(x) : x);
  if (!own_cells.defined()) return features;
  const auto counts = level_counts(levels).take(inputs());
  const auto cells = x.index_select(1, inputs());
  // A user's table of levels has no row for a new one.
  const auto is_new = (counts > 0) & ((cells >= counts) | (cells < 0));
  return at::cat({features, OwnEnergy::cells(own_cells.slice(0, 0, targets.numel()),
                                             cells.masked_fill(is_new, NAN),
                                             own_cells.slice(0, targets.numel()))},
                 1);
}

ConditionalEnergy::Adjustment Predictor::adjustment(const Tensor& x) const {
  if (!extrapolation) return nullptr;
  return [this, x](RowMixtures& base) { extrapolation->apply(base, x, input_map(), *target_map); };
}

std::int64_t Predictor::block_rows() const {
  const auto& shape = network->shape();
  if (network->is_tilted())
    return std::max<std::int64_t>(1, 32 / std::max<std::int64_t>(1, shape.outputs));
  // A narrow row is so quick that the time would go on starting LibTorch's operators.
  if (shape.outputs > 1 || shape.slots() > 16) return 128;
  return shape.contexts <= 512 ? 2048 : 512;
}

Tensor Predictor::block_energies(const Tensor& x, const Tensor& log_shares) const {
  return energies_given(given(x, log_shares), x.index_select(1, targets));
}

Tensor Predictor::energies_given(const ConditionalEnergy::Given& rows, const Tensor& cells) const {
  const auto [points, offsets] = target_map->at_points(cells);
  const auto latent = -network->log_density(rows, points);
  const auto spreads = (rows.whole.log_weights.exp().unsqueeze(2) * rows.whole.log_scales).sum(1);
  const auto is_absent = points.select(1, 0).slice(1, 0, network->shape().outputs).isnan();
  const auto& schema = target_map->schema();
  auto energies =
      at::stack({schema.over_points((latent + offsets).flatten()),
                 schema.over_points(latent.flatten()) - spreads.masked_fill(is_absent, 0).sum(1) +
                     target_map->novelties(cells)},
                1);
  if (!calibration->reads_values()) return energies;
  const auto [mean, deviation] = rows.whole.mean_and_deviation();
  const auto values = (points.mean(1).slice(1, 0, network->shape().outputs) - mean) / deviation;
  return at::cat({energies, values.masked_fill(is_absent, 0)}, 1);
}

Forecast Predictor::block_forecast(const Tensor& x, const Tensor& shares, Estimator estimator,
                                   const Tensor& log_shares) const {
  const auto rows = given(x, log_shares);
  const RowMarginals marginals(*network, rows);
  auto result = target_map->forecast(marginals, shares);
  auto& estimates = result.estimates;
  if (estimator == Estimator::usual) {
    estimates = possible_points(*network, *target_map, rows, estimates, [&](const Tensor& some) {
      return given(x.index_select(0, some),
                   log_shares.defined() ? log_shares.index_select(0, some) : log_shares);
    });
  } else if (estimator == Estimator::mode) {
    // The base's own estimates need no log Z, which would be most of the work.
    const auto start = target_map->forecast({*network, base_given(x, log_shares)}, {}).estimates;
    estimates = modes_of(*network, *target_map, rows, start);
  } else if (estimator == Estimator::median) {
    const auto medians = target_map->forecast(marginals, at::tensor({0.5})).quantiles.squeeze(2);
    estimates = at::where(medians.isnan(), estimates, medians);
  }
  return result;
}

Scores Predictor::scores(const Tensor& x, const Tensor& energies) const {
  const auto is_empty = x.index_select(1, targets).isnan().all(1);
  const auto energy = energies.select(1, 0).masked_fill(is_empty, 0);
  return {.energy = energy,
          .p_value = share_as_high(held_out_energies, energy).masked_fill(is_empty, 1),
          .anomaly = calibration->anomaly(calibration->statistics({residuals_in(energies)}))
                         .masked_fill(is_empty, 0)};
}

Tensor Predictor::energies(const Tensor& x, const Tensor& log_shares) const {
  if (x.size(0) == 0) return x.new_empty({0, 2 + network->shape().outputs});
  return in_blocks(x.size(0), block_rows(), [&](const auto& cut) {
    return std::vector{block_energies(cut(x), cut(log_shares))};
  })[0];
}

Forecast Predictor::forecast_by(const Tensor& x, const Tensor& shares, Estimator estimator,
                                const Tensor& log_shares) const {
  // No rows must still give the right shapes.
  const auto rows = x.size(0) > 0 ? x : x.new_zeros({1, x.size(1)});
  auto parts = in_blocks(rows.size(0), block_rows(), [&](const auto& cut) {
    const auto block = block_forecast(cut(rows), shares, estimator, cut(log_shares));
    return std::vector{block.estimates, block.quantiles, block.probabilities};
  });
  for (auto& part : parts) part = part.slice(0, 0, x.size(0));
  return {.estimates = parts[0], .quantiles = parts[1], .probabilities = parts[2]};
}

Tensor Predictor::outside_column(const Tensor& x) const {
  return in_blocks(x, 1024, [&](const Tensor& block) { return input_map().outside_column(block); });
}

Tensor Predictor::draw_targets(const Tensor& x, Generator& generator) const {
  if (x.size(0) == 0) return x.clone();
  const BlockGenerators generators(x.size(0), generator);
  const auto draws = in_blocks(x.size(0), block_rows(), [&](const auto& cut) {
    auto own = generators.of(cut);
    const auto uniforms =
        at::rand({cut(x).size(0), network->uniforms_for_draw()}, own, at::kDouble);
    return std::vector{target_map->decode(network->draw(given(cut(x)), uniforms))};
  });
  return x.index_copy(1, targets, draws[0]);
}

Tensor Predictor::sample_given(const Tensor& row, std::int64_t count, Generator& generator) const {
  if (!row.index_select(1, targets).isnan().all().item<bool>())
    throw bad_input("{} draws its targets given its inputs, so a target cannot be given.", source);
  return draw_targets(row.expand({count, -1}), generator);
}

Imputation Predictor::impute(const Tensor& x, double level) const {
  const auto [estimates, ends, probabilities] =
      forecast(x, interval_shares(level), Estimator::usual);
  const auto cells = x.index_select(1, targets);
  const auto chances = at::full_like(cells, NAN);
  for (std::int64_t t = 0, first = 0; const auto j : values_of<std::int64_t>(targets)) {
    const auto count = std::ssize(levels[j]);
    if (count > 0) chances.select(1, t).copy_(probabilities.narrow(1, first, count).amax(1));
    first += count;
    ++t;
  }
  const auto filled = [&](const Tensor& rows, const Tensor& values) {
    return rows.index_copy(1, targets,
                           at::where(cells.isnan(), values, rows.index_select(1, targets)));
  };
  return {.mean = filled(x, estimates),
          .low = filled(x, ends.select(2, 0)),
          .high = filled(x, ends.select(2, 1)),
          .probability = filled(0 * x + 1, chances)};
}

nlohmann::json Predictor::own_description() const {
  const auto& shape = network->shape();
  return {
      {"kind", "predictor"},
      {"architecture",
       {{"potential", potential_name(*network, network->has_correction() ? "neural" : "mixture")},
        {"inputs", shape.contexts},
        {"hidden", shape.hidden}}},
      {"network", describe_network(*network)},
      {"targets", names_at(targets)},
      {"target_map", target_map->description()},
      {"dates", dates}};
}

NamedTensors Predictor::own_tensors() const {
  NamedTensors all{{"targets", targets}};
  for (const auto& [name, tensor] : tensors_of(*network)) all["network." + name] = tensor;
  for (const auto& [name, tensor] : extrapolation ? tensors_of(*extrapolation) : NamedTensors())
    all["extrapolation." + name] = tensor;
  if (own_cells.defined()) all["own_cells"] = own_cells;
  return all;
}

std::string Predictor::script() const { return script_with(*this, network.get()); }

std::shared_ptr<Predictor> Predictor::rebuild(const Archive& stored) {
  const auto& description = stored.description;
  auto model = std::make_shared<Predictor>();
  model->columns = description.at("columns");
  model->targets = stored.tensor("targets");
  model->restore(stored, model->input_places());
  model->target_map =
      std::make_shared<TargetMap>(description.at("target_map").get<TargetMap::Description>());
  model->network = restore_network(description.at("network"), stored);
  if (model->network->own() != nullptr) model->own_cells = stored.tensor("own_cells");
  if (stored.tensors.contains("extrapolation.edges")) {
    model->extrapolation = std::make_shared<Extrapolation>();
    stored.restore(tensors_of(*model->extrapolation), "extrapolation.");
  }
  // Tensors whose shapes do not fit each other fail here, and not at the first use.
  const auto& places = model->target_map->places();
  TORCH_CHECK(model->targets.numel() == std::ssize(places) &&
              model->target_map->shape().groups == model->network->shape().groups);
  for (std::size_t t = 0; const auto j : values_of<std::int64_t>(model->targets)) {
    TORCH_CHECK(std::ssize(model->levels.at(j)) == (places[t].is_category ? places[t].atoms : 0));
    ++t;
  }
  const auto row = model->references.slice(0, 0, 1);
  std::ignore = model->assess(row);
  std::ignore = model->forecast(row, {}, Estimator::mean);
  std::ignore = model->is_outside(row);
  return model;
}

}  // namespace ergon
