#include "kernels/member_networks.hpp"

#include <numeric>

#include "core/simd_targets.hpp"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/member_networks.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/exponential-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ergon::kernel::HWY_NAMESPACE {
namespace {

using Doubles = VectorOf<double>;
using Tile = TileArrayOf<double>;

constexpr auto kDoubles = kTagOf<double>;
constexpr std::size_t kEach = kLanesOf<double>;
constexpr std::size_t kPanel = std::min<std::size_t>(48, 8 * kEach);  // Units summed at once.
constexpr std::size_t kRun = 64;  // Rows that take their turns at a panel while it is in the cache.

/// Each row's features that are not at their usual values, and by how much.
class Departures {
 public:
  Departures(std::span<const double> contexts, const std::vector<double>& usual)
      : starts_(1),
        places_(hwy::AllocateAligned<std::uint32_t>(contexts.size() + 1)),
        sizes_(hwy::AllocateAligned<double>(contexts.size() + 1)) {
    std::size_t count = 0;
    for (; !contexts.empty(); contexts = contexts.subspan(usual.size())) {
      for (std::size_t j = 0; j < usual.size(); ++j) {
        const double size = contexts[j] - usual[j];
        places_[count] = j * kPanel;
        sizes_[count] = size;
        count += size != 0 ? 1 : 0;
      }
      starts_.push_back(count);
    }
  }

  [[nodiscard]] std::size_t rows() const { return starts_.size() - 1; }

  /// A panel has a row of weights for each feature. `start` is its sums at the usual values.
  HWY_INLINE void sum(std::size_t row, const double* panel, const double* start, double* to) const {
    Doubles sums[kPanel / kEach];
    for (std::size_t v = 0; v < std::size(sums); ++v) sums[v] = load(start + v * kEach);
    for (std::size_t i = starts_[row], end = starts_[row + 1]; i < end; ++i) {
      const auto size = splat<double>(sizes_[i]);
      const double* const weights = panel + places_[i];
      HWY_UNROLL(8)
      for (std::size_t v = 0; v < std::size(sums); ++v)
        sums[v] = hn::MulAdd(size, load(weights + v * kEach), sums[v]);
    }
    for (std::size_t v = 0; v < std::size(sums); ++v) store(sums[v], to + v * kEach);
  }

 private:
  std::vector<std::size_t> starts_;
  hwy::AlignedFreeUniquePtr<std::uint32_t[]> places_;  // In a panel.
  hwy::AlignedFreeUniquePtr<double[]> sizes_;
};

/// One member. What reads the context has its units along the lanes, so that a row can skip
/// features. The later layers have rows along the lanes.
class Member {
 public:
  Member(const MemberNetworks& all, std::size_t index, const std::vector<double>& usual)
      : head_(all.head),
        index_(index),
        features_(usual.size()),
        units_(all.layers[0].outputs),
        linears_(all.linear.outputs),
        width_(padded(units_ + linears_, kPanel)),
        panels_(features_ * width_),
        starts_(width_),
        sums_(kRun * width_) {
    pack(all.layers[0], 0, usual);
    pack(all.linear, units_, usual);
    tiles_.emplace_back(units_ + linears_);
    for (const auto& layer : std::span(all.layers).subspan(1)) {
      std::vector<double> matrix(layer.inputs * layer.outputs);
      const double* weight = layer.weights + index * matrix.size();
      for (std::size_t j = 0; j < layer.inputs; ++j) {
        for (std::size_t unit = 0; unit < layer.outputs; ++unit)
          matrix[unit * layer.inputs + j] = *weight++;
      }
      layers_.emplace_back(matrix.data(), layer.biases + index * layer.outputs, layer.outputs,
                           layer.inputs);
      tiles_.emplace_back(layer.outputs);
    }
  }

  void run(const Departures& rows, const MemberMixtures& mixtures) {
    for (std::size_t first = 0; first < rows.rows(); first += kRun) {
      const std::size_t count = std::min(kRun, rows.rows() - first);
      for (std::size_t unit = 0; unit < width_; unit += kPanel) {
        for (std::size_t i = 0; i < count; ++i)
          rows.sum(first + i, &panels_[unit * features_], &starts_[unit],
                   &sums_[i * width_ + unit]);
      }
      for (std::size_t i = 0; i < count; i += Tile::kChains) {
        forward(&sums_[i * width_]);
        for (std::size_t lane = 0; lane < Tile::kChains && i + lane < count; lane += kEach)
          write(lane, first + i + lane, rows.rows(), mixtures);
      }
    }
  }

 private:
  void pack(const MemberLayer& layer, std::size_t first, const std::vector<double>& usual) {
    if (layer.weights == nullptr) return;
    std::copy_n(layer.biases + index_ * layer.outputs, layer.outputs, &starts_[first]);
    const double* weight = layer.weights + index_ * features_ * layer.outputs;
    for (std::size_t j = 0; j < features_; ++j) {
      for (std::size_t unit = first; unit < first + layer.outputs; ++unit, ++weight) {
        panels_[(unit / kPanel * features_ + j) * kPanel + unit % kPanel] = *weight;
        starts_[unit] += usual[j] * *weight;
      }
    }
  }

  /// Leaves the head in the last tile.
  void forward(const double* sums) {
    for (std::size_t unit = 0; unit < units_ + linears_; ++unit) {
      HWY_UNROLL(16)
      for (std::size_t i = 0; i < Tile::kChains; ++i) tiles_[0][unit][i] = sums[i * width_ + unit];
    }
    for (std::size_t l = 0; l < layers_.size(); ++l) {
      const double* const end = tiles_[l][layers_[l].columns];
      HWY_UNROLL(4)
      for (double* sum = tiles_[l][0]; sum < end; sum += kEach)
        store(hn::Div(load(sum), inverse_sigmoid(load(sum))), sum);
      multiply_into(layers_[l], tiles_[l][0], tiles_[l + 1][0]);
    }
    double* const head = tiles_.back()[0];
    for (std::size_t i = 0; i < linears_ * Tile::kChains; i += kEach)
      store(hn::Add(load(head + i), load(tiles_[0][units_] + i)), head + i);
  }

  /// Of one vector of the head's rows.
  void write(std::size_t lane, std::size_t row, std::size_t rows, const MemberMixtures& to) const {
    const std::size_t count = head_.outputs;
    const std::size_t slots = std::reduce(head_.groups.begin(), head_.groups.end());
    const std::size_t each = 1 + 2 * count + slots;
    const auto value = [&](std::size_t i) ERGON_LAMBDA { return load(tiles_.back()[i] + lane); };
    const auto put = [&](Doubles values, double* array, std::size_t place) ERGON_LAMBDA {
      hn::StoreN(values, kDoubles, array + place * rows + row, rows - row);
    };
    const auto put_log_softmax = [&](std::size_t first, std::size_t size, std::size_t step,
                                     double* array, std::size_t place) ERGON_LAMBDA {
      auto highest = value(first);
      for (std::size_t i = 1; i < size; ++i) highest = hn::Max(highest, value(first + i * step));
      auto sum = splat<double>(0);
      for (std::size_t i = 0; i < size; ++i)
        sum = hn::Add(sum, clamped_exp(hn::Sub(value(first + i * step), highest)));
      const auto total = hn::Add(highest, hn::Log(kDoubles, sum));
      for (std::size_t i = 0; i < size; ++i)
        put(hn::Sub(value(first + i * step), total), array, place + i);
    };
    const double bound = head_.scale_bound;
    put_log_softmax(count, head_.components, each, to.log_weights, index_ * head_.components);
    for (std::size_t own = 0; own < head_.components; ++own) {
      const std::size_t k = index_ * head_.components + own;
      const std::size_t first = count + own * each + 1;
      for (std::size_t d = 0; d < count; ++d) {
        put(hn::Add(value(d), value(first + d)), to.means, k * count + d);
        const auto odds =
            clamped_exp(hn::Mul(value(first + count + d), splat<double>(2 / bound)), 1, 1);
        put(hn::Sub(splat<double>(bound), hn::Div(splat<double>(2 * bound), odds)), to.log_scales,
            k * count + d);
      }
      for (std::size_t slot = 0; const std::size_t size : head_.groups) {
        put_log_softmax(first + 2 * count + slot, size, 1, to.log_chances, k * slots + slot);
        slot += size;
      }
    }
  }

  MixtureHead head_;
  std::size_t index_;
  std::size_t features_;
  std::size_t units_;    // Of the first layer,
  std::size_t linears_;  // which the linear part's follow.
  std::size_t width_;
  hwy::AlignedVector<double> panels_;
  hwy::AlignedVector<double> starts_;
  hwy::AlignedVector<double> sums_;
  std::vector<PackedMatrixOf<double>> layers_;
  std::vector<Tile> tiles_;
};

void run_members(const MemberNetworks& networks, std::span<const double> contexts,
                 const MemberMixtures& mixtures) {
  std::vector<double> usual(networks.layers[0].inputs);
  if (networks.usual != nullptr) std::copy_n(networks.usual, usual.size(), usual.begin());
  const Departures rows(contexts, usual);
  for (std::size_t i = 0; i < networks.members; ++i) Member(networks, i, usual).run(rows, mixtures);
}

}  // namespace
}  // namespace ergon::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ergon::kernel {

HWY_EXPORT(run_members);

void give_mixtures(const MemberNetworks& networks, std::span<const double> contexts,
                   const MemberMixtures& mixtures) {
  HWY_DYNAMIC_DISPATCH(run_members)(networks, contexts, mixtures);
}

}  // namespace ergon::kernel
#endif
