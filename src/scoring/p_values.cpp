#include "scoring/p_values.hpp"

#include "export/tracer.hpp"
#include "kernels/search.hpp"

namespace ergon {

Tensor count_below(const Tensor& knots, const Tensor& values, bool or_equal) {
  const auto rising = knots.contiguous();
  const auto own = values.detach().contiguous();
  if (traced::is_tracing() || !own.is_cpu() || own.scalar_type() != at::kDouble ||
      rising.scalar_type() != at::kDouble || own.numel() == 0)
    return at::searchsorted(rising, own, /*out_int32=*/false, or_equal);
  const auto rows = rising.dim() == 1 ? 1 : rising.size(0);
  const auto each = own.numel() / rows;
  auto counts = at::empty(own.sizes(), at::kLong);
  for (std::int64_t j = 0; j < rows; ++j)
    kernel::count_below(values_of(rising).subspan(j * rising.size(-1), rising.size(-1)),
                        values_of(own).subspan(j * each, each), or_equal,
                        values_of<std::int64_t>(counts).subspan(j * each, each));
  return counts;
}

Tensor as_reference(const Tensor& energies) {
  const double slack = energies.dtype() == at::kDouble ? 1e-9 : 1e-5;
  return std::get<0>((energies + slack * (1 + energies.abs())).sort());
}

Tensor share_as_high(const Tensor& sorted, const Tensor& energies) {
  const auto total = sorted.size(0) + 1;
  const auto as_high = total - count_below(sorted, energies);
  return at::where(energies.isnan(), energies, as_high.type_as(energies) / total);
}

}  // namespace ergon
