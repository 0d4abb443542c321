#include "density/packing.hpp"

namespace ergon {
namespace {

std::vector<float> to_floats(const Tensor& values) {
  const auto floats = as_floats(values);
  return {floats.const_data_ptr<float>(), floats.const_data_ptr<float>() + floats.numel()};
}

kernel::PackedMatrix pack_pulls(const Tensor& factors, const Tensor& offsets) {
  const auto dimension = factors.size(2);
  const auto lower = at::tril_indices(dimension, dimension);
  const auto precisions =
      factors.mT().bmm(factors).flatten(1).index_select(1, lower[0] * dimension + lower[1]);
  const auto pulls = as_floats(at::cat({precisions, factors.mT().bmm(offsets).squeeze(2)}, 1).t());

  return {pulls.const_data_ptr<float>(), nullptr, static_cast<std::size_t>(pulls.size(0)),
          static_cast<std::size_t>(pulls.size(1))};
}

}  // namespace

template <class Real>
kernel::PackedComponentsOf<Real> pack_components(const MixtureForm& form) {
  const auto count = form.log_scales.numel();
  const auto dimension = form.factors.size(2);
  TORCH_CHECK(count * form.layout().width() > 0 &&
                  form.factors.numel() == count * dimension * dimension &&
                  form.offsets.numel() == count * dimension,
              "a mixture's shapes do not fit each other");
  kernel::PackedComponentsOf<Real> components(
      count, dimension, values_of<Real>(as_floats<Real>(form.log_scales)).data(),
      values_of<Real>(as_floats<Real>(form.factors)).data(),
      values_of<Real>(as_floats<Real>(form.offsets)).data());
  if (const auto levels = form.layout().indicators(); levels > 0) {
    TORCH_CHECK(form.level_weights.numel() == count * levels,
                "a mixture's levels do not fit its layout");
    components.levels = kernel::PackedMatrixOf<Real>(
        values_of<Real>(as_floats<Real>(form.level_weights)).data(), nullptr, count, levels);
  }
  return components;
}

template <class Real>
kernel::PackedNetworkOf<Real> pack_network(const FusedForm& form, std::int64_t inputs) {
  kernel::PackedNetworkOf<Real> network;
  if (form.layers.empty()) return network;
  for (const auto& [weight, bias] : form.layers) {
    TORCH_CHECK(weight.dim() == 2 && weight.size(1) == inputs && weight.size(0) == bias.numel() &&
                    weight.numel() > 0,
                "a layer's shape does not fit its neighbours");
    network.layers.emplace_back(values_of<Real>(as_floats<Real>(weight)).data(),
                                values_of<Real>(as_floats<Real>(bias)).data(), weight.size(0),
                                inputs);
    inputs = weight.size(0);
  }
  TORCH_CHECK(
      form.readout.numel() == inputs && form.fourier_features <= form.layers[0].bias.numel(),
      "the network's readout does not fit its layers");
  network.fourier_features = form.fourier_features;
  network.readout.resize(kernel::padded(inputs));
  std::ranges::copy(values_of<Real>(as_floats<Real>(form.readout)), network.readout.begin());
  network.bound = static_cast<Real>(form.bound);
  return network;
}

template kernel::PackedComponentsOf<float> pack_components(const MixtureForm&);
template kernel::PackedComponentsOf<double> pack_components(const MixtureForm&);
template kernel::PackedNetworkOf<double> pack_network(const FusedForm&, std::int64_t);

std::shared_ptr<const kernel::PackedMixture> pack_mixture(const MixtureForm& form) {
  auto components = pack_components(form);
  const auto exact = [](const Tensor& values) { return values.detach().to(at::kCPU, at::kDouble); };
  const auto factors = exact(form.factors);
  const auto offsets = exact(form.offsets).unsqueeze(2);
  const auto dimension = factors.size(2);

  const bool is_one_gaussian = factors.size(0) == 1 && form.groups.empty();
  const auto layout = form.layout();
  const auto odds = layout.has_levels() ? exact(form.level_weights).exp()
                                        : offsets.new_zeros({offsets.size(0), 0});
  const auto totals = 1 + layout.totals(odds);
  const auto weights =
      (exact(form.log_scales) - factors.diagonal(0, 1, 2).log().sum(1) + totals.log().sum(1))
          .softmax(0);
  const auto identity = at::eye(dimension, at::kDouble).expand_as(factors);
  const auto placements =
      at::linalg_solve_triangular(factors, at::cat({-offsets, identity}, 2), /*upper=*/false).mT();
  const auto spare =
      static_cast<std::int64_t>(kernel::padded(dimension, kernel::kWidestVector)) - dimension;
  return std::make_shared<kernel::PackedMixture>(kernel::PackedMixture{
      .components = std::move(components),
      .pulls = is_one_gaussian ? kernel::PackedMatrix() : pack_pulls(factors, offsets),
      .whitening = !is_one_gaussian
                       ? kernel::PackedMatrix()
                       : kernel::PackedMatrix(as_floats(factors).const_data_ptr<float>(),
                                              as_floats(offsets).const_data_ptr<float>(), dimension,
                                              dimension),
      .boundaries = to_floats(weights.cumsum(0).slice(0, 0, -1)),
      .placements = to_floats(at::constant_pad_nd(placements, {0, spare})),
      .groups = {form.groups.begin(), form.groups.end()},
      .chances = to_floats(odds / totals.index_select(1, layout.owners()))});
}

Tensor kernel_rows(const kernel::PackedEnergy& model, const Tensor& x) {
  TORCH_CHECK(x.dim() == 2 && std::cmp_equal(x.size(1), model.dimension()),
              "chains have the wrong shape: ", x.sizes());
  return as_floats(x);
}

Tensor kernel_energies(const kernel::PackedEnergy& model, const Tensor& x,
                       const std::function<void(kernel::ChainRange, const float*, float*)>& work) {
  const auto rows = kernel_rows(model, x);
  const auto energy = at::empty({x.size(0)}, at::kFloat);
  auto* values = energy.mutable_data_ptr<float>();
  for_chains(x.size(0),
             [&](kernel::ChainRange range) { work(range, rows.const_data_ptr<float>(), values); });
  return energy.to(x.dtype());
}

kernel::PackedEnergy pack_energy(const FusedForm& form) {
  kernel::PackedEnergy model{.mixture = form.packed ? form.packed : pack_mixture(form.mixture)};
  model.network = pack_network(form, static_cast<std::int64_t>(model.dimension()));
  return model;
}

}  // namespace ergon
