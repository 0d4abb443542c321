#include "io/toy_pump.hpp"

#include <numbers>

namespace ergon::io {
namespace {

constexpr double kStart = 1709942400;  // 2024-03-09.
constexpr std::array kNoises{0.5, 0.02, 0.1, 0.02};

}  // namespace

std::pair<Tensor, Tensor> ToyPump::draw(std::int64_t count, Generator& generator) {
  const auto scales = at::tensor(at::ArrayRef(kNoises));
  const auto normals = at::randn({count, scales.numel()}, generator, at::kDouble);
  const auto noises = normals * scales;
  std::vector<double> cells;
  for (std::int64_t i = 0; i < count; ++i, ++row_) {
    const auto noise = values_of(noises).subspan(i * kNoises.size());
    const auto second = static_cast<double>(row_);
    const auto place = has_faults_ ? row_ % 1000 : 0;
    flow_ = 0.8 * flow_ + noise[0];
    cells.insert(cells.end(), {kStart + second, 32 + flow_,
                               2.4 - 0.05 * flow_ + noise[1] + (place == 800 ? 0.2 : 0),
                               60 + 4 * std::sin(2 * std::numbers::pi * second / 86400) + noise[2],
                               0.3 + 0.01 * flow_ + noise[3] + (place / 100 == 4 ? 0.06 : 0)});
  }
  return {at::tensor(cells).view({count, -1}).round(4),
          -(normals.square() / 2 + (std::sqrt(2 * std::numbers::pi) * scales).log()).sum(1)};
}

}  // namespace ergon::io
