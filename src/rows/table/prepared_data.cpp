#include "rows/table/prepared_data.hpp"

#include <limits>

#include "columns/knots.hpp"
#include "columns/relations.hpp"
#include "columns/rule_search.hpp"
#include "columns/warp.hpp"
#include "core/catalogue.hpp"
#include "core/limits.hpp"
#include "core/rows.hpp"
#include "core/text/names.hpp"
#include "density/mixture_em.hpp"
#include "legacy/checkpoints.hpp"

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

constexpr std::int64_t kMonitoredRows = 2048;
constexpr std::int64_t kKeptRows = 7000;
constexpr std::int64_t kComparedRows = 20000;
constexpr std::int64_t kMostWarpedColumns = 256;  // Each warp is a search of its own.
constexpr std::int64_t kBlockRows = 4096;
constexpr std::int64_t kAugmentedRows = 30000;
constexpr std::int64_t kMostCopies = 10;
constexpr double kCoarseStep = 0.05;  // In deviations of its coordinate.
constexpr double kClearWarp = 5;  // Nats over all rows, to pay for two parameters and their risk.

/// Rows at random places within their steps, and with any jitter.
Schema::Encoded dequantised(const Schema& schema, Tensor x, bool is_noisy, Generator& generator) {
  if (!is_noisy) return schema.x_to_y(x);
  const auto& transforms = schema.transforms();
  for (const auto& transform : transforms) {
    if (const auto* copy = transform.as<Collinear>())
      x = x.select_scatter(x.select(1, transform.column) +
                               copy->jitter * at::randn({x.size(0)}, generator, at::kDouble),
                           1, transform.column);
  }
  if (std::ranges::none_of(transforms, [](const Transform& transform) {
        return transform.rounding.step > 0 || transform.has_heaps();
      }))
    return schema.x_to_y(x);
  return schema.x_to_y(x, at::rand({x.size(0), schema.layout().continuous}, generator, at::kDouble)
                              .clamp_(1e-12, 1 - 1e-12));
}

/// How far through its transform a value has come.
enum class Stage : std::uint8_t { plain, spread, warped };

/// Calls `visit` on each transform that has a coordinate, with that coordinate's values off its
/// heaps.
void each_coordinate(std::vector<Transform>& transforms, const Tensor& x, Stage stage,
                     Generator& generator,
                     const std::function<void(Transform&, std::vector<double>)>& visit) {
  auto unfilled = transforms;
  for (auto& transform : unfilled) {
    transform.filler.mean = NAN;
    transform.warp.bends = transform.warp.bends && stage == Stage::warped;
  }
  const Schema schema(unfilled);
  std::vector<Tensor> blocks;
  for (const auto& block : x.split(kBlockRows))
    blocks.push_back(
        schema.layout()
            .coordinates_of(dequantised(schema, block, stage != Stage::plain, generator).y)
            .t());
  const auto y = at::cat(blocks, 1);
  for (std::int64_t i = 0; auto& transform : transforms) {
    if (!transform.has_coordinate()) continue;
    auto values = to_vector(without_nans(y[i++]));
    if (values.size() > 1 && std::ranges::min(values) < std::ranges::max(values))
      visit(transform, std::move(values));
  }
}

/// Fits each coordinate's knots and warp.
void fit_coordinates(std::vector<Transform>& transforms, const Tensor& x,
                     const PreprocessKind& kind, bool is_version1, Generator& generator) {
  const bool is_narrow =
      std::ranges::count_if(transforms, &Transform::has_coordinate) <= kMostWarpedColumns;
  for (auto& transform : transforms)
    transform.warp.bends = transform.warp.bends && kind.warps && is_narrow;
  if (!kind.whitens) return;
  if (kind.warps && !is_version1) {
    // Drawing out an edge would bend the line.
    const auto is_on_a_line = is_narrow ? follows_another(x) : Tensor();
    each_coordinate(
        transforms, x, Stage::plain, generator,
        [&](Transform& transform, std::vector<double> values) {
          // Subtraction leaves a residual's last bits uneven.
          if (const double scale = std::pow(10.0, transform.decimals); transform.is<Remainder>())
            std::ranges::transform(values, values.begin(),
                                   [&](double value) { return std::round(value * scale) / scale; });
          if (!transform.is<Collinear>() && !transform.is_category())
            fit_knots(transform, tally(std::move(values)),
                      {.bends_edges =
                           transform.warp.bends && (transform.is<Remainder>() ||
                                                    !is_on_a_line[transform.column].item<bool>())});
        });
  }
  each_coordinate(transforms, x, is_version1 ? Stage::plain : Stage::spread, generator,
                  [&](Transform& transform, std::vector<double> values) {
                    const auto count = static_cast<double>(values.size());
                    auto warp = fit_column_warp(std::move(values));
                    warp.bends = transform.warp.bends &&
                                 (is_version1 || count > 1000 || count * warp.gain > kClearWarp);
                    transform.warp = warp;
                  });
}

void fit_fillers(std::vector<Transform>& transforms, const Tensor& x, Generator& generator) {
  if (std::ranges::none_of(transforms, &Transform::has_heaps)) return;
  each_coordinate(transforms, x, Stage::warped, generator,
                  [](Transform& transform, const std::vector<double>& values) {
                    transform.filler.mean = scalar(at::tensor(values).mean());
                    transform.filler.deviation = scalar(at::tensor(values).std());
                  });
}

/// A Gaussian for rows with missing cells, by stochastic EM: draw them, refit, and repeat. Columns
/// that nearly follow from each other need many rounds.
std::unique_ptr<Conditional> fit_filler(const Tensor& y, const Layout& layout,
                                        const Preparation& how, Generator& generator) {
  const auto eye = at::eye(layout.continuous, at::kDouble);
  const Whitening identity{
      .mean = at::zeros({layout.continuous}, at::kDouble), .matrix = eye, .inverse = eye};
  const auto rounds = how.as_version1()
                          ? 12
                          : std::clamp<std::int64_t>(
                                2'000'000 / (y.numel() * (1 + layout.continuous / 16)), 12, 60);
  auto filled = at::where(y.isnan(), y.nanmean(0).nan_to_num(0), y);
  for (std::int64_t round = 0;; ++round) {
    auto filler = GaussianMixture(fit_gaussian(filled, layout.groups)).conditional(identity);
    if (round == rounds || how.deadline.has_passed()) return filler;
    filled = filler->complete(y, generator);
  }
}

/// An embedding program may pass float32, which keeps about seven digits of a value.
void note_float32(const Tensor& x, const std::vector<ColumnSpec>& columns, Notices& notices) {
  const auto centres = std::get<0>(x.nanmedian(0));
  const auto spreads = (x - centres).abs().nanmean(0);
  const auto rounding =
      centres.abs() * std::numeric_limits<float>::epsilon() + std::numeric_limits<float>::min();
  const auto unresolved = ((rounding > 1e-3 * spreads) & (spreads > 1e-14 * centres.abs())) |
                          x.to(at::kFloat).isinf().any(0);
  for (const auto& index : unresolved.nonzero().unbind()) {
    const auto j = index.item<std::int64_t>();
    notices.emplace_back(
        "needs_float64",
        fmt::format("float32 cannot resolve column {:?} (values near {:.6g}, spread {:.3g}). Give "
                    "the model float64 input.",
                    columns[j].name, scalar(centres[j]), scalar(spreads[j])));
  }
}

void note_gaps(const Tensor& x, const std::vector<ColumnSpec>& columns, PreparedData& data,
               Notices& notices) {
  const auto count = incomplete_rows(x).numel();
  if (count == 0) return;
  const auto gappy = x.isnan().any(0).nonzero().flatten();
  std::vector<std::string> names;
  for (const auto j : values_of<std::int64_t>(gappy)) names.push_back(columns[j].name);
  notices.emplace_back(
      "missing_cells",
      fmt::format("{} of {} rows have missing cells, which training samples: empty, or a mark such "
                  "as NA, in {}.",
                  count, x.size(0), list_names(names)));

  const auto observed = (~x.index_select(1, gappy).isnan()).to(at::kFloat);
  for (const auto& pair :
       (observed.t().mm(observed) == 0).triu(1).nonzero().slice(0, 0, 1000).unbind())
    data.never_together.emplace_back(gappy[pair[0]].item<std::int64_t>(),
                                     gappy[pair[1]].item<std::int64_t>());
  if (data.never_together.empty()) return;
  const auto [first, second] = data.never_together[0];
  notices.emplace_back(
      "never_together",
      fmt::format("The columns {} and {} never occur together{}, so the model cannot know how they "
                  "are related.",
                  in_quotes(columns[first].name), in_quotes(columns[second].name),
                  data.never_together.size() > 1 ? ", and nor do some other pairs" : ""));
}

void use_rules(const Tensor& x, const std::vector<ColumnSpec>& columns, Schema& schema,
               Notices& notices) {
  schema.set_rules(find_rules(x, columns, schema.transforms()));
  std::vector<std::string> names;
  std::ranges::transform(columns, std::back_inserter(names), &ColumnSpec::name);
  std::vector<std::string> texts;
  for (const auto& rule : schema.rules().all()) {
    if (!rule.is_encoded || rule.kind != Rule::Kind::sum) texts.push_back(rule.text(names));
  }
  if (!texts.empty())
    notices.emplace_back("rules", fmt::format("Rules that every row keeps, as samples will: {}.",
                                              fmt::join(texts, "; ")));
}

/// Fits a schema to training rows, and turns rows into latent ones.
class Encoder {
 public:
  Encoder(std::vector<Transform> transforms, const Tensor& training, const Preparation& how,
          Generator& generator)
      : how_(&how), generator_(&generator), rows_(training.slice(0, 0, kProfiledRows)) {
    if (how.schema) {
      use(how.schema);
      return;
    }
    const auto kind = find_in(kPreprocesses, how.preprocess, "preprocessing");
    fit_coordinates(transforms, rows_, kind, how.as_version1(), generator);
    const auto y = fit(transforms, kind.whitens);
    if (kind.may_unwarp && !how.deadline.has_passed() &&
        unwarp(transforms, y.slice(0, 0, kComparedRows)))
      fit(transforms, kind.whitens);
    if (has_coarse_steps()) schema->use_points();
    if (how.checkpoint == nullptr) return;
    const nlohmann::json fitted = schema->transforms();
    if (const auto kept = how.checkpoint->kept("transforms", fitted); kept != fitted)
      use(std::make_shared<Schema>(kept.get<std::vector<Transform>>()));
    how.checkpoint->keep("schema", schema->fitted_tensors());
  }

  /// The mean offset is of the first `monitored` rows.
  MonitoredRows encode(const Tensor& x, std::int64_t monitored) {
    const auto z = at::empty({x.size(0), schema->layout().width()}, at::kFloat);
    std::vector<Tensor> indices;
    std::vector<Tensor> incomplete;
    std::vector<Tensor> all_offsets;
    for (std::int64_t first = 0; first < x.size(0); first += kBlockRows) {
      const auto [y, offsets] = to_y(x.slice(0, first, first + kBlockRows));
      z.slice(0, first, first + kBlockRows).copy_(schema->y_to_z(completed(y)));
      const auto rows = incomplete_rows(y);
      indices.push_back(first + rows);
      incomplete.push_back(y.index_select(0, rows));
      all_offsets.push_back(offsets);
    }
    return {.rows = {.z = z, .incomplete = at::cat(indices), .y = at::cat(incomplete)},
            .energy_offset = scalar(at::cat(all_offsets).slice(0, 0, monitored).mean())};
  }

  std::shared_ptr<Schema> schema;

 private:
  Schema::Encoded to_y(const Tensor& x) {
    return dequantised(*schema, x, !how_->as_version1(), *generator_);
  }

  Tensor completed(const Tensor& y) {
    if (!y.isnan().any().item<bool>()) return y;
    if (!filler_) filler_ = fit_filler(fitted_y_, schema->layout(), *how_, *generator_);
    return filler_->complete(y, *generator_);
  }

  void use(std::shared_ptr<Schema> chosen) {
    schema = std::move(chosen);
    if (schema->layout().width() > kWidestLatentRow)
      throw bad_input(
          "the columns have {} numbers and levels in all, and the limit is {}. Leave some out.",
          schema->layout().width(), kWidestLatentRow);
    std::vector<Tensor> blocks;
    for (const auto& block : rows_.split(kBlockRows)) blocks.push_back(to_y(block).y);
    fitted_y_ = at::cat(blocks);
    filler_ = nullptr;
  }

  Tensor fit(std::vector<Transform>& transforms, bool whitens) {
    fit_fillers(transforms, rows_, *generator_);
    use(std::make_shared<Schema>(transforms));
    auto y = completed(fitted_y_);
    if (whitens) schema->whiten(y, !how_->as_version1());
    return y;
  }

  /// Takes the warps off if they harm. A heaped column's stays, since its coordinate is partly
  /// noise.
  bool unwarp(std::vector<Transform>& transforms, const Tensor& y) {
    std::vector<std::int64_t> plain;
    for (std::int64_t i = 0; const auto& transform : transforms) {
      if (transform.has_coordinate() && transform.levels.empty()) plain.push_back(i);
      i += transform.has_coordinate() ? 1 : 0;
    }
    const auto warped = schema->tables().at("warped").index_select(0, at::tensor(plain)) > 0;
    if (!warped.any().item<bool>()) return false;
    const auto compared = how_->as_version1() ? completed(fitted_y_.slice(0, 0, kComparedRows)) : y;
    if (!warps_harm(compared.index_select(1, at::tensor(plain)), warped)) return false;
    for (auto& transform : transforms)
      transform.warp.bends = transform.warp.bends && !transform.levels.empty();
    return true;
  }

  /// Whether the middle of a step is too poor a guide to all of it.
  [[nodiscard]] bool has_coarse_steps() const {
    const auto& layout = schema->layout();
    if (layout.continuous == 0) return false;
    const auto y_at = [&](double place) {
      return layout.coordinates_of(
          schema
              ->x_to_y(rows_.slice(0, 0, kMonitoredRows),
                       at::full({1, layout.continuous}, place, at::kDouble))
              .y);
    };
    const auto middle = y_at(0.5);
    const auto spreads = (middle - middle.nanmean(0)).square().nanmean(0).sqrt();
    return (2 * (y_at(0.75) - y_at(0.25)).square().nanmean(0).sqrt() > kCoarseStep * spreads)
        .any()
        .item<bool>();
  }

  const Preparation* how_;
  Generator* generator_;
  Tensor rows_;
  Tensor fitted_y_;
  std::unique_ptr<Conditional> filler_;
};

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

PreparedData prepare_data(const Tensor& rows, Preparation how, Generator& generator,
                          Notices& notices) {
  how.columns.resize(rows.size(1));
  PreparedData data;
  auto x = usable_rows(rows, how.columns, how.weights, notices);
  require_rows(x, "rows");
  std::vector<Transform> transforms;
  Tensor training;
  Tensor validation;
  if (how.as_version1()) {
    const Version1Rows old(x, generator);
    std::tie(transforms, training, validation) =
        std::tie(old.transforms, old.training, old.validation);
    data.folds = old.split;
    data.held_out = x.index_select(0, old.split.validation);
  } else {
    data.duplicates = find_duplicates(x, /*thins=*/!how.weights.defined());
    if (how.weights.defined()) data.duplicates = {.are_copies = data.duplicates.are_copies};
    if (data.duplicates.factor > 1)
      notices.emplace_back(
          "duplicates",
          fmt::format("Most rows have duplicates: the typical row occurs {0} times. Training "
                      "counts {0} copies as one row.",
                      data.duplicates.factor));
    require_rows(x, "distinct rows");
    // Repeats that weights made are no heaps.
    const bool is_plain = how.weights.defined() && data.duplicates.are_copies;
    const auto distinct =
        is_plain ? std::get<0>(at::unique_consecutive(x.nan_to_num(kLargestValue), false, false, 0))
                 : x;
    transforms =
        how.schema
            ? how.schema->transforms()
            : choose_transforms(is_plain ? distinct.masked_fill(distinct == kLargestValue, NAN) : x,
                                how.columns, how.encoding(), generator);
    const auto& split = data.folds = Folds::at_random(x, data.duplicates.are_copies, generator);
    if (how.checkpoint != nullptr)
      how.checkpoint->keep("folds",
                           {{"training", split.training}, {"validation", split.validation}});
    training = x.index_select(0, split.training);
    data.held_out = validation = x.index_select(0, split.validation);
  }
  std::ranges::copy(describe_transforms(transforms, how.columns), std::back_inserter(notices));
  data.some_rows = training.slice(0, 0, kKeptRows).clone();

  Encoder encoder(std::move(transforms), training, how, generator);
  data.schema = encoder.schema;
  if (how.encoding() == Encoding::full) use_rules(x, how.columns, *data.schema, notices);
  const auto copies =
      data.schema->points().size(0) > 1
          ? std::clamp<std::int64_t>(kAugmentedRows / training.size(0), 1, kMostCopies)
          : 1;
  const auto [augmented, offset] =
      encoder.encode(copies > 1 ? training.repeat({copies, 1}) : training,
                     std::min(kMonitoredRows, training.size(0)));
  data.augmented = augmented;
  data.training = augmented.slice(0, training.size(0));
  data.some_training = {.rows = data.training.slice(0, kMonitoredRows), .energy_offset = offset};
  data.validation = encoder.encode(validation, validation.size(0));
  // A cell that a rule leaves empty is not missing.
  const auto& rules = data.schema->rules();
  note_gaps(
      rules.empty() ? x : x.masked_fill(rules.with_gaps(x.nan_to_num(kLargestValue)).isnan(), 0),
      how.columns, data, notices);
  note_float32(data.held_out, how.columns, notices);
  return data;
}

std::vector<std::string> preprocess_names() { return names_in(kPreprocesses); }

}  // namespace ergon
