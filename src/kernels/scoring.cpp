#include "kernels/scoring.hpp"

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scoring.cpp"
#include <hwy/foreach_target.h>

#include "kernels/mixture-inl.hpp"
#include "kernels/network-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

template <class Term>
void add_term(std::size_t width, ChainRange rows, const double* x, double* energy,
              const Term& term) {
  const TileArrayOf<double> tile(width);
  for (std::size_t first = rows.begin; first < rows.end; first += kTileOf<double>) {
    const std::size_t count = std::min(kTileOf<double>, rows.end - first);
    HWY_ALIGN double values[kTileOf<double>]{};
    tile.gather(x + first * width, count, width);
    term(tile, values);
    for (std::size_t i = 0; i < count; ++i) energy[first + i] += values[i];
  }
}

void add_mixture(const PackedComponentsOf<double>& mixture, ChainRange rows, const double* x,
                 double* energy) {
  const TileShares shares(mixture);
  add_term(mixture.width(), rows, x, energy,
           [&](const auto& tile, double* values) ERGON_LAMBDA { shares.evaluate(tile, values); });
}

void add_network(const PackedNetworkOf<double>& network, ChainRange rows, const double* x,
                 double* energy) {
  const TileNetwork layers(network);
  add_term(network.layers.at(0).columns, rows, x, energy,
           [&](const auto& tile, double* values)
               ERGON_LAMBDA { layers.forward<false>(tile, values); });
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(add_mixture);
HWY_EXPORT(add_network);

void add_energy(const PackedComponentsOf<double>& mixture, ChainRange rows, const double* x,
                double* energy) {
  HWY_DYNAMIC_DISPATCH(add_mixture)(mixture, rows, x, energy);
}

void add_energy(const PackedNetworkOf<double>& network, ChainRange rows, const double* x,
                double* energy) {
  HWY_DYNAMIC_DISPATCH(add_network)(network, rows, x, energy);
}

}  // namespace ergon::kernel
#endif
