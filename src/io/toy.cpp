#include "io/toy.hpp"

#include <array>
#include <numbers>

#include "core/catalogue.hpp"

namespace ergon::io {
namespace {

constexpr double kPi = std::numbers::pi;

Tensor normal_log_density(const Tensor& x, double deviation) {
  return -0.5 * (x / deviation).square() - std::log(deviation * std::sqrt(2 * kPi));
}

Tensor on_circle(const Tensor& radius, const Tensor& angle) {
  return at::stack({radius * angle.cos(), radius * angle.sin()}, 1);
}

/// A point that is uniform along a path, plus Gaussian noise. The path takes t from 0 to 1.
template <class Shape>
constexpr Toy noisy_path(std::string_view name) {
  return {.name = name,
          .draw =
              [](std::int64_t count, Generator& generator) {
                const auto points = Shape::path(at::rand({count}, generator, at::kDouble));
                return points + Shape::kNoise * at::randn({count, 2}, generator, at::kDouble);
              },
          .log_density =
              [](const Tensor& x) {
                constexpr std::int64_t kPoints = 400;
                const auto points = Shape::path((at::arange(kPoints, at::kDouble) + 0.5) / kPoints);
                auto blocks = x.split(256);
                for (auto& block : blocks) {
                  block = normal_log_density(block.unsqueeze(1) - points, Shape::kNoise)
                              .sum(2)
                              .logsumexp(1);
                }
                return at::cat(blocks) - std::log(kPoints);
              }};
}

struct Moons {
  static constexpr double kNoise = 0.1;
  static Tensor path(const Tensor& t) {
    const auto lower = (t >= 0.5).unsqueeze(1);
    return on_circle(at::ones_like(t), 2 * kPi * t) + lower * at::tensor({1.0, 0.5});
  }
};

struct Spiral {
  static constexpr double kNoise = 0.12;
  static Tensor path(const Tensor& t) { return on_circle(0.5 + 2.5 * t, 4 * kPi * t); }
};

/// Twenty-five separate modes.
struct Grid {
  static constexpr double kNoise = 0.1;
  static Tensor path(const Tensor& t) {
    const auto cell = (25 * t).floor();
    return at::stack({cell.remainder(5), (cell / 5).floor()}, 1) - 2;
  }
};

constexpr double kRingNoise = 0.12;

/// Radii 1, 2 and 3, with weights 0.2, 0.3 and 0.5.
Tensor draw_rings(std::int64_t count, Generator& generator) {
  const auto which = at::rand({count}, generator, at::kDouble);
  const auto noise = kRingNoise * at::randn({count}, generator, at::kDouble);
  const auto radius = 1 + noise + (which > 0.2) + (which > 0.5);
  return on_circle(radius, 2 * kPi * at::rand({count}, generator, at::kDouble));
}

Tensor rings_log_density(const Tensor& x) {
  const auto radius = x.norm(2, {1}, /*keepdim=*/true);
  const auto radial = normal_log_density(radius - at::tensor({1.0, 2.0, 3.0}), kRingNoise);
  return (at::tensor({0.2, 0.3, 0.5}).log() + radial - (2 * kPi * radius).log()).logsumexp(1);
}

constexpr double kRippleNoise = 0.2;

Tensor ripple_height(const Tensor& x) { return (3 * x.slice(1, 0, 3)).sin().sum(1); }

/// Three standard normal columns, and a wavy function of them. A mixture needs a component for each
/// facet of such a surface, and there are too many.
Tensor draw_ripples(std::int64_t count, Generator& generator) {
  const auto x = at::randn({count, 4}, generator, at::kDouble);
  x.select(1, 3).mul_(kRippleNoise).add_(ripple_height(x));
  return x;
}

Tensor ripples_log_density(const Tensor& x) {
  return normal_log_density(x.slice(1, 0, 3), 1).sum(1) +
         normal_log_density(x.select(1, 3) - ripple_height(x), kRippleNoise);
}

constexpr std::array kToys{
    noisy_path<Moons>("moons"),
    Toy{.name = "rings", .draw = draw_rings, .log_density = rings_log_density},
    noisy_path<Spiral>("spiral"),
    noisy_path<Grid>("grid"),
    Toy{.name = "ripples", .draw = draw_ripples, .log_density = ripples_log_density, .columns = 4},
};

}  // namespace

Toy find_toy(std::string_view name) { return find_in(kToys, name, "toy data set"); }

std::vector<std::string> toy_names() { return names_in(kToys); }

}  // namespace ergon::io
