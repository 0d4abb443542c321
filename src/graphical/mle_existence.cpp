#include "graphical/mle_existence.hpp"

#include <numeric>

namespace ergon {
namespace {

constexpr std::int64_t kMostParameters = 1500;
constexpr std::int64_t kMostDirections = 200;
constexpr std::int64_t kMostCells = 1 << 16;
constexpr std::int64_t kDesignRows = 2048;
constexpr double kZero = 1e-7;

/// Maps cells to the indicators of each term's combinations that have no first level, and a
/// constant.
class Design {
 public:
  explicit Design(const graphs::FactorGraph& terms) : terms_(&terms), columns_(terms.cells(), -1) {
    std::vector<std::int32_t> cell(terms.variables());
    for (const auto& term : terms.factors()) {
      for (std::size_t i = 0; i < term.size; ++i) {
        term.assign(i, cell.data());
        if (std::ranges::all_of(term.scope, [&](auto v) { return cell[v] > 0; }))
          columns_[term.offset + i] = width++;
      }
    }
  }

  Tensor operator()(const Tensor& cells) const {
    auto design = at::zeros({cells.size(0), width}, at::kDouble);
    design.select(1, 0).fill_(1);
    const auto values = values_of(design);
    const auto levels = values_of(cells);
    for (std::int64_t row = 0; row < cells.size(0); ++row) {
      for (const auto& term : terms_->factors()) {
        if (const auto column = columns_[term.cell(&levels[row * cells.size(1)])]; column >= 0)
          values[row * width + column] = 1;
      }
    }
    return design;
  }

  std::int64_t width = 1;

 private:
  const graphs::FactorGraph* terms_;
  std::vector<std::int64_t> columns_;
};

/// As orthonormal columns: the parameters whose function is zero on every row.
Tensor unseen_directions(const Design& design, const Tensor& rows, Generator& generator) {
  auto basis = at::eye(design.width, at::kDouble);
  // In a random order, the first block mostly settles it.
  for (const auto& block : at::randperm(rows.size(0), generator, at::kLong).split(kDesignRows)) {
    if (basis.size(1) == 0) break;
    auto seen = design(rows.index_select(0, block));
    if (basis.size(1) < design.width) seen = seen.mm(basis);
    const auto gram = seen.t().mm(seen);
    // That is far quicker than eigenvalues, and succeeds if there is no such direction.
    const auto [root, failure] =
        at::linalg_cholesky_ex(gram - kZero * at::eye(gram.size(0), at::kDouble));
    if (failure.item<std::int64_t>() == 0) return basis.slice(1, 0, 0);
    const auto [sizes, directions] = at::linalg_eigh(gram);
    basis = basis.mm(directions.index_select(1, (sizes < kZero).nonzero().flatten()));
  }
  return basis;
}

/// The point of the cone of `[n, k]` vectors that is nearest to `goal`, less the goal. This is
/// Lawson and Hanson's non-negative least squares, which LibTorch lacks.
Tensor gap_to_cone(const Tensor& vectors, const Tensor& goal) {
  auto chosen = at::empty({0}, at::kLong);
  auto weights = at::empty({0}, at::kDouble);
  auto gap = -goal;
  for (std::int64_t round = 0; round < 10 * (goal.size(0) + 1); ++round) {
    const auto [slope, steepest] = vectors.mv(gap).min(0);
    if (scalar(gap.norm()) < kZero || scalar(slope) > -kZero * scalar(gap.norm())) return gap;
    chosen = at::cat({chosen, steepest.view({1})});
    weights = at::constant_pad_nd(weights, {0, 1});
    while (chosen.numel() > 0) {
      const auto best =
          std::get<0>(at::linalg_lstsq(vectors.index_select(0, chosen).t(), goal.unsqueeze(1)))
              .flatten();
      const auto falls = best <= 0;
      if (!falls.any().item<bool>()) {
        weights = best;
        break;
      }
      const auto [share, first] =
          at::where(falls, (weights / (weights - best)).nan_to_num(0), HUGE_VAL).min(0);
      weights = weights.lerp(best, share).index_fill(0, first, 0);
      chosen = chosen.masked_select(weights > 0);
      weights = weights.masked_select(weights > 0);
    }
    gap = vectors.index_select(0, chosen).t().mv(weights) - goal;
  }
  return at::zeros_like(goal);
}

}  // namespace

std::optional<VanishingCell> find_vanishing_cell(const graphs::FactorGraph& terms,
                                                 const Tensor& rows) {
  const Design design(terms);
  if (design.width > kMostParameters) return VanishingCell();
  auto generator = seeded_generator(0);
  const auto basis = unseen_directions(design, rows, generator);
  if (basis.size(1) == 0) return std::nullopt;
  if (basis.size(1) > kMostDirections) return VanishingCell();

  graphs::Scope all(terms.variables());
  std::iota(all.begin(), all.end(), 0);
  const bool is_whole = graphs::count_cells(terms.levels(), all) <= kMostCells;
  std::vector<Tensor> axes;
  for (const auto count : terms.levels()) {
    const auto size = static_cast<std::int64_t>(count);
    axes.push_back(is_whole ? at::arange(size, at::kDouble)
                            : at::randint(size, {kMostCells}, generator, at::kDouble));
  }
  const auto cells = is_whole ? at::cartesian_prod(axes).view({-1, std::ssize(axes)}).contiguous()
                              : at::stack(axes, 1);
  auto blocks = cells.split(kDesignRows);
  for (auto& block : blocks) block = design(block).mm(basis);
  const auto values = at::cat(blocks);

  // The MLE exists if positive weights on all cells cancel, that is, if minus their sum is in their
  // cone. Otherwise the gap is such a function's parameters.
  const auto [height, place] =
      values.mv(gap_to_cone(values, -values.sum(0) / std::sqrt(values.size(0)))).max(0);
  if (scalar(height) < 100 * kZero) return std::nullopt;
  return VanishingCell{.levels = to_vector(cells[place]), .is_certain = is_whole};
}

}  // namespace ergon
