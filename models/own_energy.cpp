#include "models/own_energy.hpp"

#include "export/tracer.hpp"

namespace ergon {
namespace {

constexpr double kImpossible = 1e4;  // In place of an energy that is not finite.

}  // namespace

OwnEnergy::OwnEnergy(std::shared_ptr<Potential> joined, const Tensor& axes)
    : potential_(register_module("potential", std::move(joined))),
      axes_(register_buffer("axes", axes.clone())),
      coldness_(register_buffer("coldness", axes.new_ones({1}))) {}

Tensor OwnEnergy::cells(const Tensor& origins, const Tensor& contexts, const Tensor& usual) {
  const auto is_whole = (~contexts.isnan().any(1, /*keepdim=*/true)).type_as(contexts);
  return at::cat({origins + 0 * is_whole, at::where(contexts.isnan(), usual, contexts), is_whole},
                 1);
}

Tensor OwnEnergy::rows_at(const Tensor& coordinates, const Tensor& cells) const {
  const auto width = axes_.size(0);
  const auto own = cells.unsqueeze(1);
  return at::cat({own.slice(2, 0, width) + coordinates.matmul(axes_),
                  own.slice(2, width, -1).expand({-1, coordinates.size(1), -1})},
                 2)
      .flatten(0, 1);
}

Tensor OwnEnergy::forward(const Tensor& coordinates, const Tensor& cells) const {
  const auto energies = [&](const Tensor& rows) { return potential_->forward(rows); };
  const auto rows = rows_at(coordinates, cells);
  const auto all = traced::is_tracing()
                       ? traced::potential_energy(energies, rows, /*is_users=*/true)
                       : energies(rows);
  return all.view({-1, coordinates.size(1)}).nan_to_num(kImpossible, kImpossible, kImpossible) *
         coldness_;
}

}  // namespace ergon
