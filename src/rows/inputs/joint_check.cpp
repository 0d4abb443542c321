#include "core/text/names.hpp"
#include "inference/trees/boosting.hpp"
#include "rows/inputs/checks.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kMostRows = 2400;
constexpr double kTellingAuroc = 0.6;
constexpr std::array kReaches{1.0, 3.0};
constexpr double kAbsent = -1e3;  // A coordinate on a heap.

/// What trees can see a wrong shape by: each point, its place in its row's whole distribution and
/// in its nearest mode, and its density.
Tensor shape_features(const Predictor& model, const ConditionalEnergy::Given& rows,
                      const Tensor& cells) {
  const auto points = model.target_map->encode(cells, {}).y.unsqueeze(1);
  const auto coordinates = points.slice(2, 0, model.network->shape().outputs);
  const auto [mean, deviation] = rows.whole.mean_and_deviation();
  const auto standard = (coordinates.squeeze(1) - mean) / deviation;
  std::vector all{cells, standard, model.network->log_density(rows, points)};
  // Trees find a pair's sign of going together only as a product.
  all.push_back(standard * standard.roll(1, 1));
  for (std::size_t i = 0; coordinates.numel() > 0 && i < kReaches.size(); ++i)
    all.push_back(rows.whole.places_in_modes(coordinates.nan_to_num(0), kReaches[i]).squeeze(1));
  return at::cat(all, 1).nan_to_num(kAbsent).to(at::kFloat).to(at::kDouble);
}

}  // namespace

FitCheck check_joint_shape(const Predictor& model, const MemberFolds& rows) {
  const auto all = rows.validation_rows();
  const auto whole = complete_rows(all.index_select(1, model.targets)).slice(0, 0, kMostRows);
  FitCheck check{.name = "joint", .value = 0.5, .columns = model.names_at(model.targets)};
  if (whole.numel() < 10 * static_cast<std::int64_t>(kDiscriminationFolds)) return check;
  const auto x = all.index_select(0, whole);
  const auto log_shares = rows.log_shares().index_select(0, whole);
  auto generator = seeded_generator(0);
  const BlockGenerators generators(x.size(0), generator);
  const auto features = in_blocks(x.size(0), model.block_rows(), [&](const auto& cut) {
    auto own = generators.of(cut);
    const auto given = model.given(cut(x), cut(log_shares));
    const auto uniforms =
        at::rand({cut(x).size(0), model.network->uniforms_for_draw()}, own, at::kDouble);
    const auto drawn = model.target_map->decode(model.network->draw(given, uniforms));
    return std::vector{shape_features(model, given, cut(x).index_select(1, model.targets)),
                       shape_features(model, given, drawn)};
  });
  const auto found =
      discriminate(values_of(features[0]), values_of(features[1]), features[0].size(1));
  check.value = found.auroc;
  if (found.auroc - 2 * found.error / std::sqrt(rows.worth) > kTellingAuroc)
    check.warning = fmt::format(
        "Draws of {} do not go together as the rows' own do (AUROC {:.2f}, where 0.5 is perfect). "
        "Trust each one's interval, but not their draws or their mode. It needs more rows.",
        list_names(check.columns), found.auroc);
  return check;
}

}  // namespace ergon
