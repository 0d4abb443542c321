#include "density/conditional.hpp"

#include "core/rows.hpp"

namespace ergon {

DrawNoise DrawNoise::independent(std::int64_t rows, std::int64_t draws, std::int64_t columns,
                                 Generator& generator) {
  return {.uniforms = at::rand({rows, draws}, generator, at::kDouble),
          .normals = at::randn({rows, draws, columns}, generator).to(at::kDouble)};
}

DrawNoise DrawNoise::shared(std::int64_t draws, std::int64_t columns) {
  // A Latin hypercube: each coordinate has one draw in each of S equally likely strata.
  auto generator = seeded_generator(0);
  const auto strata =
      (at::rand({1, draws, columns + 1}, generator).argsort(/*stable=*/true, 1).to(at::kDouble) +
       0.5) /
      draws;
  return {.uniforms = strata.select(2, 0).contiguous(),
          .normals = at::special_ndtri(strata.slice(2, 1)).contiguous()};
}

Tensor Conditional::complete(const Tensor& y, Generator& generator) const {
  const auto rows = incomplete_rows(y);
  if (rows.numel() == 0) return y;
  const auto noise = DrawNoise::independent(rows.size(0), 1, y.size(1), generator);
  return y.index_copy(0, rows, draw(y.index_select(0, rows), noise).y.squeeze(1));
}

}  // namespace ergon
