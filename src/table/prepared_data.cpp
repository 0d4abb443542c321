#include "table/prepared_data.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/catalogue.hpp"
#include "core/hash.hpp"
#include "core/rows.hpp"
#include "density/mixture_em.hpp"
#include "table/codec_choice.hpp"
#include "table/column_ranges.hpp"
#include "table/column_warp.hpp"

namespace ergon {
namespace {

struct PreprocessKind {
  std::string_view name;
  bool warps = false;
  bool whitens = false;
  bool may_unwarp = false;
};

constexpr std::array kPreprocesses{
    PreprocessKind{.name = "auto", .warps = true, .whitens = true, .may_unwarp = true},
    PreprocessKind{.name = "warp", .warps = true, .whitens = true},
    PreprocessKind{.name = "whiten", .whitens = true},
    PreprocessKind{.name = "none"},
};

constexpr std::int64_t kFewestRows = 20;
constexpr std::int64_t kFittedRows = 100000;  // Enough to fit the preprocessing to.
constexpr std::int64_t kMonitoredRows = 2048;
constexpr std::int64_t kComparedRows = 20000;
constexpr std::int64_t kBlockRows = 4096;
constexpr int kFillingRounds = 12;
constexpr double kLargestValue = 1e100;

/// The rows that have something in them.
Tensor usable_rows(const Tensor& rows, const std::vector<std::string>& columns,
                   std::vector<std::string>& notices) {
  auto x = rows.detach().to(at::kCPU, at::kDouble);
  const auto refuse = [&](const Tensor& is_bad, std::string_view fault) {
    const auto cells = is_bad.nonzero();
    if (cells.size(0) == 0) return;
    throw bad_input("row {}, column {:?}: the value is {}. Fix it or drop the row.",
                    cells[0][0].item<std::int64_t>() + 1, columns[cells[0][1].item<std::int64_t>()],
                    fault);
  };
  const auto ranges = column_ranges(x);
  const bool has_large = std::ranges::any_of(ranges, [](const ColumnRange& range) {
    return std::max(range.highest, -range.lowest) > kLargestValue;
  });
  if (has_large) refuse(x.isinf(), "infinite");
  x = without_outliers(x, ranges, columns, notices);
  if (has_large) refuse(x.abs() > kLargestValue, fmt::format("beyond ±{}", kLargestValue));
  if (const auto empty = x.isnan().all(1); empty.any().item<bool>())
    x = x.index_select(0, empty.logical_not().nonzero().flatten());
  const auto fewest = std::max(kFewestRows, 2 * x.size(1));
  if (x.size(0) < fewest) {
    throw bad_input("there are {} rows, and a model of {} columns needs at least {}. Add rows{}.",
                    x.size(0), x.size(1), fewest,
                    fewest > kFewestRows ? ", or leave columns out" : "");
  }
  return x;
}

void fit_warp(Codec& codec, const Tensor& column) {
  auto values = to_vector(column.slice(0, 0, kFittedRows));
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.size() < 2) values = to_vector(column.masked_select(column.isnan().logical_not()));
  const auto warp = fit_column_warp(std::move(values));
  codec.centre = warp.centre;
  codec.width = warp.width;
}

/// A Gaussian for rows with missing cells, by stochastic EM: draw them, refit, and repeat.
std::unique_ptr<Conditional> fit_filler(const Tensor& y, Generator& generator) {
  const auto identity = Schema(std::vector<Codec>(y.size(1))).whitening();
  auto filled = at::where(y.isnan(), y.nanmean(0).nan_to_num(0), y);
  for (int round = incomplete_rows(y).numel() > 0 ? 0 : kFillingRounds;; ++round) {
    auto filler = GaussianMixture(fit_gaussian(filled)).conditional(identity);
    if (round == kFillingRounds) return filler;
    filled = filler->complete(y, generator);
  }
}

/// An embedding program may pass float32, which keeps about seven digits of a value.
void note_float32(const Tensor& x, const std::vector<std::string>& columns,
                  std::vector<std::string>& notices) {
  const auto centres = std::get<0>(x.nanmedian(0));
  const auto spreads = (x - centres).abs().nanmean(0);
  const auto rounding =
      centres.abs() * std::numeric_limits<float>::epsilon() + std::numeric_limits<float>::min();
  const auto unresolved =
      ((rounding > 1e-3 * spreads) & (spreads > 0)) | x.to(at::kFloat).isinf().any(0);
  for (const auto& index : unresolved.nonzero().unbind()) {
    const auto j = index.item<std::int64_t>();
    notices.push_back(
        fmt::format("float32 cannot resolve column {:?} (values near {:.6g}, spread {:.3g}). Give "
                    "the model float64 input.",
                    columns[j], scalar(centres[j]), scalar(spreads[j])));
  }
}

LatentRows to_latent(const Schema& schema, const Tensor& x, const Conditional& filler,
                     Generator& generator) {
  const auto z = at::empty({x.size(0), schema.latent_columns()}, at::kFloat);
  std::vector<Tensor> indices;
  std::vector<Tensor> incomplete;
  for (std::int64_t first = 0; first < x.size(0); first += kBlockRows) {
    const auto y = schema.x_to_y(x.slice(0, first, first + kBlockRows));
    z.slice(0, first, first + kBlockRows).copy_(schema.y_to_z(filler.complete(y, generator)));
    const auto rows = incomplete_rows(y);
    indices.push_back(first + rows);
    incomplete.push_back(y.index_select(0, rows));
  }
  return {.z = z, .incomplete = at::cat(indices), .y = at::cat(incomplete)};
}

}  // namespace

LatentRows LatentRows::slice(std::int64_t first, std::int64_t end) const {
  const auto low = (incomplete < first).sum().item<std::int64_t>();
  const auto high = (incomplete < end).sum().item<std::int64_t>();
  return {.z = z.slice(0, first, end),
          .incomplete = incomplete.slice(0, low, high) - first,
          .y = y.slice(0, low, high)};
}

Tensor LatentRows::complete_z() const {
  return z.index_select(
      0, at::ones({z.size(0)}, at::kBool).index_fill_(0, incomplete, false).nonzero().flatten());
}

PreparedData prepare_data(const Tensor& rows, const std::vector<std::string>& columns,
                          std::string_view preprocess, Generator& generator) {
  const auto kind = find_in(kPreprocesses, preprocess, "preprocessing");
  PreparedData data;
  const auto x = usable_rows(rows, columns, data.notices);
  auto [codecs, has_copies] = choose_codecs(x, columns, data.notices, generator);
  const auto split = split_rows(x, has_copies, generator);
  data.held_out = x.index_select(0, split.validation);
  const auto validation = data.held_out.clone();
  const auto training = x.index_select(0, split.training);
  for (const auto& part : {validation, training}) {
    for (std::int64_t j = 0; j < x.size(1); ++j) codecs[j].dequantise(part.select(1, j), generator);
  }
  for (std::int64_t j = 0; j < x.size(1) && kind.whitens; ++j) {
    if (codecs[j].type != Codec::Type::constant) fit_warp(codecs[j], training.select(1, j));
  }

  const auto some = training.slice(0, 0, kFittedRows);
  const auto fit_schema = [&](bool warps) {
    for (auto& codec : codecs) codec.warped = codec.warped && warps;
    data.schema = std::make_shared<Schema>(codecs);
    const auto y = data.schema->x_to_y(some);
    auto filler = fit_filler(y, generator);
    if (kind.whitens) data.schema->whiten(filler->complete(y, generator));
    return filler;
  };
  auto filler = fit_schema(kind.warps);
  if (kind.may_unwarp && !data.schema->is_linear() &&
      warps_harm(*data.schema,
                 filler->complete(data.schema->x_to_y(some.slice(0, 0, kComparedRows)), generator)))
    filler = fit_schema(/*warps=*/false);

  const auto& map = *data.schema;

  const auto mean_offset = [&](const Tensor& some) {
    return scalar(map.observed_energy_offset(some).mean());
  };
  data.training = to_latent(map, training, *filler, generator);
  data.some_training = {.rows = data.training.slice(0, kMonitoredRows),
                        .energy_offset = mean_offset(training.slice(0, 0, kMonitoredRows))};
  data.validation = {.rows = to_latent(map, validation, *filler, generator),
                     .energy_offset = mean_offset(validation)};

  if (const auto count = incomplete_rows(rows).numel(); count > 0) {
    data.notices.push_back(fmt::format("{} of {} rows have missing cells, which training samples.",
                                       count, rows.size(0)));
  }
  note_float32(data.held_out, columns, data.notices);
  return data;
}

std::vector<std::string> preprocess_names() { return names_in(kPreprocesses); }

namespace {

constexpr std::int64_t kMostValidationRows = 20000;

std::int64_t validation_count(std::int64_t rows) {
  return std::min(std::max(rows / 10, std::min<std::int64_t>(rows / 5, 200)), kMostValidationRows);
}

}  // namespace

Split split_rows(const Tensor& x, bool keep_together, Generator& generator) {
  const auto order = at::randperm(x.size(0), generator, at::kLong);
  const auto count = validation_count(x.size(0));
  if (keep_together) {
    const auto keys = hash_rows(x, next_seed(generator)).index_select(0, order);
    const auto held_out = keys <= std::get<0>(keys.kthvalue(count));
    // One row can have so many copies that it would be most of a side.
    if (scalar(held_out.sum()) < 1.5 * static_cast<double>(count)) {
      return {.training = order.masked_select(held_out.logical_not()),
              .validation = order.masked_select(held_out)};
    }
  }
  return {.training = order.slice(0, count), .validation = order.slice(0, 0, count)};
}

}  // namespace ergon
