#include "density/exact_energy.hpp"

#include "density/gaussian_mixture.hpp"
#include "density/packing.hpp"
#include "export/tracer.hpp"
#include "kernels/elementary.hpp"
#include "kernels/scoring.hpp"

namespace ergon {
namespace {

constexpr double kFurthest = 1e3;
constexpr std::int64_t kWideGaussian = 32;

/// The result has the values' order in memory.
Tensor applied(kernel::Elementary function, const Tensor& values) {
  auto results = at::empty_like(values);
  const auto& packed = values.is_non_overlapping_and_dense() ? values : results.copy_(values);
  kernel::apply(function,
                {packed.const_data_ptr<double>(), static_cast<std::size_t>(values.numel())},
                results.mutable_data_ptr<double>());
  return results;
}

}  // namespace

bool suits_exact_kernel(const Tensor& values) {
  return values.is_cpu() && values.scalar_type() == at::kDouble && values.numel() > 0 &&
         !at::GradMode::is_enabled() && !traced::is_tracing();
}

Tensor exp_of(const Tensor& values) {
  return suits_exact_kernel(values) ? applied(kernel::Elementary::exp, values) : values.exp();
}

Tensor log_of(const Tensor& values) {
  return suits_exact_kernel(values) ? applied(kernel::Elementary::log, values) : values.log();
}

ExactEnergy::ExactEnergy(const FusedForm& form)
    : mixture_(form.mixture),
      width_(form.mixture.offsets.defined() ? form.mixture.layout().width()
                                            : form.layers.at(0).weight.size(1)),
      network_(pack_network<double>(form, width_)) {
  // The kernel takes components in groups, so one wide Gaussian is quicker without it.
  if (mixture_.offsets.defined() && (mixture_.offsets.size(0) > 1 || width_ <= kWideGaussian))
    components_ = pack_components<double>(mixture_);
}

bool ExactEnergy::covers(const Tensor& z) {
  return suits_exact_kernel(z) && scalar(z.abs().max()) < kFurthest;
}

Tensor ExactEnergy::operator()(const Tensor& z) const {
  TORCH_CHECK(z.dim() == 2 && z.size(1) == width_, "rows have the wrong shape: ", z.sizes());
  const auto rows = as_floats<double>(z);
  auto energy = mixture_.offsets.defined() && !components_ ? mixture_energy(rows, mixture_)
                                                           : at::zeros({z.size(0)}, at::kDouble);
  const auto* x = values_of(rows).data();
  auto* sums = values_of(energy).data();
  for_chains(z.size(0), [&](kernel::ChainRange range) {
    if (components_) kernel::add_energy(*components_, range, x, sums);
    if (!network_.layers.empty()) kernel::add_energy(network_, range, x, sums);
  });
  return energy;
}

}  // namespace ergon
