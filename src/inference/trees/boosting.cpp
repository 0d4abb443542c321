#include "inference/trees/boosting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace ergon {
namespace {

constexpr std::size_t kBins = 256;
constexpr int kTrees = 50;
constexpr int kDepth = 6;
constexpr double kRate = 0.2;
constexpr double kFewestRows = 20;  // In a leaf.

/// Logistic boosting by Newton steps, on columns that are cut at their quantiles.
class Booster {
 public:
  Booster(std::span<const double> first, std::span<const double> second, std::size_t width)
      : importance(width),
        firsts_(first.size() / width),
        rows_(firsts_ + second.size() / width),
        bins_(width) {
    std::vector<double> values(rows_);
    for (std::size_t j = 0; j < width; ++j) {
      for (std::size_t i = 0; i < rows_; ++i)
        values[i] = i < firsts_ ? first[i * width + j] : second[(i - firsts_) * width + j];
      auto sorted = values;
      std::ranges::sort(sorted);
      // A common value has a bin of its own, and so a stray value beside it has another.
      std::vector<double> lasts;
      for (std::size_t end = 0, start = 0; end < rows_ && lasts.size() + 1 < kBins;) {
        const std::size_t next = std::ranges::upper_bound(sorted, sorted[end]) - sorted.begin();
        const std::size_t size = (rows_ - start) / (kBins - lasts.size());
        const bool is_common = next - end > size && end > start;
        if (!is_common) end = next;
        if (is_common || end - start > size) lasts.push_back(sorted[(start = end) - 1]);
      }
      sizes_.push_back(lasts.size() + 1);
      for (const double value : values)
        bins_[j].push_back(
            static_cast<std::uint8_t>(std::ranges::lower_bound(lasts, value) - lasts.begin()));
    }
  }

  /// Fits to the rows outside `fold`, and gives every row's log-odds of being in the first set.
  std::vector<double> fit(std::size_t fold) {
    scores_.assign(rows_, 0);
    sums_.assign(rows_, {});
    std::vector<std::size_t> all(rows_);
    std::iota(all.begin(), all.end(), 0);
    for (int tree = 0; tree < kTrees; ++tree) {
      for (std::size_t row = 0; row < rows_; ++row) {
        if (row % kDiscriminationFolds == fold) continue;
        const auto chance = static_cast<float>(1 / (1 + std::exp(-scores_[row])));
        sums_[row] = {.slope = (row < firsts_ ? 1.0F : 0.0F) - chance,
                      .curvature = chance * (1 - chance),
                      .rows = 1};
      }
      grow(all, kDepth);
    }
    return scores_;
  }

  std::vector<double> importance;

 private:
  struct alignas(16) Sums {
    float slope = 0;
    float curvature = 0;
    float rows = 0;

    void add(const Sums& other, float sign = 1) {
      slope += sign * other.slope;
      curvature += sign * other.curvature;
      rows += sign * other.rows;
    }
    [[nodiscard]] double step() const { return slope / (curvature + 1); }
    [[nodiscard]] double gain() const { return slope * step(); }
  };

  void grow(std::span<std::size_t> rows, int depth) {
    Sums total;
    for (const auto row : rows) total.add(sums_[row]);
    double best = 0;
    std::size_t column = 0;
    std::size_t last_bin = 0;
    for (std::size_t j = 0; j < bins_.size() && depth > 0 && total.rows >= 2 * kFewestRows; ++j) {
      const auto histogram = std::span(histogram_).first(sizes_[j]);
      std::ranges::fill(histogram, Sums());
      for (const auto row : rows) histogram[bins_[j][row]].add(sums_[row]);
      Sums left;
      Sums right = total;
      for (std::size_t bin = 0; bin < histogram.size(); ++bin) {
        if (histogram[bin].rows == 0) continue;
        left.add(histogram[bin]);
        right.add(histogram[bin], -1);
        const double gain = left.gain() + right.gain() - total.gain();
        if (std::min(left.rows, right.rows) >= kFewestRows && gain > best)
          std::tie(best, column, last_bin) = std::tie(gain, j, bin);
      }
    }
    if (best == 0) {
      for (const auto row : rows) scores_[row] += kRate * total.step();
      return;
    }
    importance[column] += best;
    const auto right = std::ranges::partition(
        rows, [&](std::size_t row) { return bins_[column][row] <= last_bin; });
    grow(rows.first(rows.size() - right.size()), depth - 1);
    grow(rows.last(right.size()), depth - 1);
  }

  std::size_t firsts_;
  std::size_t rows_;
  std::vector<std::vector<std::uint8_t>> bins_;  // For each column.
  std::vector<std::size_t> sizes_;               // Of those.
  std::vector<double> scores_;
  std::vector<Sums> sums_;  // For each row, and nothing for those of the fold.
  std::array<Sums, kBins> histogram_{};
};

}  // namespace

Discrimination discriminate(std::span<const double> first, std::span<const double> second,
                            std::size_t width) {
  Booster booster(first, second, width);
  const auto firsts = first.size() / width;
  double wins = 0;
  double pairs = 0;
  for (std::size_t fold = 0; fold < kDiscriminationFolds; ++fold) {
    const auto scores = booster.fit(fold);
    std::vector<double> others;
    for (auto row = fold; row < scores.size(); row += kDiscriminationFolds) {
      if (row >= firsts) others.push_back(scores[row]);
    }
    std::ranges::sort(others);
    for (auto row = fold; row < firsts; row += kDiscriminationFolds) {
      const auto ties = std::ranges::equal_range(others, scores[row]);
      wins +=
          static_cast<double>(ties.begin() - others.begin()) + static_cast<double>(ties.size()) / 2;
      pairs += static_cast<double>(others.size());
    }
  }
  const double total = std::reduce(booster.importance.begin(), booster.importance.end(), 1e-300);
  for (auto& share : booster.importance) share /= total;
  const auto each = static_cast<double>(width) / 12;
  return {.auroc = wins / pairs,
          .error = std::sqrt(each / static_cast<double>(first.size()) +
                             each / static_cast<double>(second.size())),
          .importance = booster.importance};
}

}  // namespace ergon
