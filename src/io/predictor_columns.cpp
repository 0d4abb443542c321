#include "io/predictor_columns.hpp"

#include "columns/classes.hpp"
#include "core/blocks.hpp"

namespace ergon::io {
namespace {

constexpr std::int64_t kMostRows = 10000;
constexpr std::int64_t kMostFeatures = 256;
constexpr std::int64_t kMostLevelsUsed = 16;

}  // namespace

std::vector<double> groups_of(const Candidate& column) {
  if (!column.spellings) return column.words == 0 ? column.values : std::vector<double>();
  const auto level_of = column.spellings->sorted().level_of;
  std::vector<double> groups(column.codes.size());
  std::ranges::transform(column.codes, groups.begin(), [&](std::int32_t code) {
    return code == Spellings::kMissing ? NAN : level_of[code];
  });
  return groups;
}

bool names_classes(const Candidate& target, const std::vector<Candidate>& columns,
                   std::int64_t rows) {
  if (target.level_count() > kMostClasses || target.words > 0 || target.is_date ||
      !target.is_whole())
    return false;
  const auto some = evenly_spaced(rows, kMostRows);
  std::vector<Tensor> features;
  for (std::int64_t count = 0; const auto& column : columns) {
    const bool is_category = column.kind == ColumnKinds::categorical;
    const auto cells = is_category ? groups_of(column) : column.values;
    if (column.is_target || std::ssize(cells) != rows || count >= kMostFeatures) continue;
    const auto own = at::tensor(cells).take(some).unsqueeze(1);
    const auto levels = std::min<std::size_t>(column.level_count(), kMostLevelsUsed);
    count += features.emplace_back(is_category ? (own == at::arange(levels)).to(at::kDouble) : own)
                 .size(1);
  }
  return !features.empty() &&
         ergon::names_classes(at::tensor(target.values).take(some), at::cat(features, 1));
}

}  // namespace ergon::io
