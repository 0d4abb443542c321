#include "learning/prepared_data.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/catalogue.hpp"
#include "learning/column_warp.hpp"

namespace ergon {
namespace {

struct PreprocessKind {
  std::string_view name;
  bool warps = false;
  bool whitens = false;
};

constexpr std::array kPreprocesses{
    PreprocessKind{.name = "warp", .warps = true, .whitens = true},
    PreprocessKind{.name = "whiten", .whitens = true},
    PreprocessKind{.name = "none"},
};

constexpr std::int64_t kFewestRows = 20;
constexpr std::int64_t kMostValidationRows = 20000;

/// A tenth, but up to a fifth of a small table, where a tenth would say little.
std::int64_t validation_count(std::int64_t rows) {
  return std::min(std::max(rows / 10, std::min<std::int64_t>(rows / 5, 200)), kMostValidationRows);
}

void check_rows(const Tensor& x, const std::vector<std::string>& columns) {
  const auto fewest = std::max(kFewestRows, 2 * x.size(1));
  if (x.size(0) < fewest) {
    throw bad_input("there are {} rows, and a model of {} columns needs at least {}. Add rows{}.",
                    x.size(0), x.size(1), fewest,
                    fewest > kFewestRows ? ", or leave columns out" : "");
  }
  if (const auto cells = x.isfinite().logical_not().nonzero(); cells.size(0) > 0) {
    throw bad_input("row {}, column \"{}\": the value is not finite. Fix it or drop the row.",
                    cells[0][0].item<std::int64_t>() + 1,
                    columns[cells[0][1].item<std::int64_t>()]);
  }
}

void fit_columns(Preprocess& preprocess, const Tensor& x, const std::vector<std::string>& columns,
                 bool warps) {
  std::vector<double> centres;
  std::vector<double> widths;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto column = x.select(1, j).contiguous();
    if (scalar(column.min()) == scalar(column.max())) {
      throw bad_input("column \"{}\" is constant, so it has no density. Leave it out.", columns[j]);
    }
    const auto* values = column.const_data_ptr<double>();
    const auto warp = fit_column_warp({values, values + column.numel()});
    centres.push_back(warp.centre);
    widths.push_back(warp.width);
  }
  preprocess.set_columns(at::tensor(centres), at::tensor(widths), at::full({}, warps ? 1.0 : 0.0));
}

/// An embedding program may pass float32, which keeps about seven digits of a value.
std::vector<std::string> float32_notices(const Tensor& x, const std::vector<std::string>& columns) {
  const auto centres = std::get<0>(x.median(0));
  const auto spreads = (x - centres).abs().mean(0);
  const auto rounding =
      centres.abs() * std::numeric_limits<float>::epsilon() + std::numeric_limits<float>::min();
  const auto unresolved = (rounding > 1e-3 * spreads) | x.to(at::kFloat).isinf().any(0);
  std::vector<std::string> notices;
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    if (!unresolved[j].item<bool>()) continue;
    notices.push_back(fmt::format(
        "float32 cannot resolve column \"{}\" (values near {:.6g}, spread {:.3g}). Give the model "
        "float64 input.",
        columns[j], scalar(centres[j]), scalar(spreads[j])));
  }
  return notices;
}

LatentRows to_latent(const Preprocess& preprocess, const Tensor& x) {
  return {.z = preprocess.encode(x).to(at::kFloat),
          .log_jacobian = scalar(preprocess.log_jacobian(x).mean())};
}

}  // namespace

PreparedData prepare_data(const Tensor& rows, const std::vector<std::string>& columns,
                          std::string_view preprocess, Generator& generator) {
  const auto kind = find_in(kPreprocesses, preprocess, "preprocessing");
  const auto x = rows.detach().to(at::kCPU, at::kDouble);
  check_rows(x, columns);

  const auto shuffled = x.index_select(0, at::randperm(x.size(0), generator, at::kLong));
  const auto held_out = shuffled.slice(0, 0, validation_count(x.size(0))).clone();
  const auto training = shuffled.slice(0, held_out.size(0));

  auto map = std::make_shared<Preprocess>(x.size(1));
  if (kind.whitens) {
    fit_columns(*map, training, columns, kind.warps);
    map->whiten(training);
  }
  return {.preprocess = map,
          .training = to_latent(*map, training),
          .validation = to_latent(*map, held_out),
          .held_out = held_out,
          .notices = float32_notices(held_out, columns)};
}

std::vector<std::string> preprocess_names() { return names_in(kPreprocesses); }

}  // namespace ergon
