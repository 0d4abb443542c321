#include "evaluation/episodes.hpp"

#include "evaluation/leading.hpp"

namespace ergon::report {
namespace {

constexpr double kFairPart = 0.1;  // Of the first culprit's weight.
constexpr std::size_t kMostCulprits = 5;

// A number that is frozen or silent is also off its course, and one that has jumped may be out of
// range. These say which name tells a person more.
constexpr std::array kTelling{1.0, 1.0, 1.0, 0.5, 10.0, 10.0};
static_assert(kTelling.size() == kTroubleNames.size());

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Episode, series, start, end, first, rows, peak, votes, troubles,
                                   latest, rises)

std::vector<std::int64_t> Episode::culprits() const {
  auto columns = leading(votes, kMostCulprits);
  while (votes.at(columns.back()) < kFairPart * votes.at(columns[0])) columns.pop_back();
  return columns;
}

std::string_view Episode::kind() const {
  auto trouble = static_cast<Trouble>(std::ranges::max_element(troubles) - troubles.begin());
  // Spikes that keep coming are noise, and a shift of a few rows is a spike. That may take many
  // rows to fade from an average, so its length does not tell.
  const bool is_brief = 2 * rises <= Paging::kQuiet;
  if (trouble == Trouble::spike && !is_brief && rows > Paging::kQuiet) trouble = Trouble::noise;
  if (trouble == Trouble::shift && is_brief) trouble = Trouble::spike;
  return kTroubleNames.at(static_cast<std::size_t>(trouble));
}

std::vector<Episode> EpisodeBook::add(const Paging& paging, const Rows& rows) {
  std::vector<Episode> closed;
  const auto readings = values_of(paging.readings);
  auto sign = paging.signs.begin();
  for (std::int64_t row = 0; row < std::ssize(rows.anomalies); ++row) {
    const auto series = rows.series.empty() ? 0 : rows.series[row];
    if (series >= std::ssize(rows_)) rows_.resize(series + 1);
    const auto place = rows_[series]++;
    if (auto found = open_.extract(
            {series, std::llround(readings[row * Paging::kFields + Paging::kClosed])}))
      closed.push_back(std::move(found.mapped()));
    const auto end =
        std::find_if(sign, paging.signs.end(), [&](const auto& one) { return one.row != row; });
    // A row's anomaly is the peak of no other episode than the one that is most urgent in it.
    const auto top = std::ranges::max_element(sign, end, {}, &Paging::Sign::weight);
    std::map<Episode*, double> sums;
    for (; sign != end; ++sign) {
      auto& episode = open_[{series, sign->episode}];
      sums[&episode] += sign->weight;
      if (episode.rows == 0)
        episode = {
            .series = rows.series_name(row), .start = rows.time(row), .end = {}, .first = place};
      if (place >= episode.first + episode.rows) episode.end = rows.time(row);
      episode.rows = place + 1 - episode.first;
      episode.peak =
          std::max(episode.peak,
                   sign == top ? rows.anomalies[row] : std::min(sign->weight, rows.anomalies[row]));
      const auto trouble = static_cast<std::size_t>(sign->trouble);
      episode.votes[sign->column] += sign->weight * kTelling.at(trouble);
      episode.troubles.at(trouble) += sign->weight * kTelling.at(trouble);
    }
    for (const auto& [episode, sum] : sums)
      episode->rises += sum > std::exchange(episode->latest, sum) ? 1 : 0;
  }
  return closed;
}

std::vector<Episode> EpisodeBook::forget(std::int64_t series) {
  std::vector<Episode> closed;
  for (auto own = open_.lower_bound({series, 0}); own != open_.end() && own->first.first == series;)
    closed.push_back(std::move(open_.extract(own++).mapped()));
  if (series < std::ssize(rows_)) rows_[series] = 0;
  return closed;
}

std::vector<Episode> EpisodeBook::open() const {
  const auto episodes = std::views::values(open_);
  return {episodes.begin(), episodes.end()};
}

nlohmann::json EpisodeBook::save() const { return {{"open", open_}, {"rows", rows_}}; }

void EpisodeBook::restore(const nlohmann::json& saved) {
  saved.at("open").get_to(open_);
  saved.at("rows").get_to(rows_);
  for (auto& [key, episode] : open_) episode.is_resumed = true;
}

}  // namespace ergon::report
