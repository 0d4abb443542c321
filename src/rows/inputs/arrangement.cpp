#include "rows/inputs/arrangement.hpp"

#include <regex>
#include "columns/groups.hpp"
#include "core/blocks.hpp"
#include "core/hash.hpp"
#include "core/text/names.hpp"
#include "rows/methods.hpp"

namespace ergon {
namespace {

constexpr std::int64_t kNearby = 3;  // Columns, from a year to its month, day or hour.
constexpr std::size_t kFewestTimes = 10;
constexpr std::int64_t kStretches = 8;
constexpr std::int64_t kStretchRows = 400;
constexpr double kLeastCorrelation = 0.2;
constexpr double kLeastErrors = 4;

// Dates that say how old something is or when it will end, and not when its row arose.
constexpr std::string_view kOtherTimes =
    " birth birthday birthdate born dob built blt founded expiry expires expiration due maturity ";
constexpr std::string_view kYears = " year yr ";
constexpr std::string_view kPeriods = " day week month quarter period epoch step time t ";

class ClockFinder {
 public:
  ClockFinder(const Tensor& x, const std::vector<ColumnSpec>& columns,
              const std::vector<std::int64_t>& inputs)
      : x_(x), columns_(&columns) {
    for (const auto j : inputs) {
      if (columns[j].levels == 0 && !has_word(columns[j].name, kOtherTimes) &&
          !x.select(1, j).isnan().all().item<bool>())
        numbers_.push_back(j);
    }
  }

  [[nodiscard]] Arrangement find() const {
    // Of several dates, the last is the nearest to when the row was made.
    if (const auto date = latest([&](auto j) { return spec(j).is_date; }))
      return starting_at(*date);
    if (const auto year = latest([&](auto j) { return is_year(j); })) return starting_at(*year);
    const auto period = latest(
        [&](auto j) { return has_word(spec(j).name, kPeriods) && only_rises(x_.select(1, j)); });
    return period ? starting_at(*period) : Arrangement();
  }

  /// A year takes the month, the day and the hour that stand beside it, or are called just that.
  [[nodiscard]] Arrangement starting_at(std::int64_t first) const {
    Arrangement found{.clock = {first}, .weights = {1}};
    if (!has_word(spec(first).name, kYears) || spec(first).is_date) return found;
    for (const auto& [words, most] : {std::pair(" month mnth mo mon ", 12.0),
                                      std::pair(" day ", 31.0), std::pair(" hour hr ", 24.0)}) {
      const auto part = beside(first, words, most);
      if (!part || 2 * scalar((found.times(x_) + x_.select(1, *part)).isnan().sum()) >
                       static_cast<double>(x_.size(0)))
        break;
      found.clock.push_back(*part);
      found.weights.push_back(found.weights.back() / most);
    }
    return found;
  }

  static bool only_rises(const Tensor& values) {
    const auto steps = without_nans(values).diff();
    return (steps >= 0).all().item<bool>() &&
           std::cmp_greater_equal((steps > 0).sum().item<std::int64_t>(), kFewestTimes);
  }

 private:
  [[nodiscard]] const ColumnSpec& spec(std::int64_t j) const { return (*columns_)[j]; }

  [[nodiscard]] bool is_whole_within(std::int64_t j, double low, double high) const {
    const auto values = without_nans(x_.select(1, j));
    return ((values >= low) & (values <= high) & (values == values.round())).all().item<bool>();
  }

  [[nodiscard]] std::optional<std::int64_t> beside(std::int64_t year, std::string_view words,
                                                   double most) const {
    const auto found = std::ranges::find_if(numbers_, [&](auto j) {
      return j != year && has_word(spec(j).name, words) &&
             (std::abs(j - year) <= kNearby || is_listed(words, lower_case(spec(j).name))) &&
             !has_word(spec(j).name, " week ") && is_whole_within(j, 0, most);
    });
    return found == numbers_.end() ? std::nullopt : std::optional(*found);
  }

  [[nodiscard]] bool is_year(std::int64_t j) const {
    if (!has_word(spec(j).name, kYears)) return false;
    return starting_at(j).clock.size() > 1
               ? is_whole_within(j, 0, 2200)
               : is_listed(kYears, lower_case(spec(j).name)) && is_whole_within(j, 1800, 2200);
  }

  [[nodiscard]] std::optional<std::int64_t> latest(const auto& suits) const {
    std::vector<std::int64_t> some;
    std::ranges::copy_if(numbers_, std::back_inserter(some), suits);
    if (some.empty()) return std::nullopt;
    return std::ranges::max(some, {}, [&](auto j) { return scalar(x_.select(1, j).nanmean()); });
  }

  Tensor x_;
  const std::vector<ColumnSpec>* columns_;
  std::vector<std::int64_t> numbers_;
};

/// Whether they are one word with a number after it, as P017 and P018 are.
bool are_numbered(const std::vector<std::string>& levels) {
  const auto stem = [](std::string_view level) {
    return level.substr(0, level.find_last_not_of("0123456789") + 1);
  };
  return !stem(levels[0]).empty() && std::ranges::all_of(levels, [&](const std::string& level) {
    return stem(level) == stem(levels[0]) && stem(level) != level;
  });
}

/// Such as "subject", "PATNO" or "customer_number".
bool names_a_unit(const std::string& name) {
  static const std::regex unit(
      "(pat|patient|subj|subject|proband|participant|person|respondent|user|customer|client|"
      "household|animal)[ _.-]?(no|nr|num|number|code)?");
  return is_identifier_name(name) || std::regex_match(lower_case(name.substr(0, 40)), unit);
}

void find_groups(Arrangement& found, const Tensor& x, const Predictor& model,
                 const TrainOptions& options) {
  if (options.group == "none") return;
  if (!options.group.empty() || !options.groups.empty()) {
    found.group_name = options.group.empty() ? "group" : options.group;
    if (options.groups.empty() || std::ranges::count(model.columns, options.group) > 0)
      found.group_input = static_cast<std::int64_t>(
          require_columns(model.columns, {options.group}, "the table")[0]);
    return;
  }
  for (std::size_t most = 0; const auto j : model.input_places()) {
    const auto& levels = model.levels[j];
    if (!names_a_unit(model.columns[j]) && (levels.empty() || !are_numbered(levels))) continue;
    // The finest groups are the likeliest to be new.
    if (const auto count = count_if_repeated(to_vector(x.select(1, j))).value_or(0); count > most)
      std::tie(found.group_input, found.group_name, most) = std::tie(j, model.columns[j], count);
  }
}

/// `[N, any]`, each of about unit size, and 0 where its target is missing.
Tensor residuals_of(const Predictor& model, const Tensor& x) {
  const auto base = model.base_given(x).base;
  const auto points = model.target_map->encode(x.index_select(1, model.targets), {}).y;
  const auto count = base.means.size(2);
  const auto [mean, deviation] = base.mean_and_deviation();
  auto residuals = ((points.slice(1, 0, count) - mean) / deviation).clamp(-3, 3);
  if (base.log_chances.defined()) {
    const auto chances = (base.log_weights.unsqueeze(2) + base.log_chances).exp().sum(1);
    residuals = at::cat({residuals, points.slice(1, count) - chances}, 1);
  }
  return residuals.nan_to_num(0);
}

/// A table that is sorted by a target has residuals that follow each other too.
bool is_sorted_by_a_target(const Predictor& model, const Tensor& x) {
  const auto steps = x.index_select(1, model.targets).diff(1, 0);
  const auto rises = (steps > 0).sum(0);
  const auto falls = (steps < 0).sum(0);
  const auto levels = level_counts(model.levels).take(model.targets);
  return ((levels > 0) & (rises + falls <= 2 * levels)).any().item<bool>() ||
         (20 * rises.minimum(falls) <= rises.maximum(falls)).any().item<bool>();
}

}  // namespace

Tensor Arrangement::times(const Tensor& x) const {
  return clock.empty() ? at::arange(x.size(0), at::kDouble)
                       : x.index_select(1, at::tensor(clock)).mv(at::tensor(weights));
}

std::vector<std::int64_t> Arrangement::calendar(const std::vector<ColumnSpec>& columns) const {
  auto all = clock;
  all.resize(std::min<std::size_t>(all.size(), 2));  // Days and hours come round.
  for (std::int64_t j = 0; !clock.empty() && j < std::ssize(columns); ++j) {
    const auto& name = columns[j].name;
    if ((columns[j].is_date && !has_word(name, kOtherTimes)) || is_listed(kYears, lower_case(name)))
      all.push_back(j);
  }
  return all;
}

Tensor Arrangement::forgettable(const std::vector<ColumnSpec>& columns) const {
  const auto none = at::zeros({1, std::ssize(columns)}, at::kBool);
  auto sets = none.slice(0, 0, 0);
  auto set = none;
  const auto add = [&](const std::vector<std::int64_t>& more) {
    set = set.index_fill(1, at::tensor(more), true);
    sets = at::cat({sets, set});
  };
  if (clock.empty()) return sets;
  if (clock.size() > 2) add({clock[2]});
  auto all = calendar(columns);
  if (clock.size() > 1) std::erase(all, clock[1]);
  add(all);
  if (clock.size() > 1) add({clock[1]});
  return sets;
}

Arrangement find_arrangement(const Tensor& x, const std::vector<ColumnSpec>& columns,
                             const Predictor& model, const TrainOptions& options) {
  const auto inputs = model.input_places();
  const ClockFinder finder(x, columns, inputs);
  Arrangement found{.is_in_file_order = options.order == "rows"};
  if (options.order.empty()) {
    found = finder.find();
  } else if (options.order != "rows" && options.order != "none") {
    const auto j =
        static_cast<std::int64_t>(require_columns(model.columns, {options.order}, "the table")[0]);
    if (std::ranges::count(inputs, j) == 0)
      throw bad_input("{} is a `target`, so it cannot be the `order`.", in_quotes(columns[j].name));
    if (columns[j].levels > 0)
      throw bad_input(
          "`order` must be an input of dates or numbers, and {} is not. Or sort the rows, and pass "
          "`order = rows`.",
          in_quotes(columns[j].name));
    found = finder.starting_at(j);
  }
  find_groups(found, x, model, options);
  if (found.group_input >= 0 && std::ranges::count(inputs, found.group_input) == 0)
    throw bad_input("{} is a `target`, so it cannot be the `group`.", in_quotes(options.group));
  return found;
}

void find_order_in_residuals(Arrangement& arrangement, const Predictor& model, const Tensor& x,
                             const Tensor& groups) {
  if (is_sorted_by_a_target(model, x)) return;
  const auto stride = std::max(kStretchRows, x.size(0) / kStretches);
  const auto all = at::arange(x.size(0));
  const auto places = all.masked_select(all % stride < kStretchRows);
  const auto some = x.index_select(0, places);
  auto is_pair = (places.diff() == 1) & (hash_rows(some, 0).diff() != 0);
  if (groups.defined()) is_pair &= groups.take(places).diff() != 0;
  auto residuals =
      in_blocks(some, 256, [&](const Tensor& rows) { return residuals_of(model, rows); });
  residuals = residuals - residuals.mean(0);
  const auto products = (residuals.slice(0, 1) * residuals.slice(0, 0, -1)).index({is_pair});
  const auto sums = products.sum(0);
  const auto follows = (sums > kLeastCorrelation * residuals.square().mean(0) * products.size(0)) &
                       (sums > kLeastErrors * products.square().sum(0).sqrt());
  arrangement.is_in_file_order = follows.any().item<bool>();
}

}  // namespace ergon
