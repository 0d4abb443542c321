#include "legacy/checkpoints.hpp"

#include "columns/relations.hpp"

namespace ergon {

TrainOptions with_earlier_defaults(const Checkpoint& checkpoint, TrainOptions options) {
  if (checkpoint.began_at() == kFormatVersion) return options;
  const auto identity = checkpoint.stored_identity();
  const auto keep = [&]<class Value>(std::optional<Value>& option, const char* name) {
    if (const auto old = identity.value(name, nlohmann::json()); !option && !old.is_null())
      option = old.get<Value>();
  };
  keep(options.potential, "potential");
  keep(options.base, "base");
  keep(options.preprocess, "preprocess");
  keep(options.jumps, "jumps");
  return options;
}

std::vector<std::string> earlier_columns(const TrainOptions& options) {
  ProgressReporter silent(nullptr, nullptr);
  const Checkpoint checkpoint(options, silent);
  if (checkpoint.began_at() == kFormatVersion) return {};
  return checkpoint.stored_identity().value("columns", std::vector<std::string>());
}

Version1Rows::Version1Rows(const Tensor& x, Generator& generator) {
  const auto sample = sample_of(x, generator);
  std::vector<ColumnProfile> profiles(x.size(1));
  auto chance_repeats = static_cast<double>(x.size(0));
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto values = observed_values(x, sample, j);
    transforms.push_back(Transform::constant(j, values.at(0)));
    if (std::ranges::min(values) == std::ranges::max(values)) continue;
    const auto& profile = profiles[j] = profile_column(values);
    transforms[j] = {.column = j, .warp = {.bends = profile.atoms.empty() && profile.levels >= 10}};
    chance_repeats /= static_cast<double>(profile.levels);
  }
  find_collinear(sample, transforms);
  split = Folds::at_random(x, chance_repeats < 0.05, generator, /*splits_common=*/false);
  validation = x.index_select(0, split.validation);
  training = x.index_select(0, split.training);
  for (const auto& rows : {validation, training}) {
    for (std::int64_t j = 0; j < x.size(1); ++j) {
      const auto& profile = profiles[j];
      const auto column = rows.select(1, j);
      if (profile.resolution > 0 || !profile.atoms.empty()) {
        auto widths = at::full_like(column, profile.resolution);
        for (const double atom : profile.atoms)
          widths.masked_fill_(column == atom, profile.atom_width);
        column.add_(widths * (at::rand(column.sizes(), generator, at::kDouble) - 0.5));
      }
      if (const auto* copy = transforms[j].as<Collinear>())
        column.add_(copy->jitter * at::randn(column.sizes(), generator, at::kDouble));
    }
  }
}

}  // namespace ergon
