#include "scoring/patterns.hpp"

#include <ATen/Parallel.h>

#include <unordered_set>

namespace ergon {
namespace {

constexpr std::size_t kMostCached = 4096;

/// How many references are worked out, and how far their errors may then differ, as a share of the
/// references' own spread. What is left is about the error of having so few references.
struct Trial {
  std::int64_t probes = 0;
  double tolerance = 0;
};
constexpr std::array kTrials{Trial{.probes = 4, .tolerance = 0.16},
                             Trial{.probes = 16, .tolerance = 0.3},
                             Trial{.probes = 64, .tolerance = 0.4}};

/// From all along the references' order, and most from the strange end, where alarms are decided.
Tensor probes_in(const Tensor& values, std::int64_t count) {
  const auto shares = ((at::arange(count, at::kDouble) + 0.5) / count).pow(1.5);
  return values.argsort(/*stable=*/true, 0, /*descending=*/true)
      .take((shares * values.numel()).to(at::kLong));
}

}  // namespace

Tensor PatternReferences::added_up(const Tensor& patterns) const {
  if (!rows_.defined()) {
    rows_ = recipe_.rows(at::zeros_like(patterns[0]));
    whole_ = recipe_.statistics(rows_).contiguous();
    effects_ = at::zeros({patterns.size(1), whole_.numel()}, at::kDouble);
    has_effects_.resize(patterns.size(1));
  }
  for (const auto used = patterns.any(0).nonzero().flatten();
       const auto j : values_of<std::int64_t>(used)) {
    if (has_effects_[j]) continue;
    // An infinity would spoil other patterns' sums. The probes find any that matters.
    effects_[j].copy_((recipe_.statistics(rows_.index_fill(1, at::tensor(j), NAN)) - whole_)
                          .nan_to_num(0, 0, 0)
                          .flatten());
    has_effects_[j] = true;
  }
  return at::addmm(whole_.flatten(), patterns.to(at::kDouble), effects_)
      .unflatten(1, whole_.sizes());
}

std::vector<Tensor> PatternReferences::estimate(const Tensor& patterns) const {
  const auto sums = added_up(patterns);
  const auto spreads = whole_.quantile(at::tensor({0.1, 0.9}), 0).diff(1, 0) / 2.56 *
                       (~patterns).mean(1, /*keepdim=*/true, at::kDouble).sqrt();
  std::vector<Tensor> estimates(patterns.size(0));
  auto open = at::arange(patterns.size(0));
  for (const auto [count, tolerance] : kTrials) {
    if (open.numel() == 0 || count >= rows_.size(0)) break;
    const auto probes = probes_in(whole_.select(1, 0), count);
    const auto holed =
        at::where(patterns.index_select(0, open).unsqueeze(1), NAN, rows_.index_select(0, probes));
    const auto errors = recipe_.statistics(holed.flatten(0, 1)).unflatten(0, {-1, count}) -
                        sums.index({open.unsqueeze(1), probes});
    const auto agree =
        (errors.std(at::IntArrayRef{1}) <= tolerance * spreads.index_select(0, open)).all(1);
    const auto settled = open.masked_select(agree);
    const auto corrected =
        sums.index_select(0, settled) + errors.index({agree}).mean(1, /*keepdim=*/true);
    for (std::int64_t i = 0; const auto pattern : values_of<std::int64_t>(settled))
      estimates[pattern] = corrected[i++];
    open = open.masked_select(~agree);
  }
  return estimates;
}

std::vector<Tensor> PatternReferences::summarise(const Tensor& patterns) const {
  auto all = patterns.size(1) > kNarrowRow && recipe_.may_estimate()
                 ? estimate(patterns)
                 : std::vector<Tensor>(patterns.size(0));
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    if (!all[i].defined())
      all[i] = recipe_.statistics(recipe_.rows(patterns[i]).masked_fill(patterns[i], NAN));
  }
  at::parallel_for(0, std::ssize(all), 16, [&](std::int64_t first, std::int64_t last) {
    for (auto i = first; i < last; ++i) all[i] = recipe_.summarise(all[i]);
  });
  return all;
}

std::vector<Tensor> PatternReferences::summaries(const Tensor& x) const {
  const auto hidden = x.isnan().contiguous();
  const auto key = [&](std::int64_t row) {
    return std::string(static_cast<const char*>(hidden.const_data_ptr()) + row * x.size(1),
                       x.size(1));
  };
  const std::scoped_lock lock(mutex_);
  if (cache_.size() > kMostCached) cache_.clear();
  std::unordered_set<std::string> seen;
  std::vector<std::int64_t> firsts;
  for (std::int64_t row = 0; row < x.size(0); ++row) {
    if (!cache_.contains(key(row)) && seen.insert(key(row)).second) firsts.push_back(row);
  }
  if (!firsts.empty()) {
    for (std::size_t i = 0; auto& summary : summarise(hidden.index_select(0, at::tensor(firsts))))
      cache_[key(firsts[i++])] = std::move(summary);
  }
  std::vector<Tensor> found(x.size(0));
  for (std::int64_t row = 0; auto& summary : found) summary = cache_.at(key(row++));
  return found;
}

}  // namespace ergon
