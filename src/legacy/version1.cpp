#include "legacy/version1.hpp"

#include "columns/relations.hpp"

namespace ergon {

std::vector<Codec> version1_codecs(const Archive& stored) {
  const auto read = [&](const char* name) {
    return to_vector(stored.tensor(fmt::format("preprocess.{}", name)));
  };
  std::vector<Codec> codecs;
  for (const double value : read("constants"))
    codecs.push_back(Codec::constant(std::ssize(codecs), value));
  const auto centres = read("centres");
  const auto widths = read("widths");
  const auto warped = read("warped");
  for (std::size_t i = 0; const double place : read("varying")) {
    const auto column = std::llround(place);
    codecs.at(column) = {.column = column,
                         .centre = centres.at(i),
                         .width = widths.at(i),
                         .warped = warped.at(i) > 0};
    ++i;
  }
  return codecs;
}

Version1Rows::Version1Rows(const Tensor& x, Generator& generator) {
  const auto sample = sample_of(x, generator);
  std::vector<ColumnProfile> profiles(x.size(1));
  auto chance_repeats = static_cast<double>(x.size(0));
  for (std::int64_t j = 0; j < x.size(1); ++j) {
    const auto values = observed_values(x, sample, j);
    codecs.push_back(Codec::constant(j, values.at(0)));
    if (std::ranges::min(values) == std::ranges::max(values)) continue;
    const auto& profile = profiles[j] = profile_column(values);
    codecs[j] = {.column = j, .warped = profile.atoms.empty() && profile.levels >= 10};
    chance_repeats /= static_cast<double>(profile.levels);
  }
  find_collinear(sample, codecs);
  split = split_rows(x, chance_repeats < 0.05, generator, /*splits_common=*/false);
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
      if (codecs[j].jitter > 0)
        column.add_(codecs[j].jitter * at::randn(column.sizes(), generator, at::kDouble));
    }
  }
}

}  // namespace ergon
